"""The DistributedDataParallel example, on two processes over loopback."""

import os
import socket
import subprocess
import sys

from helpers import SOURCE, report
from scenes import detector, lay_out

# Runs a script, and fails if it leaves gloo's threads running: now and then they would abort the exit.
WATCHER = """
import runpy, sys
from pathlib import Path

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
threads = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
assert not any("gloo" in name for name in threads), threads
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_two_processes_train_a_detector(tmp_path):
    data, cfg = lay_out(tmp_path, 64), detector(tmp_path)
    (tmp_path / "watcher.py").write_text(WATCHER)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={free_port()}", "watcher.py"),
        *(SOURCE / "examples" / "train_ddp.py", data, cfg, "--out=trained.weights"),
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert report("score", data, cfg, tmp_path / "trained.weights")["map"] > 0.9
