"""Writes the public C headers as a module for cffi, so that no struct or signature is restated in Python.

usage: declare.py C_COMPILER OUTPUT.py
"""

import re
import subprocess
import sys
from pathlib import Path

from cffi import FFI

HEADERS = Path(__file__).resolve().parents[1] / "include" / "darkconv"


def with_includes(name: str, seen: set[str]) -> str:
    """A header's text, with ours that it includes and without the system's, whose types cffi knows."""
    if name in seen:
        return ""
    seen.add(name)
    text = (HEADERS / name).read_text(encoding="utf-8")
    text = re.sub(r"#include <(?!darkconv/).*", "", text)
    return re.sub(r"#include <darkconv/(.*)>", lambda match: with_includes(match[1], seen), text)


def declare(compiler: str, output: str) -> None:
    seen = {"darknet.h"}  # the plugin's, which is not in the library
    text = "".join(with_includes(header.name, seen) for header in sorted(HEADERS.glob("*.h")))
    command = [compiler, "-E", "-P", "-D__attribute__(x)=", "-x", "c", "-"]
    text = subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    ffi = FFI()
    ffi.cdef(re.sub(r"static inline [^{]*\{([^\n]*\}|.*?\n\})\n", "", text, flags=re.DOTALL))
    ffi.set_source("darkconv._declarations", None)
    ffi.emit_python_code(output)


if __name__ == "__main__":
    declare(*sys.argv[1:])
