# What every model.py is made from. The exporter splits it at double blank lines, puts
# the network in place of Model, and drops the imports and the definitions above Model
# that nothing below them uses. So define each thing before its first use.
"""A Darknet network in PyTorch, written by `darkconv export`.

load() gives the model with its weights. It takes [image, channel, row, column] tensors
of RGB values from 0 to 1. After training, save() it for `darkconv import`.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F


class Layer(nn.Module):
    """Named steps, run in order. The first is given all of the layer's inputs."""

    def __init__(self, **steps: nn.Module) -> None:
        super().__init__()
        for name, step in steps.items():
            self.add_module(name, step)

    def forward(self, x: Tensor, *others: Tensor | nn.Module) -> Tensor:
        for step in self.children():
            x, others = step(x, *others), ()
        return x


class SharedConv2d(nn.Module):
    """Convolves, at a geometry of its own, with the parameters of another layer."""

    def __init__(
        self,
        stride: int | tuple[int, int] = 1,
        padding: int = 0,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.geometry = stride, padding, dilation, groups

    def forward(self, x: Tensor, owner: nn.Module) -> Tensor:
        conv = owner.get_submodule("conv")
        assert isinstance(conv, nn.Conv2d)
        x = F.conv2d(x, conv.weight, conv.bias, *self.geometry)
        if conv.bias is None:
            x = owner.get_submodule("norm")(x)
        return x


def binarize(x: Tensor) -> Tensor:
    """1 where x > 0 and -1 elsewhere, with the gradient of a clamp to that range."""
    clamped = x.clamp(-1, 1)
    return (x > 0).to(x.dtype) * 2 - 1 + (clamped - clamped.detach())


class XnorConv2d(nn.Conv2d):
    """Convolves signs. Each filter keeps its mean magnitude; padding counts as -1."""

    def forward(self, input: Tensor) -> Tensor:
        rows, columns = map(int, self.padding)
        x = binarize(F.pad(input, (columns, columns, rows, rows)))
        magnitude = self.weight.abs().mean((1, 2, 3), keepdim=True)
        return F.conv2d(x, binarize(self.weight) * magnitude, self.bias, self.stride)


class LocalConv2d(nn.Module):
    """A convolution with separate filters for each output position."""

    def __init__(
        self,
        in_channels: int,
        out_shape: tuple[int, int, int],
        kernel_size: int,
        stride: int,
        padding: int,
    ) -> None:
        super().__init__()
        filters, rows, columns = out_shape
        inputs = in_channels * kernel_size**2
        self.unfold = nn.Unfold(kernel_size, stride=stride, padding=padding)
        self.weight = nn.Parameter(torch.empty(rows * columns, filters, inputs))
        self.bias = nn.Parameter(torch.zeros(out_shape))
        nn.init.uniform_(self.weight, -math.sqrt(2 / inputs), math.sqrt(2 / inputs))

    def forward(self, x: Tensor) -> Tensor:
        y = torch.einsum("nip,pfi->nfp", self.unfold(x), self.weight)
        return torch.unflatten(y, 2, self.bias.shape[1:]) + self.bias


class Blur(nn.Module):
    """Antialiasing: a fixed binomial filter that takes over the layer's stride."""

    kernel: Tensor

    def __init__(self, channels: int, size: int, stride: tuple[int, int]) -> None:
        super().__init__()
        taps = torch.tensor([math.comb(size - 1, i) for i in range(size)])
        kernel = torch.outer(taps, taps) / taps.sum() ** 2
        self.register_buffer("kernel", kernel.repeat(channels, 1, 1, 1), False)
        self.geometry = stride, (size - 1) // 2, 1, channels

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.kernel, None, *self.geometry)


class DepthMaxPool(nn.Module):
    """The maximum over every out_channels-th channel."""

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels

    def forward(self, x: Tensor) -> Tensor:
        spare = -x.shape[1] % self.out_channels
        x = F.pad(x, (0, 0, 0, 0, 0, spare), value=-math.inf)
        return torch.unflatten(x, 1, (-1, self.out_channels)).max(1).values


class LocalAvgPool2d(nn.Module):
    """An average of the real pixels in each window, with any padding on each side."""

    def __init__(
        self, kernel_size: int, stride: tuple[int, int], padding: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.pool = nn.AvgPool2d(kernel_size, stride)
        self.padding = padding

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.pool(F.pad(x, self.padding))
        share: Tensor = self.pool(F.pad(torch.ones_like(x[:1, :1]), self.padding))
        return total / share


class Scale(nn.Module):
    """Multiplies by a constant."""

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor


class Route(nn.Module):
    """Joins channels: from each input, part group_id of `groups` equal parts."""

    def __init__(self, groups: int = 1, group_id: int = 0) -> None:
        super().__init__()
        self.groups, self.group_id = groups, group_id

    def forward(self, *inputs: Tensor) -> Tensor:
        parts = [x.chunk(self.groups, 1)[self.group_id] for x in inputs]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


def fit(source: Tensor, like: Tensor) -> Tensor:
    """Samples a shortcut's source down to the sum's size, and evens their channels."""
    if source.shape == like.shape:
        return source
    _, channels, rows, columns = like.shape
    step = source.shape[3] // columns
    source = source[:, :channels, : rows * step : step, : columns * step : step]
    return F.pad(source, (0, 0, 0, 0, 0, channels - source.shape[1]))


class Shortcut(nn.Module):
    """Adds earlier outputs to the last one."""

    def forward(self, x: Tensor, *sources: Tensor) -> Tensor:
        for source in sources:
            x = x + fit(source, x)
        return x


class WeightedShortcut(nn.Module):
    """A sum with learned weights: one for each input, or for each of its channels."""

    def __init__(self, inputs: int, channels: int, normalization: str) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(inputs, channels))
        self.normalization = normalization

    def forward(self, x: Tensor, *sources: Tensor) -> Tensor:
        w = self.weight[:, :, None, None]
        if self.normalization != "none":
            w = w.relu() if self.normalization == "relu" else (w - w.amax(0)).exp()
            w = w / (w.sum(0) + 1e-4)
        x = x * w[0]
        for i, source in enumerate(sources, 1):
            x = x + fit(source, x) * w[i]
        return x


class Multiply(nn.Module):
    """Scales an earlier output by the last one, which broadcasts."""

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        return x * source


def space_to_depth(x: Tensor, stride: int) -> Tensor:
    """Like pixel_unshuffle, but with all channels of one offset side by side."""
    n, c, h, w = x.shape
    x = x.reshape(n, c, h // stride, stride, w // stride, stride)
    return x.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


def depth_to_space(x: Tensor, stride: int) -> Tensor:
    """The inverse of space_to_depth."""
    x = torch.unflatten(x, 1, (stride, stride, -1))
    return x.permute(0, 3, 4, 1, 5, 2).flatten(4).flatten(2, 3)


class Reorg3d(nn.Module):
    """Moves blocks of pixels into channels. Its reverse misreads the input's shape."""

    def __init__(self, stride: int, reverse: bool = False) -> None:
        super().__init__()
        self.stride, self.reverse = stride, reverse

    def forward(self, x: Tensor) -> Tensor:
        if not self.reverse:
            return space_to_depth(x, self.stride)
        n, c, h, w = x.shape
        shape = n, c // self.stride**2, h * self.stride, w * self.stride
        return depth_to_space(x.reshape(shape), self.stride).reshape(shape)


class Reorg(nn.Module):
    """YOLOv2's reorg, which shuffles its input as if it had the output's shape."""

    def __init__(self, stride: int, reverse: bool = False) -> None:
        super().__init__()
        self.stride, self.reverse = stride, reverse

    def forward(self, x: Tensor) -> Tensor:
        n, c, h, w = x.shape
        s = self.stride
        if self.reverse:
            return depth_to_space(x, s)
        x = space_to_depth(x.reshape(n, c // s**2, h * s, w * s), s)
        return x.reshape(n, c * s**2, h // s, w // s)


class Crop(nn.Module):
    """Takes the centre or, in training, a random window; then maps 0..1 to -1..1."""

    def __init__(self, size: tuple[int, int], flip: bool, rescale: bool) -> None:
        super().__init__()
        self.size, self.flip, self.rescale = size, flip, rescale

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.flip:
            x = torch.where(torch.rand((), device=x.device) < 0.5, x.flip(3), x)
        for dim, length in enumerate(self.size, 2):
            spare = x.shape[dim] - length
            start = torch.randint(spare + 1, ()) if self.training else spare // 2
            x = x.index_select(dim, torch.arange(length, device=x.device) + start)
        return x * 2 - 1 if self.rescale else x


class ResponseNorm(nn.Module):
    """Local response norm. Darknet leaves channel size // 2 out of its running sum."""

    def __init__(self, size: int, alpha: float, beta: float, kappa: float) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.kappa = size, alpha, beta, kappa

    def forward(self, x: Tensor) -> Tensor:
        half = self.size // 2
        squares = F.pad(x * x, (0, 0, 0, 0, (self.size - 1) // 2, half))
        total = squares.unfold(1, self.size, 1).sum(-1)
        total = total - (x[:, half : half + 1] ** 2).sum(1, keepdim=True)
        return x * (self.kappa + self.alpha * total).pow(-self.beta)


class Implicit(nn.Module):
    """A learned constant, repeated for each image."""

    def __init__(self, filters: int, atoms: int, mean: float, std: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(filters, atoms, 1))
        nn.init.uniform_(self.weight, mean - std, mean + std)

    def forward(self, x: Tensor) -> Tensor:
        return self.weight.expand(x.shape[0], -1, -1, -1)


class HardMish(nn.Module):
    """x times a gate that rises from 0 at -2 to 1 at 0."""

    def forward(self, x: Tensor) -> Tensor:
        return x * (x / 2 + 1).clamp(0, 1)


class Loggy(nn.Module):
    """The logistic function, stretched to -1..1."""

    def forward(self, x: Tensor) -> Tensor:
        return (x / 2).tanh()


class Ramp(nn.Module):
    """Slope 0.1 below zero and 1.1 above."""

    def forward(self, x: Tensor) -> Tensor:
        return x.relu() + 0.1 * x


class Plse(nn.Module):
    """A piecewise linear logistic: 0 to 1 over -4..4, with slope 0.01 outside."""

    def forward(self, x: Tensor) -> Tensor:
        inside = F.hardtanh(x, -4, 4)
        return inside / 8 + 0.5 + 0.01 * (x - inside)


class LeakyHardtanh(nn.Module):
    """The identity on 0..1, with slope 0.001 outside."""

    def forward(self, x: Tensor) -> Tensor:
        inside = F.hardtanh(x, 0, 1)
        return inside + 0.001 * (x - inside)


class Stair(nn.Module):
    """Flat from each even number to the next odd one, then rising by 1."""

    def forward(self, x: Tensor) -> Tensor:
        step = (x / 2).floor()
        return step + (x - 2 * step - 1).relu()


class Selu(nn.Module):
    """SELU with Darknet's four-digit constants."""

    def forward(self, x: Tensor) -> Tensor:
        return 1.0507 * F.elu(x, 1.6732)


class NormalizeChannels(nn.Module):
    """Makes each pixel's channels non-negative, with a sum just under 1."""

    def __init__(self, softmax: bool = False, subtract_max: bool = False) -> None:
        super().__init__()
        self.softmax, self.subtract_max = softmax, subtract_max

    def forward(self, x: Tensor) -> Tensor:
        if self.subtract_max:
            x = x - x.amax(1, keepdim=True)
        x = x.exp() if self.softmax else x.relu()
        return x / (x.sum(1, keepdim=True) + 1e-4)


class FlatSoftmax(nn.Module):
    """Turns all of an image's values, or each of `groups` runs, into probabilities."""

    def __init__(self, groups: int = 1, temperature: float = 1) -> None:
        super().__init__()
        self.groups, self.temperature = groups, temperature

    def forward(self, x: Tensor) -> Tensor:
        logits = torch.unflatten(x.flatten(1), 1, (self.groups, -1)) / self.temperature
        return logits.softmax(2).flatten(1)[:, :, None, None]


class Detections(NamedTuple):
    """Every box, in Darknet's order, before any threshold or suppression."""

    boxes: Tensor
    """[image, box, 4]: centre x, centre y, width, height, as fractions of the input."""
    objectness: Tensor
    """[image, box]"""
    scores: Tensor
    """[image, box, class]: objectness times the probability of the class."""


def join(*heads: Detections) -> Detections:
    """The boxes of all heads. A head with fewer classes scores 0 for the others."""
    classes = max(head.scores.shape[2] for head in heads)
    scores = [F.pad(head.scores, (0, classes - head.scores.shape[2])) for head in heads]
    return Detections(
        torch.cat([head.boxes for head in heads], 1),
        torch.cat([head.objectness for head in heads], 1),
        torch.cat(scores, 1),
    )


def by_cell(x: Tensor, anchors: int) -> Tensor:
    """[image, anchor * field, row, column] to [image, row, column, anchor, field]."""
    return torch.unflatten(x, 1, (anchors, -1)).permute(0, 3, 4, 1, 2)


def place(offset: Tensor, size: Tensor, found: Tensor, scores: Tensor) -> Detections:
    """Lists boxes given [image, row, column, anchor, ...], with offsets in cells."""
    _, rows, columns, _, _ = offset.shape
    column = torch.arange(columns, device=offset.device)[:, None]
    row = torch.arange(rows, device=offset.device)[:, None, None]
    x, y = (column + offset[..., 0]) / columns, (row + offset[..., 1]) / rows
    boxes = torch.stack([x, y, size[..., 0], size[..., 1]], -1)
    return Detections(boxes.flatten(1, 3), found.flatten(1), scores.flatten(1, 3))


class Anchored(nn.Module):
    """A head with a prior (width, height) for each of the boxes in a cell."""

    anchors: Tensor

    def __init__(self, anchors: Sequence[tuple[float, float]]) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchors).float(), False)

    def sizes(self, factors: Tensor, extent: Sequence[int]) -> Tensor:
        """Scales the anchors, and divides them by an extent of (height, width)."""
        width, height = (factors * self.anchors).unbind(-1)
        return torch.stack([width / extent[1], height / extent[0]], -1)


class Yolo(Anchored):
    """YOLOv3's head. Its anchors are in pixels of the input."""

    def __init__(
        self,
        anchors: Sequence[tuple[float, float]],
        scale_x_y: float = 1,
        new_coords: bool = False,
    ) -> None:
        super().__init__(anchors)
        self.scale_x_y, self.new_coords = scale_x_y, new_coords

    def forward(self, x: Tensor) -> Tensor:
        raw = torch.unflatten(x, 1, (len(self.anchors), -1))
        # With new_coords, the convolution before has already applied the logistic.
        p = raw if self.new_coords else raw.sigmoid()
        offset = (p[:, :, :2] - 0.5) * self.scale_x_y + 0.5
        return torch.cat([offset, raw[:, :, 2:4], p[:, :, 4:]], 2).flatten(1, 2)

    def decode(self, x: Tensor, size: Sequence[int]) -> Detections:
        p = by_cell(self(x), len(self.anchors))
        factors = (2 * p[..., 2:4]) ** 2 if self.new_coords else p[..., 2:4].exp()
        scores = p[..., 4:5] * p[..., 5:]
        return place(p[..., :2], self.sizes(factors, size), p[..., 4], scores)


class GaussianYolo(Anchored):
    """A YOLO head that follows each coordinate with its uncertainty.

    It predicts a box's centre (corner=0), left top (1) or right bottom (-1).
    """

    def __init__(
        self,
        anchors: Sequence[tuple[float, float]],
        scale_x_y: float = 1,
        corner: int = 0,
    ) -> None:
        super().__init__(anchors)
        self.scale_x_y, self.corner = scale_x_y, corner

    def decode(self, x: Tensor, size: Sequence[int]) -> Detections:
        raw = by_cell(x, len(self.anchors))
        p = raw.sigmoid()
        offset = (p[..., 0:4:2] - 0.5) * self.scale_x_y + 0.5
        sizes = self.sizes(raw[..., 4:8:2].exp(), size)
        scores = p[..., 8:9] * p[..., 9:] * (1 - p[..., 1:8:2].mean(-1, keepdim=True))
        found = place(offset, sizes, p[..., 8], scores)
        point, extent = found.boxes.chunk(2, -1)
        centre = point + self.corner * extent / 2
        return found._replace(boxes=torch.cat([centre, extent], -1))


class Region(Anchored):
    """YOLOv2's head. Its anchors are in cells."""

    def __init__(
        self,
        anchors: Sequence[tuple[float, float]],
        softmax: bool,
        min_objectness: float = 0,
    ) -> None:
        super().__init__(anchors)
        self.softmax, self.min_objectness = softmax, min_objectness

    def decode(self, x: Tensor, size: Sequence[int]) -> Detections:
        raw = by_cell(x, len(self.anchors))
        found = raw[..., 4].sigmoid()
        found = found * (found >= self.min_objectness)
        classes = raw[..., 5:].softmax(-1) if self.softmax else raw[..., 5:]
        sizes = self.sizes(raw[..., 2:4].exp(), x.shape[2:])
        return place(raw[..., :2].sigmoid(), sizes, found, found[..., None] * classes)


class Detection(nn.Module):
    """YOLOv1's head: classes for each cell, then each box's objectness, then boxes."""

    def __init__(self, side: int, boxes: int, softmax: bool, sqrt: bool) -> None:
        super().__init__()
        self.side, self.boxes, self.softmax, self.sqrt = side, boxes, softmax, sqrt

    def decode(self, x: Tensor, size: Sequence[int]) -> Detections:
        grid, count = (self.side, self.side), self.side**2 * self.boxes
        classes, found, boxes = x.flatten(1).tensor_split((-5 * count, -4 * count), 1)
        classes = torch.unflatten(classes, 1, (*grid, 1, -1))
        classes = classes.softmax(-1) if self.softmax else classes
        found = torch.unflatten(found, 1, (*grid, self.boxes))
        boxes = torch.unflatten(boxes, 1, (*grid, self.boxes, 4))
        sizes = boxes[..., 2:] ** 2 if self.sqrt else boxes[..., 2:]
        return place(boxes[..., :2], sizes, found, found[..., None] * classes)


def resize(x: Tensor, size: Sequence[int]) -> Tensor:
    """Darknet's bilinear resizing of [..., row, column], with no antialiasing."""
    if tuple(x.shape[-2:]) == tuple(size):
        return x
    for dim in (-1, -2):
        old, new = x.shape[dim], size[dim]
        step = torch.tensor(old - 1, device=x.device) / max(new - 1, 1)
        place = torch.arange(new, device=x.device) * step
        if dim == -1:
            place[-1] = old - 1
        before, share = place.long(), place.frac()
        after = (before + 1).clamp(max=old - 1)
        rest = 1 - share
        # Darknet adds nothing to the last row, even where rounding has left it faint.
        share[-1] = 0
        if dim == -2:
            rest, share = rest[:, None], share[:, None]
        x = rest * x.index_select(dim, before) + share * x.index_select(dim, after)
    return x


def planes(pixels: Tensor, channels: int) -> Tensor:
    """[row, column, channel] bytes as [channel, row, column] values from 0 to 1."""
    pixels = torch.as_tensor(pixels)
    pixels = pixels[..., None] if pixels.dim() == 2 else pixels
    if pixels.dtype != torch.uint8 or pixels.shape[2:] not in ((1,), (channels,)):
        raise ValueError(f"expected [row, column, {channels}] values of type uint8")
    return pixels.permute(2, 0, 1).expand(channels, -1, -1) / 255


def fitted(photo: Sequence[int], size: Sequence[int]) -> tuple[int, int]:
    """The largest (height, width) within `size` that has the photo's proportions."""
    if size[1] * photo[0] < size[0] * photo[1]:
        return max(photo[0] * size[1] // photo[1], 1), size[1]
    return size[0], max(photo[1] * size[0] // photo[0], 1)


class Prepared(nn.Module):
    """A network that prepares a photo as `darknet detector test` does."""

    input_shape: tuple[int, int, int]
    letter_box = False

    def prepare(self, pixels: Tensor, size: Sequence[int] | None = None) -> Tensor:
        """A batch of one from [row, column, RGB] bytes; `size` is (height, width)."""
        x, size = planes(pixels, self.input_shape[0]), size or self.input_shape[1:]
        if not self.letter_box:
            return resize(x, size)[None]
        x = resize(x, fitted(x.shape[1:], size))
        down, across = size[0] - x.shape[1], size[1] - x.shape[2]
        border = across // 2, across - across // 2, down // 2, down - down // 2
        return F.pad(x, border, value=0.5)[None]


class Classifier(nn.Module):
    """A network that prepares a photo as `darknet classifier predict` does."""

    input_shape: tuple[int, int, int]

    def prepare(self, pixels: Tensor, size: Sequence[int] | None = None) -> Tensor:
        """A batch of one from [row, column, RGB] bytes; `size` is (height, width)."""
        x, size = planes(pixels, self.input_shape[0]), size or self.input_shape[1:]
        x = resize(x, [side * size[1] // min(x.shape[1:]) for side in x.shape[1:]])
        for dim, length in enumerate(size, 1):
            start = int((x.shape[dim] - length) / 2)
            places = torch.arange(start, start + length, device=x.device)
            x = x.index_select(dim, places.clamp(0, x.shape[dim] - 1))
        return x[None]


class Objects(NamedTuple):
    """What is left of one image's boxes, best first. A box may have several classes."""

    boxes: Tensor
    """[object, 4]: centre x, centre y, width, height, as fractions."""
    scores: Tensor
    classes: Tensor


def overlaps(box: Tensor, others: Tensor, distance_power: float | None) -> Tensor:
    """Intersection over union, less a power of the distance between the centres."""
    low, high = box[:2] - box[2:] / 2, box[:2] + box[2:] / 2
    lows, highs = others[:, :2] - others[:, 2:] / 2, others[:, :2] + others[:, 2:] / 2
    shared = (highs.minimum(high) - lows.maximum(low)).clamp(min=0).prod(1)
    ratio = shared / (box[2:].prod() + others[:, 2:].prod(1) - shared)
    if distance_power is None:
        return ratio
    diagonal = (highs.maximum(high) - lows.minimum(low)).square().sum(1)
    apart = (others[:, :2] - box[:2]).square().sum(1)
    return ratio - (apart / diagonal) ** distance_power


class Decoding(nn.Module):
    """A detector and its `decode` as one module, for exporters."""

    def __init__(self, detector: "Detector") -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.detector.decode(self.detector(images), images.shape[2:]))


class Detector(Prepared):
    """A network whose heads give boxes."""

    distance_power: float | None = None  # from the last head's nms_kind and beta_nms

    def decode(self, outputs: Sequence[Tensor], size: Sequence[int]) -> Detections:
        raise NotImplementedError

    def suppress(
        self, found: Detections, threshold: float = 0.25, overlap: float = 0.45
    ) -> list[Objects]:
        """Darknet's threshold and non-maximum suppression, for each image."""
        images = []
        for boxes, scores in zip(found.boxes, found.scores, strict=True):
            which, classes = (scores > threshold).nonzero(as_tuple=True)
            best, order = scores[which, classes].sort(descending=True, stable=True)
            boxes, classes = boxes[which[order]], classes[order]
            keep = torch.ones_like(classes, dtype=torch.bool)
            for i in range(len(keep)):
                if keep[i]:
                    near = overlaps(boxes[i], boxes[i + 1 :], self.distance_power)
                    keep[i + 1 :] &= ~(near > overlap) | (
                        classes[i + 1 :] != classes[i]
                    )
            images.append(Objects(boxes[keep], best[keep], classes[keep]))
        return images

    def unletterbox(
        self, found: Detections, photo: Sequence[int], size: Sequence[int]
    ) -> Detections:
        """Turns fractions of an input of `size` into fractions of the photo in it."""
        height, width = fitted(photo, size) if self.letter_box else size
        share = found.boxes.new_tensor([width / size[1], height / size[0]])
        centre, extent = found.boxes.chunk(2, -1)
        boxes = torch.cat([(centre - (1 - share) / 2) / share, extent / share], -1)
        return found._replace(boxes=boxes)

    @torch.no_grad()
    def detect(
        self, pixels: Tensor, threshold: float = 0.25, overlap: float = 0.45
    ) -> Objects:
        """The objects in [row, column, RGB] bytes, with boxes in fractions of those."""
        x = self.prepare(pixels).to(next(self.parameters()))
        found = self.decode(self(x), x.shape[2:])
        found = self.unletterbox(found, pixels.shape[:2], x.shape[2:])
        return self.suppress(found, threshold, overlap)[0]

    def to_onnx(self, path: str | Path) -> None:
        """Writes the network and `decode`, for any batch, height and width."""
        free = torch.export.Dim.DYNAMIC
        torch.onnx.export(
            Decoding(self).train(self.training),
            (next(self.parameters()).new_zeros(2, *self.input_shape),),
            path,
            input_names=["images"],
            output_names=Detections._fields,
            dynamic_shapes=({0: free, 2: free, 3: free},),
            external_data=False,
            dynamo=True,
        )


class Model(nn.Module):
    """Stands in for the network."""

    metadata: dict[str, str]


WEIGHTS = Path(__file__).with_name("model.safetensors")


def load(path: str | Path = WEIGHTS) -> Model:
    """The network with its weights, in eval mode."""
    model = Model()
    model.load_state_dict(load_file(path))
    with safe_open(path, "pt") as file:
        model.metadata = file.metadata() or {}
    return model.eval()


def save(model: Model, path: str | Path) -> None:
    """Writes a file for load() or `darkconv import`."""
    tensors = {
        name: tensor.to("cpu", torch.float32).contiguous()
        for name, tensor in model.state_dict().items()
        if tensor.is_floating_point()
    }
    save_file(tensors, path, model.metadata or None)
