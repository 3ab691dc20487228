"""The work of `darkconv compare`. The native command reads the options, and then calls `main`."""

import importlib
import importlib.util
import json
import os
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

from torch import nn

from darkconv.errors import Error
from darkconv.ports.api import compare

_MOST_SHOWN = 10


def _import(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())
    if not name.endswith(".py"):
        return importlib.import_module(name)
    if not os.path.isfile(name):
        raise Error(f"darkconv: there is no file {name}")
    sys.path.insert(0, str(Path(name).resolve().parent))
    spec = importlib.util.spec_from_file_location("darkconv_port", name)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _default_name(code: ModuleType, port: str) -> str:
    """The file's only module class, or the Model of an export."""
    classes = [
        name
        for name, value in vars(code).items()
        if isinstance(value, type) and issubclass(value, nn.Module) and value.__module__ == code.__name__
    ]
    if "Model" in classes or len(classes) == 1:
        return "Model" if "Model" in classes else classes[0]
    raise Error(
        f"darkconv: say which module to compare, as {port}:NAME; its classes are {', '.join(classes) or 'none'}"
    )


def _build(port: str) -> nn.Module:
    name, _, expression = port.partition(":")
    code = _import(name)
    made = eval(expression or _default_name(code, port), vars(code))
    if callable(made) and not isinstance(made, nn.Module):
        made = made()
    if not isinstance(made, nn.Module):
        raise Error(f"darkconv: {port} gives a {type(made).__name__}, not an nn.Module")
    return made


def _printable(text: object) -> str:
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in str(text))


def main(form: str, size: str, reading: str, port: str, cfg: str, weights: str | None = None) -> int:
    """Returns the exit status: 0 if the two agree, 1 if they differ, and 2 if they could not be compared."""
    width, height = map(int, size.split("x"))
    try:
        with redirect_stdout(sys.stderr):  # what the port prints is no part of the report
            module = _build(port)
            differences = compare(module, cfg, weights, width=width, height=height, as_darknet=reading == "as-darknet")
    except Error as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        print(_printable(error), file=sys.stderr)
        return 2
    except Exception:  # noqa: BLE001 (the port's own, which must not exit as a difference does)
        traceback.print_exc()
        return 2
    if form == "json":
        print(json.dumps({"differences": [asdict(each) for each in differences]}, indent=2))
    elif differences:
        print(*map(_printable, differences[:_MOST_SHOWN]), sep="\n")
        if len(differences) > _MOST_SHOWN:
            print(f"and {len(differences) - _MOST_SHOWN} more, which --format json lists")
    else:
        print(_printable(f"{port} agrees with {cfg}"))
    return 1 if differences else 0
