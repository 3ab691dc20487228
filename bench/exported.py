"""Opens what `darkconv export` wrote."""

import importlib
import sys
from pathlib import Path

import torch


def load_model(folder: Path) -> torch.nn.Module:
    sys.path.insert(0, str(folder))
    model: torch.nn.Module = importlib.import_module("model").load()
    return model
