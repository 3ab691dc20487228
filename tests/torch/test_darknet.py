"""Exported models against the recorded results of stock Darknet, on random weights."""

import numpy as np
import pytest
import torch
from cases import HEADS, LAYERS, PJREDDIE_LAYERS, RECORDED, last_output, prepare
from helpers import error

TOLERANCE = 1e-5
stock = np.load(RECORDED)


@pytest.mark.parametrize("name", LAYERS | PJREDDIE_LAYERS)
def test_layer(tmp_path, name):
    _, _, model, x = prepare(tmp_path, (LAYERS | PJREDDIE_LAYERS)[name])
    assert error(last_output(model, x), stock[f"{name}: output"]) < TOLERANCE


@pytest.mark.parametrize("name", HEADS)
def test_boxes(tmp_path, name):
    _, _, model, x = prepare(tmp_path, HEADS[name])
    # The second image of a batch, to show that images stay apart.
    found = model.decode(model(torch.cat([-x, x])), x.shape[2:])
    torch.testing.assert_close(found.boxes[1], torch.from_numpy(stock[f"{name}: boxes"]), rtol=1e-4, atol=1e-5)
    assert error(found.scores[1], stock[f"{name}: scores"]) < TOLERANCE
    if "region" not in name:  # there Darknet reports 1 for every box
        assert error(found.objectness[1], stock[f"{name}: objectness"]) < TOLERANCE
