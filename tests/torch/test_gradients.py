"""Seeded random networks: PyTorch's autograd on the export against libdarkconv's layer."""

import ctypes as c
import random

import pytest
import torch
from helpers import BUILD, ELEMENTWISE, conv, error, export, random_weights, write_cfg

TOLERANCE = 1e-4
ACCUMULATE = 1
library = c.CDLL(BUILD / "libdarkconv.so")


class Block(c.Structure):
    _fields_ = (
        ("activation", c.c_int),
        (
            "arrays",
            c.c_void_p * 5,
        ),  # weights, biases, scales, rolling mean and variance
        ("rolling_rate", c.c_float),
        ("epsilon", c.c_float),
    )


def address(tensor):
    return c.c_void_p(None if tensor is None else tensor.data_ptr())


def addresses(*tensors):
    return (c.c_void_p * len(tensors))(*map(address, tensors))


class OurLayer:
    """One convolutional layer on libdarkconv, with its geometry read as Darknet does."""

    def __init__(self, spec, state, prefix):
        self.spec = spec
        names = ["conv.weight", "norm.bias" if spec["norm"] else "conv.bias"]
        names += ["norm.weight", "norm.running_mean", "norm.running_var"]
        self.names = [prefix + name for name in names]
        self.arrays = [state.get(name) for name in self.names]
        self.gradients = [a if a is None else torch.zeros_like(a) for a in self.arrays[:3]]
        activation = c.c_int()
        name = spec["activation"].encode()
        assert library.dc_activation_from_name(name, c.byref(activation)) == 0
        self.block = c.byref(Block(activation, addresses(*self.arrays), 0.1, 0))

    def forward(self, x):
        s, self.x, self.plan = self.spec, x, c.c_void_p()
        padding = s["size"] // 2 * s["dilation"] if s["pad"] else 0
        shape = (c.c_int * 13)(
            *(*x.shape, s["filters"], s["groups"], s["size"], s["size"]),
            *(s["stride_y"], s["stride_x"], padding, padding, s["dilation"]),
        )
        assert library.dc_plan_create(shape, None, c.byref(self.plan)) == 0
        extent = library.dc_conv_out_height(shape), library.dc_conv_out_width(shape)
        y = torch.empty(len(x), s["filters"], *extent)
        self.saved = torch.empty_like(y), *torch.empty(2, s["filters"])
        arguments = address(x), addresses(*self.saved), address(y)
        assert library.dc_block_forward(self.plan, self.block, *arguments) == 0
        return y

    def backward(self, dy, dx):
        arguments = address(self.x), addresses(*self.saved), address(dy)
        results = addresses(*self.gradients), address(dx), ACCUMULATE
        assert library.dc_block_backward(self.plan, self.block, *arguments, *results) == 0
        library.dc_plan_destroy(self.plan)


def random_spec(rng, channels, activation, keep_shape):
    size = rng.choice([1, 3, 3, 5] if keep_shape else [1, 2, 3, 3, 4, 5])
    pad = keep_shape or rng.random() < 0.7
    groups = rng.choice([g for g in (1, 1, 2, 3, channels) if channels % g == 0])
    return {
        "filters": channels if keep_shape else groups * rng.randint(1, 5),
        "size": size,
        "pad": pad,
        "groups": groups,
        "dilation": rng.choice([1, 1, 2]) if pad and size in (3, 5) else 1,
        "stride_x": 1 if keep_shape else rng.randint(1, 2),
        "stride_y": 1 if keep_shape else rng.randint(1, 2),
        "norm": rng.random() < 0.6,
        "activation": activation,
    }


def section(spec):
    keys = ("pad", "groups", "dilation", "stride_x", "stride_y")
    options = " ".join(f"{key}={spec[key]:d}" for key in keys)
    options += f" batch_normalize={spec['norm']:d}"
    return conv(spec["filters"], options, spec["size"], spec["activation"])


@pytest.mark.parametrize("seed", range(2 * len(ELEMENTWISE)))
def test_outputs_and_gradients_agree(tmp_path, seed):
    """Layer 0, a residual layer 1, its shortcut, and layer 3."""
    rng = random.Random(seed)
    shape = rng.randint(2, 6), rng.randint(16, 24), rng.randint(16, 24)
    first = random_spec(rng, shape[0], ELEMENTWISE[seed % len(ELEMENTWISE)], False)
    residual = random_spec(rng, first["filters"], rng.choice(ELEMENTWISE), True)
    last = random_spec(rng, first["filters"], rng.choice(ELEMENTWISE), False)
    text = section(first) + section(residual) + "[shortcut] from=0 " + section(last)
    cfg = write_cfg(tmp_path, text, shape)
    model = export(tmp_path, cfg, random_weights(cfg, seed)).load().train()
    state = {name: value.clone() for name, value in model.state_dict().items()}
    x = torch.randn(rng.randint(1, 3), *shape)

    specs = {0: first, 1: residual, 3: last}
    layers = [OurLayer(spec, state, f"layer{i}.") for i, spec in specs.items()]
    skip = layers[0].forward(x)
    y = layers[2].forward(layers[1].forward(skip) + skip)
    dy, dskip, dx = torch.randn_like(y), torch.zeros_like(skip), torch.zeros_like(x)
    layers[2].backward(dy.clone(), dskip)
    layers[1].backward(dskip.clone(), dskip)
    layers[0].backward(dskip, dx)

    x64 = x.double().requires_grad_()
    (expected,) = model.double()(x64)
    expected.backward(dy.double())
    assert error(y, expected) < TOLERANCE
    assert error(dx, x64.grad) < TOLERANCE
    ours = {n: g for L in layers for n, g in zip(L.names[:3], L.gradients, strict=True)}
    # Batch norm cancels some gradients exactly, which leaves only rounding to compare.
    floor = 1e-6 * max(p.grad.norm() for p in model.parameters())
    for name, parameter in model.named_parameters():
        distance = (ours[name] - parameter.grad).norm()
        assert distance < TOLERANCE * parameter.grad.norm() + floor, name
    for name, statistic in model.named_buffers():
        if "running" in name:
            assert error(state[name], statistic) < TOLERANCE, name
