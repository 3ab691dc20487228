"""What the C library's diagnostics become: objects, exceptions and warnings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnostic:
    """A problem in a file. `line` and `column` count from 1, and are 0 for a file as a whole."""

    severity: Literal["note", "warning", "error"]
    code: str
    file: str
    line: int
    column: int
    message: str
    fix: str | None = None
    """What the line should be, where one fix is plainly right."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        fix = f"\n    fix: {self.fix}" if self.fix else ""
        return f"{place}: {self.severity}: {self.message} [{self.code}]{fix}"


class Error(Exception):
    """A mistake in a file or in a call. `diagnostics` has all that was found, warnings included."""

    def __init__(self, message: str = "", diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics = tuple(diagnostics)
        errors = [str(found) for found in self.diagnostics if found.severity == "error"]
        super().__init__("\n".join(errors) or message)


class CfgWarning(UserWarning):
    """A file works, but looks wrong."""
