"""What a comparison reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from darkconv.errors import Error


@dataclass(frozen=True)
class Difference:
    """A place where a module and a cfg part."""

    line: int
    """Of the cfg's section."""
    module: str
    """The submodule that does the operation, as `named_modules` names it; "" for the top one's own `forward`."""
    message: str
    """What differs and, where they are known, the cause and the fix."""
    cause: str
    """A stable name for the kind of difference, such as "pad-flag"."""
    layer: int
    """The index of the cfg's layer."""
    cfg: str
    source: str
    """The file and line of the Python that does the operation; "" if that is not known."""

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.module or "forward", self.source]))
        return f"{self.cfg}:{self.line}: layer {self.layer}: {self.message} [{self.cause}]\n    in {place}"


class MismatchError(Error):
    """Weights were not moved, because the module is not the cfg's network."""

    def __init__(self, differences: Sequence[Difference]) -> None:
        more = f"\nand {len(differences) - 1} more; see `differences`" if len(differences) > 1 else ""
        super().__init__(f"{differences[0]}{more}")
        self.differences = list(differences)

    def __reduce__(self) -> tuple[type["MismatchError"], tuple[list[Difference]]]:
        return type(self), (self.differences,)
