"""Shapes, checks and conversions as Python objects, and what mistakes raise."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import conv, random_weights, write_cfg
from torch import nn

import darkconv

LAYERS = conv(16, "pad=1 batch_normalize=1", size=1) + "[maxpool] size=2 stride=1 [route] layers=0,1"


@pytest.fixture
def cfg(tmp_path):
    return write_cfg(tmp_path, LAYERS, (16, 256, 256))


def test_shapes_and_pytorchs_arguments(cfg):
    first, pool, route = darkconv.shapes(cfg)
    assert (first.line, first.output, first.torch.naive_output) == (6, (16, 256, 256), (16, 258, 258))
    assert (route.sources, route.output) == ((0, 1), darkconv.Shape(c=32, h=256, w=256))
    built = nn.Sequential(*(getattr(nn, step.module)(**step.args) for step in first.torch.steps + pool.torch.steps))
    assert built(torch.rand(1, 16, 5, 7)).shape == (1, 16, 5, 7)
    assert darkconv.shapes(cfg, width=64, height=32)[-1].output == (32, 32, 64)


def test_a_notebook_gets_a_table_and_a_picture(cfg):
    network = darkconv.shapes(cfg, width=64, height=32)
    cfg.unlink()
    html = network._repr_html_()
    assert html.count("<tr>") == 4 and "32x32x64" in html and "32x32x64" in str(network)
    assert ("<svg" if shutil.which("dot") else "graphviz") in html


def test_mistakes_carry_their_diagnostics(tmp_path):
    cfg = write_cfg(tmp_path, conv(4, activation="<b>leeky"))
    report = darkconv.check(cfg)
    assert not report.ok and [each.line for each in report] == [9] and "<b>" not in report._repr_html_()
    for call in darkconv.shapes, darkconv.to_torch, darkconv.Loss, lambda path: darkconv.Engine(path, path):
        with pytest.raises(darkconv.Error, match="net.cfg:9:") as raised:
            call(cfg)
        assert pickle.loads(pickle.dumps(raised.value)).diagnostics == report.diagnostics


def test_files_that_are_missing_or_do_not_fit(cfg, tmp_path):
    weights = random_weights(cfg)
    assert darkconv.check(cfg, weights).ok
    weights.write_bytes(weights.read_bytes()[:-4])
    assert not darkconv.check(cfg, weights).ok
    for call in darkconv.to_torch, darkconv.Engine:
        for files in (cfg, weights), (cfg, tmp_path / "absent"), (tmp_path / "-absent", weights):
            with pytest.raises(darkconv.Error) as raised:
                call(*files)
            assert raised.value.diagnostics
        with pytest.raises(ValueError, match="null"):
            call(f"{cfg}\0", weights)


def test_a_warning_is_pythons(tmp_path):
    with pytest.warns(darkconv.CfgWarning, match="stopbackward"):
        darkconv.to_torch(write_cfg(tmp_path, conv(4, "stopbackward=1")))


def test_to_a_module_and_back(cfg, tmp_path):
    weights = random_weights(cfg)
    original = weights.read_bytes()
    weights.write_bytes(original := original[:12] + (640).to_bytes(8, "little") + original[20:])
    model = pickle.loads(pickle.dumps(darkconv.to_torch(cfg, weights)))
    darkconv.save_weights(nn.DataParallel(model), cfg, tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == original


def test_export_keeps_what_is_there(cfg, tmp_path):
    darkconv.export(cfg, random_weights(cfg), out=tmp_path)
    with pytest.raises(darkconv.Error, match="model.safetensors"):
        darkconv.export(cfg, out=tmp_path)
    darkconv.export(cfg, out=tmp_path, force=True)


def test_pytorch_is_optional(cfg):
    script = f"""
import sys
sys.modules["torch"] = None
import darkconv
darkconv.Engine, darkconv.export, darkconv.shapes({str(cfg)!r})
darkconv.compare
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "darkconv.compare needs torch" in done.stderr


def test_the_command_is_the_native_one():
    environment = os.environ | {"DARKCONV_PYTHON": ""}
    printed = subprocess.check_output([sys.executable, "-m", "darkconv", "--version"], env=environment, text=True)
    assert darkconv.__version__ in printed
