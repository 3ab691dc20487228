"""The generated code, as a PyTorch user meets it."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from cases import HEADS, LAYERS, NORM, YOLO
from helpers import (
    SOURCE,
    conv,
    darkconv,
    error,
    export,
    layer_outputs,
    random_weights,
    report,
    write_cfg,
)

DETECTOR = (
    f"{conv(8, NORM, activation='mish')} [maxpool] size=2 stride=2 {conv(8, NORM)} "
    f"{conv(8, NORM + ' share_index=2')} [shortcut] from=-2 weights_type=per_channel "
    "weights_normalization=relu [maxpool] size=2 stride=1 "
    f"{conv(16, 'pad=1 stride=2 antialiasing=1')} [yolo] {YOLO} "
    "[route] layers=4 groups=2 group_id=1 [upsample] [route] layers=-1,0 "
    f"{conv(16, size=1)} [yolo] {YOLO}"
)


@pytest.fixture
def model(tmp_path):
    cfg = write_cfg(tmp_path, DETECTOR)
    return export(tmp_path, cfg, random_weights(cfg)).load()


def assert_same(actual, expected):
    assert max(error(a, e) for a, e in zip(actual, expected, strict=True)) < 1e-5


def test_a_fresh_model_learns(tmp_path):
    model = export(tmp_path, write_cfg(tmp_path, DETECTOR)).load()
    assert not model.training
    optimizer = torch.optim.Adam(model.train().parameters(), 0.03)
    torch.manual_seed(0)
    x, losses = torch.rand(4, 4, 10, 12), []
    for _ in range(30):
        optimizer.zero_grad()
        loss = sum((y - 1).square().mean() for y in model(x))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_any_valid_size(model, tmp_path):
    cfg = write_cfg(tmp_path, DETECTOR, (4, 34, 6))
    outputs = layer_outputs(model, torch.rand(3, 4, 34, 6))
    layers = report("shapes", cfg)["layers"]
    for index, y in outputs.items():
        assert y.shape == (3, *(layers[index]["output"][axis] for axis in "chw"))


def test_torch_export_with_dynamic_sizes(model):
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        model,
        (torch.rand(2, 4, 20, 24),),
        dynamic_shapes=({0: free, 2: free, 3: free},),
    )
    x = torch.rand(3, 4, 32, 16)
    assert_same(program.module()(x), model(x))


def test_torch_compile_makes_one_graph(model):
    """Set DARKCONV_INDUCTOR=1 to generate native code too, which is slow."""
    backend = "inductor" if os.environ.get("DARKCONV_INDUCTOR") else "aot_eager"

    def detect(x):
        return model.decode(model(x), x.shape[2:])

    x = torch.rand(2, 4, 10, 12, requires_grad=True)
    compiled = torch.compile(detect, fullgraph=True, backend=backend)
    results = compiled(x), detect(x)
    assert_same(*results)
    assert_same(*(torch.autograd.grad(found.scores.sum(), x) for found in results))


def test_every_kind_of_layer_passes_lint(tmp_path):
    for i, layers in enumerate([DETECTOR, *LAYERS.values(), *HEADS.values()]):
        darkconv("export", write_cfg(tmp_path, layers), "--code-only", "-o", tmp_path)
        (tmp_path / "model.py").rename(tmp_path / f"model{i}.py")
    for tool in (
        ["ruff", "check", "--isolated"],
        ["ruff", "check", "--config", SOURCE / "pyproject.toml"],
        ["ruff", "format", "--diff"],
        ["mypy", "--strict", "--cache-dir", Path(sys.prefix) / "mypy-cache"],
    ):
        subprocess.run([sys.executable, "-m", *tool, "."], cwd=tmp_path, check=True)


def test_the_json_builds_the_same_modules(tmp_path):
    cfg = write_cfg(tmp_path, DETECTOR)
    exported = export(tmp_path, cfg)
    model = exported.Model()
    for layer in report("torch", cfg)["layers"]:
        ours = model.get_submodule(f"layer{layer['index']}")
        for step in layer["torch"]["steps"]:
            args = {name: -math.inf if value == "-inf" else value for name, value in step["args"].items()}
            kind = getattr(exported if step["custom"] else torch.nn, step["module"])
            twin = getattr(ours, step["name"], ours)
            assert type(twin) is kind
            built = kind(**args).eval()
            built.load_state_dict(twin.state_dict())
            if step["name"] in ("pad", "pool", "upsample"):
                x = torch.randn(1, 2, 7, 6)
                assert torch.equal(built(x), twin(x))
        comment = f"# line {layer['line']}: [{layer['section']}]"
        assert comment in (tmp_path / "model.py").read_text()


def test_pad_is_a_flag(tmp_path):
    cfg = write_cfg(tmp_path, conv(16, "pad=1", size=1), (16, 256, 256))
    (layer,) = report("torch", cfg)["layers"]
    assert layer["output"] == {"c": 16, "h": 256, "w": 256}
    assert layer["torch"]["module"] == "Conv2d"
    assert layer["torch"]["args"]["padding"] == [0, 0]
    assert layer["torch"]["naive_output"] == {"c": 16, "h": 258, "w": 258}
    assert re.search("padding=0.*16x258x258", darkconv("torch", cfg).stdout, re.DOTALL)
