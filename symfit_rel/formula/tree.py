"""The syntax tree: a formula in the user's own order and names, with the place of each part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from ..errors import FormulaError

Kind = Literal["number", "name", "pi", "sum", "product", "negative", "power", "call", "comparison"]


class Node(NamedTuple):
    kind: Kind
    text: str = ""  # the digits, name, function or comparison; for a chain, a sign per child
    children: tuple["Node", ...] = ()
    span: tuple[int, int] | None = None
    quoted: bool = False  # a name in backticks
    level: "Node | None" = None  # the name in the square brackets of Vm[state]
    depth: int = 0

    def error(self, message: str) -> FormulaError:
        """An error about this part. `pointing_into` adds the text that its carets go under."""
        return FormulaError(message, span=self.span)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list["Node"]:
        return [node for node in self.walk() if node.kind == "name"]

    def rewritten(self, change: Callable[["Node"], "Node"]) -> "Node":
        """The tree with `change` applied to every node, children first."""
        if not self.children:
            return change(self)
        children = tuple(child.rewritten(change) for child in self.children)
        return change(self._replace(children=children))


@contextmanager
def pointing_into(text: str) -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise FormulaError(error.message, text, error.span) from None
