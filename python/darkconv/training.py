"""Darknet's losses, data and schedule for a training loop in PyTorch."""

import operator
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from darkconv.library import FileName, Pointer, c_path, ffi, lib, load_network, reporting


def _floats(tensor: Tensor) -> Pointer:
    return ffi.cast("float *", tensor.data_ptr())


def _on_cpu(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", torch.float32).contiguous()


class _Cfg:
    """A cfg's network. A copy or another process reads the file again, since C's objects cannot be pickled."""

    def __init__(self, path: FileName, as_darknet: bool, width: int = 0, height: int = 0) -> None:
        self._arguments = os.path.abspath(path), as_darknet, width, height
        with reporting() as diagnostics:
            self.network = load_network(path, diagnostics, as_darknet=as_darknet, width=width, height=height)
        self.net = lib.dc_network_layer(self.network, -1)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cfg, self._arguments

    def at_size(self, height: int, width: int) -> Pointer:
        if (height, width) == (self.net.output.h, self.net.output.w):
            return self.network
        out = ffi.new("dc_network **")
        with reporting(quiet=True) as diagnostics:
            status = lib.dc_network_resize(self.network, width, height, diagnostics.pointer, out)
            network = ffi.gc(out[0], lib.dc_network_destroy)
            diagnostics.check(status)
        return network


class _DarknetLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: Pointer, truth: Tensor, seen: int, *outputs: Tensor) -> Tensor:
        values = [_on_cpu(output) for output in outputs]
        deltas = [torch.zeros_like(x) for x in values]
        fields = [
            ((*x.shape[1:], 1, 1)[:3], _floats(x), _floats(delta)) for x, delta in zip(values, deltas, strict=True)
        ]
        inputs, truth, loss = ffi.new("dc_head_input[]", fields), _on_cpu(truth), ffi.new("float *")
        batch = ffi.new("dc_loss_batch *", {"images": len(truth), "inputs": inputs, "input_count": len(inputs)})
        batch.truth, batch.truth_floats, batch.seen = _floats(truth), truth[0].numel(), seen
        with reporting() as diagnostics:
            diagnostics.check(lib.dc_torch_loss(network, batch, loss, diagnostics.pointer))
        ctx.save_for_backward(*(delta.div_(-len(truth)).to(x) for delta, x in zip(deltas, outputs, strict=True)))
        return torch.tensor(loss[0], device=outputs[0].device)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *(gradient * scale for gradient in ctx.saved_tensors)


class Loss(nn.Module):
    """The losses of a cfg's heads, computed on the CPU wherever the model runs.

    Its value is the figure that Darknet prints. Its gradient is Darknet's own, averaged over the batch, which is not
    the derivative of that figure. So SGD with the cfg's rate, momentum and decay trains as Darknet does.
    """

    def __init__(self, cfg: FileName, *, as_darknet: bool = False) -> None:
        super().__init__()
        self._cfg = _Cfg(cfg, as_darknet)
        self.seen = 0
        """Images so far, counted at each call in training mode. [region] trains otherwise on its first 12,800."""

    def forward(self, outputs: Sequence[Tensor], truth: Tensor, size: Sequence[int] | None = None) -> Tensor:
        """`outputs` are the raw inputs of the heads, and `truth` is as Dataset gives it.

        `size` is the images' (height, width), if that is not the cfg's.
        """
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        if truth.dim() < 2 or not len(truth) or any(not 2 <= x.dim() <= 4 or len(x) != len(truth) for x in outputs):
            shapes = [list(x.shape) for x in outputs]
            raise ValueError(f"outputs {shapes} and truth {list(truth.shape)} are not one batch of images")
        network = self._cfg.network if size is None else self._cfg.at_size(*size)
        self.seen += len(truth) if self.training else 0
        loss: Tensor = _DarknetLoss.apply(network, truth, self.seen, *outputs)
        return loss


class Dataset(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """The train list of a .data file, with the cfg's augmentations. An item is an image and its truth.

    A detector's truth is `max` rows of x, y, width, height, class and track, ended by a row of zeros, and flattened.
    A classifier's has a target for each class. PyTorch's random numbers decide the augmentations.
    """

    def __init__(
        self, data: FileName, cfg: FileName, *, width: int = 0, height: int = 0, as_darknet: bool = False
    ) -> None:
        self._open(data, _Cfg(cfg, as_darknet, width, height), as_darknet)

    def _open(self, data: FileName, cfg: _Cfg, as_darknet: bool) -> None:
        self._arguments = data, cfg, as_darknet
        out = ffi.new("dc_torch_dataset **")
        with reporting() as diagnostics:
            diagnostics.check(
                lib.dc_torch_dataset_open(cfg.network, c_path(data), as_darknet, diagnostics.pointer, out)
            )
            self._dataset = ffi.gc(out[0], lib.dc_torch_dataset_destroy)
        self._shape = cfg.net.output.c, cfg.net.output.h, cfg.net.output.w
        self._truth_floats = lib.dc_torch_dataset_truth_floats(self._dataset)

    def __getstate__(self) -> tuple[FileName, _Cfg, bool]:
        return self._arguments

    def __setstate__(self, arguments: tuple[FileName, _Cfg, bool]) -> None:
        self._open(*arguments)

    def __len__(self) -> int:
        return int(lib.dc_torch_dataset_size(self._dataset))

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        index = range(len(self))[operator.index(index)]
        image = torch.empty(self._shape, dtype=torch.float32, device="cpu")
        truth = image.new_empty(self._truth_floats)
        draw = int(torch.randint(2**62, (), device="cpu"))
        with reporting() as diagnostics:
            arrays = _floats(image), _floats(truth)
            diagnostics.check(lib.dc_torch_dataset_sample(self._dataset, index, draw, *arrays, diagnostics.pointer))
        return image, truth


class Schedule:
    """What a cfg's [net] section says about training."""

    def __init__(self, cfg: FileName, *, as_darknet: bool = False) -> None:
        self._cfg = _Cfg(cfg, as_darknet)
        net = self._cfg.net
        self.batch: int = lib.dc_layer_int(net, b"batch")
        self.subdivisions: int = lib.dc_layer_int(net, b"subdivisions")
        self.max_batches: int = lib.dc_layer_int(net, b"max_batches")
        self.momentum: float = lib.dc_layer_float(net, b"momentum")
        self.decay: float = lib.dc_layer_float(net, b"decay")

    def rate(self, iteration: int) -> float:
        """The learning rate, with its burn-in and policy. Iterations count from 1."""
        return float(lib.dc_torch_learning_rate(self._cfg.network, iteration))
