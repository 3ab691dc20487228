"""A cfg and its weights as an nn.Module, and back: `export` and `import` through a temporary folder."""

import hashlib
import linecache
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from darkconv.convert import export, import_tensors
from darkconv.library import FileName


def _import_code(code: str) -> ModuleType:
    """Runs a model.py once, under a name by which pickle and torch.compile can find it and its source."""
    name = "darkconv_model_" + hashlib.sha256(code.encode()).hexdigest()[:16]
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = f"{name}.py"
        linecache.cache[module.__file__] = len(code), None, code.splitlines(keepends=True), module.__file__
        exec(compile(code, module.__file__, "exec"), vars(module))  # noqa: S102 (our own export)
        sys.modules[name] = module
    return sys.modules[name]


def to_torch(
    cfg: FileName,
    weights: FileName | None = None,
    *,
    for_training: bool = False,
    as_darknet: bool = False,
    quiet: bool = False,
) -> Any:
    """The network as an nn.Module in eval mode: the `Model` of `darkconv export`. `save_weights` is the way back.

    With no weights it is initialised as Darknet would, with the same values every time. With `for_training`,
    the weights may be for another number of classes, and the heads then start afresh. `quiet` drops the warnings.
    """
    with TemporaryDirectory(prefix="darkconv-") as folder, torch.random.fork_rng(devices=[]):
        export(cfg, weights, out=folder, for_training=for_training, as_darknet=as_darknet, quiet=quiet)
        code = _import_code(Path(folder, "model.py").read_text(encoding="utf-8"))
        return code.load(Path(folder, "model.safetensors"))


def write_weights(
    cfg: FileName, tensors: Mapping[str, Tensor], metadata: dict[str, str], path: FileName, *, as_darknet: bool
) -> None:
    """Writes the state of an exported model as a .weights file."""
    plain = {name: x.detach().to("cpu", torch.float32).clone().contiguous() for name, x in tensors.items()}
    with TemporaryDirectory(prefix="darkconv-") as folder:
        save_file(plain, Path(folder, "model.safetensors"), metadata or None)
        import_tensors(cfg, Path(folder, "model.safetensors"), path, as_darknet=as_darknet)
