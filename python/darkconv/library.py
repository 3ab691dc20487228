"""Calls into libdarkconv. cffi releases the GIL for each one."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from darkconv._declarations import ffi
from darkconv.errors import CfgWarning, Diagnostic, Error

__all__ = ["Diagnostics", "FileName", "Pointer", "c_path", "ffi", "lib", "load_network", "reporting"]

FileName = str | os.PathLike[str]
Pointer = Any

lib = ffi.dlopen(str(Path(__file__).with_name("native") / "libdarkconv.so"))


def text(string: Pointer) -> str:
    return os.fsdecode(ffi.string(string))


__version__ = text(lib.dc_version())


def c_path(path: FileName | None) -> Pointer:
    """A C string, which lasts as long as the result is referred to; null for None."""
    if path is None:
        return ffi.NULL
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"there is a null character in the path {path!r}")
    return ffi.new("char[]", encoded)


class Diagnostics:
    """A dc_diagnostics for calls to add to."""

    def __init__(self) -> None:
        created = lib.dc_diagnostics_create()
        if created == ffi.NULL:
            raise MemoryError
        self.pointer = ffi.gc(created, lib.dc_diagnostics_destroy)

    def __iter__(self) -> Iterator[Diagnostic]:
        for i in range(lib.dc_diagnostics_size(self.pointer)):
            found = lib.dc_diagnostics_at(self.pointer, i)
            severity: Any = text(lib.dc_severity_name(found.severity))
            fix = text(found.fix) if found.fix else None
            yield Diagnostic(
                severity, text(found.code), text(found.file), found.line, found.column, text(found.message), fix
            )

    def check(self, status: int) -> None:
        """Raises what a failed call's status stands for."""
        if status == lib.DC_NO_MEMORY:
            raise MemoryError("; ".join(found.message for found in self if found.severity == "error"))
        if status != lib.DC_OK:
            raise Error(text(lib.dc_status_text(status)), self)


@contextmanager
def reporting(*, quiet: bool = False) -> Iterator[Diagnostics]:
    """Diagnostics for a group of calls. If they all succeed, their warnings become Python's, unless `quiet`."""
    diagnostics = Diagnostics()
    yield diagnostics
    for found in diagnostics:
        if found.severity == "warning" and not quiet:
            warnings.warn_explicit(f"{found.message} [{found.code}]", CfgWarning, found.file, found.line)


def load_network(cfg: FileName, diagnostics: Diagnostics, **options: int) -> Pointer:
    """A dc_network with no errors. `options` are the fields of dc_read_options."""
    out = ffi.new("dc_network **")
    status = lib.dc_network_load(c_path(cfg), ffi.new("dc_read_options *", options), diagnostics.pointer, out)
    network = ffi.gc(out[0], lib.dc_network_destroy)
    diagnostics.check(status)
    return network
