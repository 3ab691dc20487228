"""The package on published networks and their trained weights."""

import numpy as np
import pytest
from helpers import error, required_folder

import darkconv

pytestmark = pytest.mark.filterwarnings("ignore::darkconv.errors.CfgWarning")


@pytest.fixture
def models():
    folders = sorted((required_folder("DARKCONV_CORPUS") / "models").iterdir())
    assert folders
    return [(folder / f"{folder.name}.cfg", folder / f"{folder.name}.weights") for folder in folders]


def test_compare_finds_nothing_in_our_exports(models):
    for cfg, weights in models:
        assert darkconv.compare(darkconv.to_torch(cfg), cfg, weights, width=96, height=64) == [], cfg


def test_the_engine_gives_the_golden_outputs(models):
    for cfg, weights in models:
        engine = darkconv.Engine(cfg, weights)
        x = np.arange(np.prod(engine.input)) * 7919 % 1000 / 1000
        goldens = sorted(cfg.parent.glob("*.npy"), key=lambda path: int(path.suffixes[-2][6:]))
        for output, golden in zip(engine.forward(x.reshape(1, *engine.input)), goldens, strict=True):
            assert error(output[0], np.load(golden)) < 1e-4, golden
