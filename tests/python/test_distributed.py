"""The DistributedDataParallel example, on two processes, scored by a real Darknet."""

import gzip
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SOURCE, darkconv

DATA = Path("/usr/share/datasets/fashion-mnist")
CFG = SOURCE / "cfg" / "fashion-classify.cfg"
IMAGES = 500

# Runs a script, and fails if it leaves gloo's threads running: now and then they would abort the exit.
WATCHER = """
import runpy, sys
from pathlib import Path

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
threads = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
assert not any("gloo" in name for name in threads), threads
"""


def find_darknet():
    root = os.environ.get("DARKNET_ROOT")
    return (root and shutil.which("darknet", path=root)) or shutil.which("darknet")


def lay_out_test_images(folder):
    """Darknet takes an image's class from the label that its path contains."""
    pixels = gzip.decompress((DATA / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((DATA / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    names = [f"{i}_class{labels[i]}.pgm" for i in range(IMAGES)]
    for i, name in enumerate(names):
        (folder / name).write_bytes(b"P5 28 28 255\n" + pixels[i * 784 : (i + 1) * 784])
    (folder / "valid").write_text("\n".join(names) + "\n")
    (folder / "labels").write_text("".join(f"class{i}\n" for i in range(10)))
    (folder / "set.data").write_text("classes=10\nvalid=valid\nlabels=labels\ntop=1\n")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def last_score(folder, *command):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    return float(re.findall(rb"top 1: ([\d.]+)", done.stdout)[-1])


def test_darknet_scores_the_trained_model_the_same(tmp_path):
    darknet = find_darknet()
    if not darknet or not DATA.exists():
        pytest.skip("needs a darknet command and Debian's dataset-fashion-mnist")
    darkconv("export", CFG, "--out", tmp_path / "net")
    (tmp_path / "watcher.py").write_text(WATCHER)
    ours = last_score(
        tmp_path,
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={free_port()}", "watcher.py"),
        *(SOURCE / "examples" / "train_ddp.py", "net", "--out=trained.safetensors"),
        *("--train-images=6400", f"--test-images={IMAGES}"),
    )
    darkconv("import", CFG, "trained.safetensors", "-o", "weights", cwd=tmp_path)
    lay_out_test_images(tmp_path)
    stock = last_score(tmp_path, darknet, "classifier", "valid", "set.data", CFG, "weights")
    print(f"top 1: PyTorch {ours}, Darknet {stock}")
    assert ours > 0.6
    assert abs(stock - ours) < 1.5 / IMAGES  # one image may lie on a boundary
