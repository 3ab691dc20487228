"""Runs a user's module without changing it.

A deep copy would not do: a lambda or a hook in the copy still refers to the original, and not all modules copy.
"""

import copy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

import torch
from torch import Tensor, nn


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Every parameter and buffer, once."""
    return dict(chain(module.named_parameters(), module.named_buffers()))


def _lend_attributes(module: nn.Module, undo: ExitStack) -> None:
    """Gives the module copies of the containers and plain tensors that a forward pass could change."""
    attributes = vars(module)
    undo.callback(setattr, module, "training", module.training)  # TorchScript keeps it elsewhere
    undo.callback(attributes.update, dict(attributes))
    undo.callback(attributes.clear)
    for value in attributes.values():
        if isinstance(value, list):
            undo.callback(value.__setitem__, slice(None), list(value))
        elif isinstance(value, dict | set):
            undo.callback(value.update, copy.copy(value))
            undo.callback(value.clear)


def _lend_values(tensor: Tensor, undo: ExitStack) -> None:
    """Swaps the values for a float32 copy on the CPU. The object stays, so every reference to it follows."""
    undo.callback(setattr, tensor, "data", tensor.data)
    dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
    tensor.data = tensor.data.to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)


@contextmanager
def borrowed(module: nn.Module) -> Iterator[None]:
    """Within this, the module is in eval mode, in float32 and on the CPU. Afterwards it is as it was."""
    tensors = named_tensors(module)
    for name, tensor in tensors.items():
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise ValueError(f"{name} has no values yet: run a lazy module once, or move a meta one to the CPU")
    plain = [value for part in module.modules() for value in vars(part).values() if isinstance(value, Tensor)]
    with ExitStack() as undo:
        undo.enter_context(torch.random.fork_rng(devices=[]))
        if "torch._dynamo" in sys.modules:  # otherwise nothing is compiled, and importing it takes seconds
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for part in module.modules():
            _lend_attributes(part, undo)
        for tensor in {id(x): x for x in chain(tensors.values(), plain)}.values():
            _lend_values(tensor, undo)
        module.eval()
        yield
