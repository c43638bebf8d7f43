"""Any number of rows, reduced to one small triangle R with R'R = block @ block'.

Its last column holds all that a least-squares step needs to know of the residuals.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgeqrf, dpotrf, dtrtri

from ...arrays import Array
from ...objectives.problem import Problem

# Below this many rows QR is as quick as cross-products are.
_FEW_ROWS = 600
# Cross-products square the condition number: this limit leaves them eight digits.
_CROSS_PRODUCT_CONDITION = 1e4


class Reducer:
    """Reduces one problem at changing coefficients, and remembers when that took QR."""

    __slots__ = ("block", "few", "needs_qr", "plain", "problem")

    def __init__(self, problem: Problem, plain: bool = False) -> None:
        self.problem, self.plain = problem, plain
        self.few = problem.rows <= _FEW_ROWS and problem.program.size < problem.rows
        self.needs_qr = problem.rows <= _FEW_ROWS
        self.block: Array | None = None  # the latest, if the rows are few

    def __call__(self, values: Array) -> tuple[Array, float]:
        """The triangle and the length of the residuals. Only `upper` clears below the diagonal."""
        problem, size = self.problem, len(values) + 1
        if self.few:
            self.block = block = problem.block(values, self.plain)
            triangle = dgeqrf(block.T)[0][:size]
            length = dnrm2(triangle[:, -1])
            # Residuals of exactly zero do not catch a NaN from the gradient.
            if not 0 < length < math.inf and problem.take_care(block):
                return self(values)
            return triangle, length
        if not self.needs_qr:
            gram = problem.total(_cross_products, values, self.plain)
            if math.isnan(gram[-1, -1]):
                return gram, math.nan
            triangle, failed = dpotrf(gram)
            diagonal = gram.diagonal()
            in_range = not failed and 1e-280 < diagonal.min() <= diagonal.max() < 1e280
            if in_range and invert(triangle[:-1, :-1])[1] < _CROSS_PRODUCT_CONDITION:
                return triangle, math.sqrt(gram[-1, -1])
            self.needs_qr = math.isfinite(gram[-1, -1])
        parts = problem.over_blocks(_block_triangle, values, self.plain)
        triangle = parts[0] if len(parts) == 1 else triangle_of(np.vstack(parts))
        return triangle, dnrm2(triangle[:, -1])


def _cross_products(problem: Problem, values: Array, plain: bool) -> Array:
    block = problem.block(values, plain)
    # BLAS is ten times quicker on these shapes than on the symmetric block @ block.T.
    gram = np.empty((len(block), len(block)))
    gram[:-1] = block[:-1] @ block.T
    gram[-1, :-1] = gram[:-1, -1]
    gram[-1, -1] = np.einsum("i,i->", block[-1], block[-1])
    if not math.isfinite(gram.trace()) and problem.take_care(block):
        return _cross_products(problem, values, plain)
    return gram


def _block_triangle(problem: Problem, values: Array, plain: bool) -> Array:
    return triangle_of(problem.finite_block(values, plain).T)


def triangle_of(matrix: Array) -> Array:
    """The square R of a QR factorisation."""
    rows, size = matrix.shape
    if rows < size:
        matrix = np.vstack([matrix, np.zeros((size - rows, size))])
    return upper(dgeqrf(matrix, lwork=64 * size)[0][:size])


@lru_cache(maxsize=32)
def _upper_mask(size: int) -> Array:
    return np.asfortranarray(np.triu(np.ones((size, size))))


def upper(square: Array) -> Array:
    return square * _upper_mask(len(square))


def column_norms(matrix: Array) -> Array:
    return np.hypot.reduce(matrix, axis=0)  # squares could overflow


def invert(factor: Array) -> tuple[Array, float]:
    """A clean triangle's inverse, and its condition number with columns of unit length."""
    inverse, singular = dtrtri(factor)
    condition = math.inf if singular else dnrm2((inverse.T * column_norms(factor)).ravel())
    return inverse, condition if condition < math.inf else math.inf
