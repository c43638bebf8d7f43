"""One expression, analysed and compiled. Each part is built when it is first needed."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..arrays import Array
from .codegen import Finite, Kernel, generate
from .features import Features, Wave
from .gradient import gradient_terms
from .guesses import Source, plan_guesses
from .linearity import affine_logarithm, linear_coefficients


class Program:
    """Every kernel takes the coefficients, then the inputs, and returns a list.

    The inputs are the variables and then the constants, which hold fixed coefficients.
    """

    def __init__(
        self,
        expression: sp.Expr,
        coefficients: Sequence[sp.Symbol],
        variables: Sequence[sp.Symbol],
        constants: Sequence[sp.Symbol] = (),
    ) -> None:
        self.expression = expression
        self.coefficients, self.variables = tuple(coefficients), tuple(variables)
        self.constants = tuple(constants)
        self.size = len(coefficients)
        self.linear = linear_coefficients(expression, self.coefficients)
        self.nonlinear = tuple(sorted(set(range(self.size)) - set(self.linear)))
        self._features = Features(expression, self.coefficients, self.variables, self.linear)

    def __reduce__(self) -> tuple:
        # Generated functions do not pickle, and a worker should generate them only once.
        return _cached, (self.expression, self.coefficients, self.variables, self.constants)

    def _compile(self, outputs: Sequence[sp.Expr]) -> Kernel:
        arguments = self.coefficients + self.variables + self.constants
        return generate(arguments, outputs, self.variables)

    @cached_property
    def _terms(self) -> list[list[sp.Expr]]:
        return gradient_terms(self.expression, self.coefficients)

    @cached_property
    def gradient(self) -> list[sp.Expr]:
        return [sp.Add(*terms) for terms in self._terms]

    @cached_property
    def value(self) -> Kernel:
        """[f]"""
        return self._compile([self.expression])

    @cached_property
    def fused(self) -> Kernel:
        """[*gradient, f]"""
        return self._compile([*self.gradient, self.expression])

    @cached_property
    def careful(self) -> Kernel:
        """As `fused`, but right at points such as x = 0 in x^b, where a term reads 0 * inf.

        Where f is finite, such a term has the limit zero or none at all.
        """
        gradient = [sp.Add(*map(Finite, terms)) for terms in self._terms]
        return self._compile([*gradient, self.expression])

    @cached_property
    def basis(self) -> Kernel:
        """[*what each linear coefficient multiplies, what is left of f without them]"""
        zeros = {self.coefficients[position]: sp.S.Zero for position in self.linear}
        columns = [self.gradient[position] for position in self.linear]
        return self._compile([*columns, self.expression.xreplace(zeros)])

    @cached_property
    def log_linear(self) -> "tuple[Program, list[int]] | None":
        """ln f as a linear program, and the coefficients that it takes as their logarithms."""
        found = affine_logarithm(self.expression, self.coefficients)
        if found is None:
            return None
        return Program(found[0], self.coefficients, self.variables, self.constants), list(found[1])

    @cached_property
    def guess(self) -> Callable[[Source], None]:
        inputs = self.variables + self.constants
        return plan_guesses(self.expression, self.coefficients, inputs, self.variables, self.linear)

    @cached_property
    def divisors(self) -> Kernel | None:
        """The sums whose zeros are poles of f."""
        divisors = self._features.divisors()
        return self._compile(divisors) if divisors else None

    @cached_property
    def has_curved_divisor(self) -> bool:
        """Whether a divisor could pass through zero twice between two rows."""
        divisors = self._features.divisors()
        return not all(linear_coefficients(divisor, self.variables) for divisor in divisors)

    @cached_property
    def waves(self) -> list[tuple[Wave, Kernel]]:
        """Each wave, with a kernel for its [angle, rate, shift]."""
        waves = self._features.waves()
        return [(wave, self._compile([wave.angle, wave.rate, wave.shift])) for wave in waves]

    @cached_property
    def amplitudes(self) -> Array:
        return np.array(self._features.amplitudes(), dtype=int)

    @cached_property
    def breaks(self) -> tuple[int, ...]:
        return self._features.breaks()

    @cached_property
    def steps(self) -> tuple[int, ...]:
        return self._features.steps()

    @cached_property
    def locations(self) -> tuple[int, ...]:
        return self._features.locations()

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        return self._features.terms()

    @cached_property
    def flips(self) -> list[tuple[int, ...]]:
        return self._features.flips()

    @cached_property
    def families(self) -> list[list[tuple[int, ...]]]:
        return self._features.families()


@lru_cache(maxsize=16)
def _cached(*definition: Any) -> Program:
    return Program(*definition)
