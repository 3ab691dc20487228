"""Published networks and their trained weights."""

import numpy as np
import pytest
import torch
from helpers import darkconv, error, export, layer_outputs, report, required_folder

RECURRENT = {"rnn", "gru", "lstm", "crnn", "conv_lstm", "history"}


@pytest.fixture
def corpus():
    return required_folder("DARKCONV_CORPUS")


def test_trained_models_give_golden_outputs_and_round_trip(corpus, tmp_path):
    models = sorted((corpus / "models").iterdir())
    assert models
    for folder in models:
        cfg, weights = (folder / (folder.name + end) for end in (".cfg", ".weights"))
        out = tmp_path / folder.name
        exported = export(out, cfg, weights)
        x = torch.arange(np.prod(exported.INPUT_SHAPE)) * 7919 % 1000 / 1000
        outputs = exported.load()(x.view(1, *exported.INPUT_SHAPE))
        goldens = sorted(folder.glob("*.npy"), key=lambda p: int(p.suffixes[-2][6:]))
        for output, golden in zip(outputs, goldens, strict=True):
            assert error(output[0], np.load(golden)) < 1e-4, golden
        darkconv("import", cfg, out / "model.safetensors", "--out", out / "back")
        assert (out / "back").read_bytes() == weights.read_bytes(), weights


def test_feed_forward_cfgs_export_with_our_shapes(corpus, tmp_path):
    checked = 0
    for cfg in sorted(corpus.glob("cfg/*/*.cfg")):
        layers = report("shapes", cfg, "--as-darknet")["layers"]
        out = tmp_path / cfg.parent.name / cfg.stem
        if any(layer["section"] in RECURRENT for layer in layers):
            refusal = darkconv("export", cfg, "--out", out, status=1)
            assert "recurrent" in refusal.stderr
            continue
        exported = export(out, cfg, "--code-only")
        with torch.device("meta"), torch.no_grad():
            x = torch.empty(1, *exported.INPUT_SHAPE)
            outputs = layer_outputs(exported.Model().eval(), x)
        for layer in layers:
            if layer["index"] in outputs:
                shape = tuple(layer["output"][axis] for axis in "chw")
                assert outputs[layer["index"]].shape[1:] == shape, (cfg, layer)
            else:
                assert layer["section"] in ENDS, (cfg, layer)
        checked += 1
    assert checked


# Heads and losses, which the forward pass stops short of.
ENDS = {
    "yolo",
    "Gaussian_yolo",
    "region",
    "detection",
    "softmax",
    "cost",
    "contrastive",
}
