# The module itself is written at build time, by python/declare.py.
from typing import Any

ffi: Any
