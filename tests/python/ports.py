"""One small detector as a cfg, and as ports in several styles. Each port can make each of the slips in SLIPS."""

import torch
from helpers import conv
from torch import nn
from torch.nn import functional as F

NORM = "batch_normalize=1 pad=1"
SHAPE = 3, 16, 24
HEAD = "[yolo] mask={} num=2 classes=1 anchors=2,3,4,5 "
LAYERS = [
    conv(8, NORM),  # 0
    conv(8, NORM, size=1, activation="mish"),  # 1, the short branch
    "[route] layers=0",
    conv(8, NORM, size=1, activation="mish"),  # 3, its twin on the long branch
    conv(6, NORM, size=5),
    "[shortcut] from=0 activation=linear",  # 5, of 6 and 8 channels
    "[route] layers=1,-1",
    "[route] layers=-1 groups=2 group_id=1",  # 7
    conv(8, NORM + " stride=2", size=4),
    "[maxpool] size=2 stride=1",  # 9
    conv(12, "batch_normalize=1", size=2),
    "[maxpool] size=2 stride=2",  # 11
    conv(12, NORM, size=1),
    conv(6, "pad=1", size=1, activation="linear"),  # 13
    HEAD.format(1),
    "[route] layers=12",  # 15
    "[upsample] stride=2",
    "[route] layers=0",  # 17
    "[reorg] stride=2",
    "[route] layers=-1,16",  # 19
    conv(6, "pad=1", activation="linear"),
    HEAD.format(0),
]

# Each slip's cause, and the layer to blame.
SLIPS = {
    "pad as pixels, 1x1": ("pad-flag", 3),
    "pad as pixels, 5x5": ("pad-flag", 4),
    "even kernel": ("even-kernel", 8),
    "pool pads with zeros": ("pool-padding", 9),
    "pool pads the near side": ("pool-padding", 9),
    "pool is not padded": ("pool-padding", 9),
    "slope": ("leaky-slope", 10),
    "slope everywhere": ("leaky-slope", 0),
    "relu": ("activation", 4),
    "swish": ("activation", 1),
    "epsilon": ("norm-epsilon", 8),
    "small epsilon": ("norm-epsilon", 8),
    "route order": ("route-order", 6),
    "last route order": ("route-order", 19),
    "route source": ("sources", 15),
    "route group": ("route-groups", 7),
    "route groups interleaved": ("route-groups", 7),
    "route groups ignored": ("route-groups", 7),
    "shortcut takes the last channels": ("shortcut-unequal", 5),
    "shortcut adds as it is": ("shortcut-unequal", 5),
    "bilinear": ("upsample-mode", 16),
    "pixel_unshuffle": ("reorg-order", 18),
    "no convolution": ("missing-layer", 12),
    "no pool": ("missing-layer", 9),
    "no activation": ("missing-layer", 10),
    "extra convolution": ("extra-layer", 10),
    "extra pool": ("extra-layer", 12),
    "extra activation": ("extra-layer", 13),
    "activation after shortcut": ("extra-layer", 5),
    "no bias": ("bias", 20),
}


def plan(slip):
    """The arguments of each convolution, by layer."""
    layers = {
        0: {"channels": (3, 8), "size": 3},
        1: {"channels": (8, 8), "size": 1, "act": "mish"},
        3: {"channels": (8, 8), "size": 1, "act": "mish"},
        4: {"channels": (8, 6), "size": 5},
        8: {"channels": (7, 8), "size": 4, "stride": 2},
        10: {"channels": (8, 12), "size": 2, "padding": 0},
        12: {"channels": (12, 12), "size": 1},
        13: {"channels": (12, 6), "size": 1, "act": None, "norm": False},
        20: {"channels": (44, 6), "size": 3, "act": None, "norm": False},
    }
    usual = {"stride": 1, "act": 0.01 if slip == "slope everywhere" else 0.1, "norm": True, "eps": 1e-5}
    layers = {index: usual | {"padding": spec["size"] // 2} | spec for index, spec in layers.items()}
    index, change = {
        "pad as pixels, 1x1": (3, {"padding": 1}),
        "pad as pixels, 5x5": (4, {"padding": 1}),
        "even kernel": (8, {"padding": 1}),
        "route groups ignored": (8, {"channels": (14, 8)}),
        "slope": (10, {"act": 0.01}),
        "relu": (4, {"act": 0.0}),
        "swish": (1, {"act": "swish"}),
        "epsilon": (8, {"eps": 1e-3}),
        "small epsilon": (8, {"eps": 1e-6}),
        "no activation": (10, {"act": None}),
        "extra activation": (13, {"act": 0.1}),
        "no bias": (20, {"bias": False}),
    }.get(slip, (0, {}))
    layers[index] |= change
    if slip == "no convolution":
        del layers[12]
    if slip == "extra convolution":
        layers[9] = layers[10] | {"channels": (8, 8), "size": 3, "padding": 1}
    return layers


def convolution(spec, bias):
    return nn.Conv2d(*spec["channels"], spec["size"], spec["stride"], spec["padding"], bias=spec.get("bias", bias))


def reorg(x):
    n, c, h, w = x.shape
    x = x.reshape(n, c // 4, h, 2, w, 2).permute(0, 3, 5, 1, 2, 4)
    return x.reshape(n, c * 4, h // 2, w // 2)


class Port(nn.Module):
    """The wiring. A style supplies `block`, and may replace the other pieces."""

    def __init__(self, slip=None):
        super().__init__()
        self.slip, self.specs = slip, plan(slip)

    def join(self, *parts):
        return torch.cat(parts, 1)

    def add(self, x, source):
        return x + source

    def half(self, x, index):
        return x.chunk(2, 1)[index]

    def enlarge(self, x):
        return F.interpolate(x, scale_factor=2, mode="nearest")

    def branches(self, x):
        return self.block(1, x), self.block(4, self.block(3, x))

    def finish(self, coarse, fine):
        return coarse, fine

    def forward(self, x):
        slip = self.slip
        stem = self.block(0, x)
        short, x = self.branches(stem)
        source = {"shortcut takes the last channels": slice(2, 8), "shortcut adds as it is": slice(8)}
        x = self.add(x, stem[:, source.get(slip, slice(6))])
        if slip == "activation after shortcut":
            x = F.relu(x)
        x = self.join(x, short) if slip == "route order" else self.join(short, x)
        if slip != "route groups ignored":
            x = x[:, 1::2] if slip == "route groups interleaved" else self.half(x, 0 if slip == "route group" else 1)
        x = self.block(8, x)
        if slip != "no pool":
            sides = {"pool pads the near side": (1, 0, 1, 0), "pool is not padded": (0,) * 4}.get(slip, (0, 1, 0, 1))
            x = F.max_pool2d(F.pad(x, sides, mode="constant" if slip == "pool pads with zeros" else "replicate"), 2, 1)
        if slip == "extra convolution":
            x = self.block(9, x)
        pooled = F.max_pool2d(self.block(10, x), 2, ceil_mode=True)
        x = F.max_pool2d(pooled, 3, 1, 1) if slip == "extra pool" else pooled
        if slip != "no convolution":
            x = self.block(12, x)
        early = pooled if slip == "route source" else x
        large = F.interpolate(early, scale_factor=2, mode="bilinear") if slip == "bilinear" else self.enlarge(early)
        folded = F.pixel_unshuffle(stem, 2) if slip == "pixel_unshuffle" else reorg(stem)
        both = self.join(large, folded) if slip == "last route order" else self.join(folded, large)
        fine = self.block(20, both)
        return self.finish(self.block(13, x), fine)


class Sequential(Port):
    """A module for everything, with activations in place."""

    def __init__(self, slip=None):
        super().__init__(slip)
        self.blocks = nn.ModuleDict({f"b{index}": self.make(spec) for index, spec in self.specs.items()})
        self.up = nn.Upsample(scale_factor=2)

    def make(self, spec):
        parts = [convolution(spec, not spec["norm"])]
        if spec["norm"]:
            parts.append(nn.BatchNorm2d(spec["channels"][1], spec["eps"]))
        if spec["act"] is not None:
            named = {"mish": nn.Mish(inplace=True), "swish": nn.SiLU(inplace=True), 0.0: nn.ReLU(inplace=True)}
            parts.append(named.get(spec["act"]) or nn.LeakyReLU(spec["act"], inplace=True))
        return nn.Sequential(*parts)

    def block(self, index, x):
        return self.blocks[f"b{index}"](x)

    def enlarge(self, x):
        return self.up(x)

    def add(self, x, source):
        x += source
        return x


def activate(x, act):
    if act in ("mish", "swish"):
        return x * (torch.tanh(F.softplus(x)) if act == "mish" else torch.sigmoid(x))
    return x if act is None else torch.where(x > 0, x, x * act)


class Functional(Port):
    """Defined backwards, with spare biases, the long branch first, and boxes decoded in place."""

    def __init__(self, slip=None):
        super().__init__(slip)
        for index, spec in reversed(self.specs.items()):
            if spec["norm"]:
                setattr(self, f"bn{index}", nn.BatchNorm2d(spec["channels"][1], spec["eps"]))
        for index, spec in reversed(self.specs.items()):
            setattr(self, f"conv{index}", convolution(spec, True))

    def block(self, index, x):
        spec, layer = self.specs[index], getattr(self, f"conv{index}")
        x = F.conv2d(F.pad(x, [spec["padding"]] * 4), layer.weight, layer.bias, spec["stride"])
        return activate(getattr(self, f"bn{index}")(x) if spec["norm"] else x, spec["act"])

    def branches(self, x):
        long = self.block(4, self.block(3, x))
        return self.block(1, x), long

    def half(self, x, index):
        return x[:, 7 * index : 7 * index + 7]

    def enlarge(self, x):
        n, c, h, w = x.shape
        return x.view(n, c, h, 1, w, 1).expand(n, c, h, 2, w, 2).reshape(n, c, 2 * h, 2 * w)

    def finish(self, *heads):
        boxes = []
        for head in heads:
            cells = head.permute(0, 2, 3, 1)
            self.grid = torch.arange(cells.shape[2])
            cells[..., 0] = cells[..., 0].sigmoid() + self.grid
            cells[..., 4:].sigmoid_()
            boxes.append(cells.flatten(1, 2))
        return {"boxes": torch.cat(boxes, 1)}


class WrittenNorm(nn.Module):
    """Batch norm as arithmetic, with names that give nothing away."""

    def __init__(self, channels, eps):
        super().__init__()
        self.eps = eps
        for name in "dcba":
            self.register_buffer(name, torch.ones(channels))

    def forward(self, x):
        factor = self.a * (self.d + self.eps).rsqrt()
        return x * factor.view(1, -1, 1, 1) + (self.b - self.c * factor).view(1, -1, 1, 1)


class ByHand(Port):
    """Bare parameters in TensorFlow's order, and a batch norm of its own."""

    def __init__(self, slip=None):
        super().__init__(slip)
        self.arrays, self.norms = nn.ParameterDict(), nn.ModuleDict()
        for index, spec in self.specs.items():
            inputs, filters = spec["channels"]
            self.arrays[f"w{index}"] = torch.randn(spec["size"], spec["size"], inputs, filters)
            if spec["norm"]:
                self.norms[str(index)] = WrittenNorm(filters, spec["eps"])
            elif spec.get("bias", True):
                self.arrays[f"b{index}"] = torch.randn(filters)

    def block(self, index, x):
        spec = self.specs[index]
        x = F.conv2d(x, self.arrays[f"w{index}"].permute(3, 2, 0, 1), None, spec["stride"], spec["padding"])
        if spec["norm"]:
            x = self.norms[str(index)](x)
        elif f"b{index}" in self.arrays:
            x = x + self.arrays[f"b{index}"][:, None, None]
        return activate(x, spec["act"])

    def enlarge(self, x):
        return x.repeat_interleave(2, 2).repeat_interleave(2, 3)


class Fused(Port):
    """For inference: each batch norm is folded into its convolution."""

    def __init__(self, slip=None):
        super().__init__(slip)
        self.convs = nn.ModuleDict({str(index): convolution(spec, True) for index, spec in self.specs.items()})

    def block(self, index, x):
        return activate(self.convs[str(index)](x), self.specs[index]["act"])

    def half(self, x, index):
        return torch.split(x, 7, dim=1)[index]


STYLES = Sequential, Functional, ByHand, Fused
