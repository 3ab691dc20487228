"""Darknet networks in Python: check them, run them, train them in PyTorch, and compare a port with its cfg."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from darkconv.convert import export as export
    from darkconv.engine import Detection as Detection
    from darkconv.engine import Engine as Engine
    from darkconv.errors import CfgWarning as CfgWarning
    from darkconv.errors import Diagnostic as Diagnostic
    from darkconv.errors import Error as Error
    from darkconv.modules import to_torch as to_torch
    from darkconv.network import Layer as Layer
    from darkconv.network import Network as Network
    from darkconv.network import Report as Report
    from darkconv.network import Shape as Shape
    from darkconv.network import check as check
    from darkconv.network import shapes as shapes
    from darkconv.ports.api import compare as compare
    from darkconv.ports.api import load_weights as load_weights
    from darkconv.ports.api import save_weights as save_weights
    from darkconv.ports.difference import Difference as Difference
    from darkconv.ports.difference import MismatchError as MismatchError
    from darkconv.training import Dataset as Dataset
    from darkconv.training import Loss as Loss
    from darkconv.training import Schedule as Schedule

    __version__: str

# A name is imported when it is first used, so the command starts quickly and PyTorch stays optional.
_NAMES = {
    "convert": ["export"],
    "engine": ["Detection", "Engine"],
    "errors": ["CfgWarning", "Diagnostic", "Error"],
    "library": ["__version__"],
    "modules": ["to_torch"],
    "network": ["Layer", "Network", "Report", "Shape", "check", "shapes"],
    "ports.api": ["compare", "load_weights", "save_weights"],
    "ports.difference": ["Difference", "MismatchError"],
    "training": ["Dataset", "Loss", "Schedule"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}


def __dir__() -> list[str]:
    return sorted(_HOMES)


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'darkconv' has no attribute {name!r}")
        try:
            return getattr(import_module(f"darkconv.{_HOMES[name]}"), name)
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "safetensors"):
                raise
            advice = f"darkconv.{name} needs {error.name}: pip install torch safetensors"
            raise ModuleNotFoundError(advice, name=error.name) from None
