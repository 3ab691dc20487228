"""What the PyTorch tests share."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DARKCONV_BUILD", SOURCE / "build"))
ELEMENTWISE = [
    *("linear", "leaky", "revleaky", "relu", "relu6", "mish", "hard_mish", "swish"),
    *("logistic", "loggy", "tanh", "gelu", "elu", "selu", "relie", "ramp", "plse"),
    *("stair", "hardtan", "lhtan"),
]


def required_folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


def darkconv(*args, status=0, **options):
    command = [BUILD / "darkconv", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
    return done


def report(*args):
    return json.loads(darkconv(*args, "--format", "json").stdout)


def write_cfg(folder, layers, shape=(4, 10, 12)):
    """Writes a cfg from one line of text, with a space wherever a line would end."""
    net = "[net] batch=1 channels={} height={} width={} ".format(*shape)
    path = folder / "net.cfg"
    path.write_text("\n".join((net + layers).split()) + "\n")
    return path


def conv(filters, options="", size=3, activation="leaky"):
    return f"[convolutional] filters={filters} size={size} activation={activation} {options} "


def import_model(folder):
    name = f"exported{len(sys.modules)}"  # torch.compile remembers modules by name
    spec = importlib.util.spec_from_file_location(name, folder / "model.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def export(folder, cfg, *args):
    darkconv("export", cfg, *args, "--out", folder)
    return import_model(folder)


def random_weights(cfg, seed=0):
    """A weights file in which no array keeps its bland initial values."""
    scratch, weights = cfg.parent / "fresh", cfg.with_suffix(".weights")
    darkconv("export", cfg, "--out", scratch, "--force")
    tensors = load_file(scratch / "model.safetensors")
    random = np.random.RandomState(seed)  # the one generator whose values NumPy promises to keep
    for name, tensor in sorted(tensors.items()):
        noise = random.standard_normal(tensor.shape).astype(np.float32)
        if name.endswith("running_var"):
            tensors[name] = abs(noise) + 0.2
        elif name.endswith("add.weight"):  # mostly above 0, or weights_normalization=relu may leave nothing
            tensors[name] = noise + 0.7
        else:
            tensors[name] = noise * min(0.7, 1.5 / tensor[0].size ** 0.5)
    save_file(tensors, scratch / "random.safetensors")
    darkconv("import", cfg, scratch / "random.safetensors", "--out", weights)
    return weights


def layer_outputs(model, x):
    """What each layer that runs gives, by its index."""
    outputs = {}
    for name, layer in model.named_children():
        index = int(name.removeprefix("layer"))
        layer.register_forward_hook(lambda _, __, y, i=index: outputs.update({i: y}))
    model(x)
    return outputs


def error(actual, expected):
    """Relative L2 distance."""
    actual, expected = (torch.as_tensor(t).detach().double() for t in (actual, expected))
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())
