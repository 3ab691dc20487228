"""`compare`, and moving weights by the same matching, on ports in several styles."""

import copy
import json
import os
import pickle
import sys
import threading

import ports
import pytest
import torch
from cases import HEADS, LAYERS, PJREDDIE_LAYERS
from helpers import conv, error, random_weights, write_cfg
from helpers import darkconv as command
from ports import LAYERS as DETECTOR
from ports import NORM, SHAPE, SLIPS, STYLES, Functional, Fused, Sequential
from torch import nn
from torch.nn import functional as F

import darkconv

pytestmark = pytest.mark.filterwarnings("ignore::darkconv.errors.CfgWarning")
PORTS = ports.__file__


@pytest.fixture(scope="module")
def cfg(tmp_path_factory):
    return write_cfg(tmp_path_factory.mktemp("detector"), " ".join(DETECTOR), SHAPE)


@pytest.fixture(scope="module")
def weights(cfg):
    return random_weights(cfg)


class Wired(nn.Module):
    """A module from its parts and a function of them."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def blamed(module, cfg):
    return [(each.cause, each.layer) for each in darkconv.compare(module, cfg)]


@pytest.mark.parametrize("style", STYLES)
def test_a_right_port_agrees(cfg, weights, style):
    assert darkconv.compare(style(), cfg) == []
    assert darkconv.compare(style(), cfg, weights) == []


@pytest.mark.parametrize(
    ("style", "slip"),
    [(style, slip) for style in STYLES for slip in SLIPS if not (style is Fused and "epsilon" in slip)],
)
def test_a_slip_is_named_by_its_line(cfg, style, slip):
    cause, layer = SLIPS[slip]
    first, *others = darkconv.compare(style(slip), cfg)
    assert (first.cause, first.line) == (cause, darkconv.shapes(cfg)[layer].line), first
    assert [each.layer for each in others] == ([4, 8, 10, 12] if slip == "slope everywhere" else [])


def test_a_difference_names_the_module_the_shapes_and_the_fix(tmp_path):
    cfg = write_cfg(tmp_path, conv(4, "pad=1", size=1, activation="linear"), (2, 256, 256))
    (found,) = darkconv.compare(Wired(lambda m, x: m.first(x), first=nn.Conv2d(2, 4, 1, padding=1)), cfg)
    assert (found.line, found.module) == (6, "first") and found.source.startswith(__file__)
    assert all(word in found.message for word in ("4x258x258", "4x256x256", "flag", "padding=0"))


@pytest.mark.parametrize(
    ("slip", "module"), [("slope", "blocks.b10.2"), ("epsilon", "blocks.b8.1"), ("route order", "")]
)
def test_the_submodule_is_named(cfg, slip, module):
    assert darkconv.compare(Sequential(slip), cfg)[0].module == module


def test_several_slips_come_in_order(cfg):
    port = Sequential("bilinear")
    port.blocks.b4[0].padding = 1, 1
    port.blocks.b10[1].eps = 1e-3
    assert blamed(port, cfg)[:2] == [("pad-flag", 4), ("norm-epsilon", 10)]
    port.blocks.b4[0].padding = 2, 2
    assert blamed(port, cfg) == [("norm-epsilon", 10), ("upsample-mode", 16)]


CASES = LAYERS | HEADS | PJREDDIE_LAYERS


@pytest.mark.parametrize("name", CASES)
def test_an_export_of_each_kind_of_layer_agrees(tmp_path, name):
    cfg = write_cfg(tmp_path, CASES[name])
    assert darkconv.compare(darkconv.to_torch(cfg), cfg) == []


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_twins_may_run_in_any_order(tmp_path, order):
    twin = conv(4, "pad=1", activation="linear") + "[route] layers=0 "
    cfg = write_cfg(tmp_path, f"[maxpool] size=1 stride=1 {twin * 3} [route] layers=1,3,5")

    def forward(m, x):
        results = {name: m.get_submodule(name)(x) for name in order}
        return torch.cat([results[name] for name in "abc"], 1)

    assert blamed(Wired(forward, **{name: nn.Conv2d(4, 4, 3, padding=1) for name in "abc"}), cfg) == []


@pytest.mark.parametrize(
    ("forward", "cause", "layer"),
    [
        (lambda m, x: m.last(torch.cat([m.c(m.b(x)), x], 1)), "missing-layer", 1),
        (lambda m, x: m.last(torch.cat([m.c(x), m.a(x)], 1)), "missing-layer", 3),
        (lambda m, x: m.last(torch.cat([m.c(m.b(x)), [m.a(x), x][1]], 1)), "sources", 5),
    ],
)
def test_layers_of_one_shape_are_told_apart_by_what_follows(tmp_path, forward, cause, layer):
    plain = conv(4, size=1, activation="linear")
    tail = f"{conv(6, 'pad=1', activation='linear')} [route] layers=-1,1 {conv(2, size=1, activation='linear')}"
    cfg = write_cfg(tmp_path, f"[maxpool] size=1 stride=1 {plain} [route] layers=0 {plain} {tail}")
    parts = {
        "a": nn.Conv2d(4, 4, 1),
        "b": nn.Conv2d(4, 4, 1),
        "c": nn.Conv2d(4, 6, 3, 1, 1),
        "last": nn.Conv2d(10, 2, 1),
    }
    assert blamed(Wired(forward, **parts), cfg) == [(cause, layer)]


def test_other_ways_to_the_same_values(tmp_path):
    """Pools in a chain, a route written into a buffer, a pool before its activation, and a flat classifier."""
    spp = "[maxpool] size=3 stride=1 [route] layers=1 [maxpool] size=5 stride=1 [route] layers=-1,2 [route] layers=-1,1"
    tail = "[avgpool] [connected] output=5 activation=linear [softmax]"
    cfg = write_cfg(tmp_path, f"{conv(4, NORM)} [maxpool] size=2 stride=2 {spp} {tail}")

    def forward(m, x):
        x = F.leaky_relu(F.max_pool2d(m.norm(m.conv(x)), 2), 0.1)
        joined = x.new_empty(len(x), 12, 5, 6)
        joined[:, 8:] = x
        joined[:, 4:8] = F.max_pool2d(x, 3, 1, 1)
        joined[:, :4] = F.max_pool2d(joined[:, 4:8], 3, 1, 1)
        return F.log_softmax(m.linear(F.dropout(joined.mean((2, 3)), 0.5, m.training)), 1)

    port = Wired(forward, conv=nn.Conv2d(4, 4, 3, 1, 1), norm=nn.BatchNorm2d(4), linear=nn.Linear(12, 5))
    assert blamed(port, cfg) == []


@pytest.mark.parametrize(
    ("forward", "cause", "layer"),
    [
        (lambda m, x: m.last(m.act(m.norm(m.conv(x / 255)))), "extra-layer", 0),
        (lambda m, x: m.last(m.norm(m.act(m.conv(x)))), "norm-order", 0),
        (lambda m, x: m.last(m.act(m.conv(x))), "missing-layer", 0),
        (lambda m, x: m.last(F.dropout(m.act(m.norm(m.conv(x))))), "extra-layer", 1),
        (lambda m, x: m.act(m.norm(m.conv(x))), "missing-layer", 1),
        (lambda m, x: m.spare(m.last(m.act(m.norm(m.conv(x))))), "extra-layer", 1),
        (lambda m, x: m.last(m.act(m.norm(m.conv(x)))).sigmoid(), "extra-layer", 1),
        (lambda m, x: m.last(m.act(m.norm(m.conv(x))).view(7, -1)), "raised", 1),
        (lambda m, x: m.last(m.act(m.norm(m.wide(x)))), "weights-shape", 0),
    ],
)
def test_other_slips(tmp_path, forward, cause, layer):
    cfg = write_cfg(tmp_path, conv(4, NORM) + conv(4, size=1, activation="linear"))
    parts = {"conv": nn.Conv2d(4, 4, 3, 1, 1, bias=False), "last": nn.Conv2d(4, 4, 1), "act": nn.LeakyReLU(0.1)}
    port = Wired(forward, norm=nn.BatchNorm2d(4), spare=nn.BatchNorm2d(4), wide=nn.Conv2d(4, 4, 5, 1, 2), **parts)
    assert blamed(port, cfg) == [(cause, layer)]


@pytest.mark.parametrize("slip", [None, "shortcut adds as it is"])
def test_the_module_is_left_unchanged(cfg, weights, slip):
    port = Functional(slip).double()
    port.bn0.eval()
    before = copy.deepcopy(port)
    port.lock = threading.Lock()  # cannot be copied
    storage, random = port.conv0.weight.data_ptr(), torch.get_rng_state()
    with torch.inference_mode():
        assert bool(darkconv.compare(port, cfg, weights)) == bool(slip)
    torch.testing.assert_close(port.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [part.training for part in port.modules()] == [part.training for part in before.modules()]
    assert port.conv0.weight.data_ptr() == storage and not hasattr(port, "grid")
    assert torch.equal(torch.get_rng_state(), random)


def test_wrapped_modules(cfg):
    assert blamed(nn.DataParallel(Sequential("slope")), cfg) == [("leaky-slope", 10)]
    assert blamed(torch.compile(Sequential(), backend="eager"), cfg) == []
    assert blamed(Sequential().to(memory_format=torch.channels_last, dtype=torch.half), cfg) == []


def test_a_forward_with_other_arguments(cfg):
    class Flagged(Sequential):
        def forward(self, x, cuda):
            return super().forward(x)

    with pytest.raises(darkconv.Error, match="call="):
        darkconv.compare(Flagged(), cfg)
    assert darkconv.compare(Flagged(), cfg, call=lambda port, x: port(x, False)) == []


def heads(port, x):
    port.finish = lambda *outputs: outputs
    return port.eval()(x)


@pytest.mark.parametrize("style", STYLES)
def test_weights_go_in_and_come_back(cfg, weights, tmp_path, style):
    port, x = style(), torch.rand(2, *SHAPE)
    darkconv.load_weights(port, cfg, weights)
    assert max(map(error, heads(port, x), darkconv.to_torch(cfg, weights)(x))) < 1e-5
    darkconv.save_weights(port, cfg, tmp_path / "back.weights")
    assert style is Fused or (tmp_path / "back.weights").read_bytes() == weights.read_bytes()


@pytest.mark.parametrize("style", [Functional, Fused])
def test_a_ports_own_parameters_are_saved(cfg, tmp_path, style):
    """These have biases that Darknet has no place for."""
    port, x = style(), torch.rand(2, *SHAPE)
    darkconv.save_weights(port, cfg, tmp_path / "own.weights", seen=640)
    model = darkconv.to_torch(cfg, tmp_path / "own.weights")
    assert max(map(error, heads(port, x), model(x))) < 1e-5 and model.metadata["darknet_seen"] == "640"


def test_weights_do_not_move_across_a_difference(cfg, weights, tmp_path):
    port = Sequential("epsilon")
    before = copy.deepcopy(port.state_dict())
    with pytest.raises(darkconv.MismatchError, match="epsilon") as raised:
        darkconv.load_weights(port, cfg, weights)
    assert pickle.loads(pickle.dumps(raised.value)).differences == darkconv.compare(port, cfg)
    torch.testing.assert_close(port.state_dict(), before, rtol=0, atol=0)
    with pytest.raises(darkconv.MismatchError):
        darkconv.save_weights(Sequential("no convolution"), cfg, tmp_path / "none", strict=False)
    assert not (tmp_path / "none").exists()
    assert [each.cause for each in darkconv.load_weights(port, cfg, weights, strict=False)] == ["norm-epsilon"]
    darkconv.save_weights(port, cfg, tmp_path / "back", strict=False)
    assert (tmp_path / "back").read_bytes() == weights.read_bytes()


def test_the_command(cfg, weights):
    assert "agrees" in command("compare", f"{PORTS}:Functional", cfg, weights, env=with_helpers()).stdout
    done = command("compare", f"{PORTS}:Fused('slope')", cfg, "--format=json", status=1, env=with_helpers())
    assert [each["cause"] for each in json.loads(done.stdout)["differences"]] == ["leaky-slope"]
    assert "DARKCONV_PYTHON" in command("compare", PORTS, cfg, status=2, env=with_helpers() | {"PYTHONPATH": ""}).stderr


def with_helpers():
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
