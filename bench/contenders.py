"""Runs each contender in a process of its own, so that none's idle threads slow the next."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cases import CACHE, HERE, Case
from timing import THREADS

PEERS = {"train": ["eager", "compiled"], "infer": ["onnxruntime", "openvino", "ncnn"]}
IN_DARKNET = ["stock", "heads", "all"]
OURS = ["heads", "all", "api"]

PEER_SETTINGS = {
    # An allocator that keeps its pages saves PyTorch about 12%.
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184",
    "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "compiled"),
    # Without its bytecode, PyTorch takes ten seconds to import.
    "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"),
    "PYTHONDONTWRITEBYTECODE": "",
}


class Failure(Exception):
    """A contender could not run a case."""


@dataclass(frozen=True)
class Timing:
    ms: float
    peak_mb: float = 0  # not measured for the peers


def build_folder() -> Path:
    return Path(os.environ["DARKCONV_BUILD"])


def output_of(command: list[object], settings: dict[str, str]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | settings, check=False, capture_output=True, errors="replace")
    if done.returncode != 0:
        raise Failure(f"status {done.returncode}\n{done.stderr[-1500:]}")
    return done.stdout


@cache
def step_program(name: str, include: Path, libraries: Path, library: str) -> Path:
    program = build_folder() / name
    flags = [f"-I{include}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", f"-l{library}"]
    output_of(["cc", "-O2", "-w", "-D_GNU_SOURCE", HERE / f"{name}.c", *flags, "-o", program], {})
    return program


def run_peer(mode: str, case: Case, settings: dict[str, str]) -> str:
    if case.job == "train":
        command = [sys.executable, HERE / "pytorch_train.py", mode, case.folder, case.size, case.batch]
    else:
        command = [sys.executable, HERE / "runtimes.py", mode, case.folder, case.size]
    return output_of(command, PEER_SETTINGS | settings)


def export(case: Case) -> None:
    done = case.folder / "exported"
    if not done.exists():
        case.folder.mkdir(parents=True, exist_ok=True)
        output_of([build_folder() / "darkconv", "export", case.cfg, "--out", case.folder], {})
        done.touch()


def record_of_preparing(case: Case) -> Path:
    """A file that is empty after a success, and holds the reason after a failure."""
    if case.job == "infer":
        return case.folder / f"prepared-{version('pnnx')}"
    return case.folder / f"prepared-{version('torch')}-{THREADS}-{os.environ.get('ATEN_CPU_CAPABILITY', 'native')}"


def prepare(case: Case) -> None:
    """Converts or compiles, once for each version of the tool. A failure, just as slow, is remembered too."""
    record = record_of_preparing(case)
    if not record.exists():
        print(f"preparing {case.job} {case}", file=sys.stderr)
        try:
            run_peer("prepare", case, {"OMP_WAIT_POLICY": "passive"})
            record.write_text("")
        except Failure as failure:
            record.write_text(str(failure))
    if reason := record.read_text():
        raise Failure(f"{reason}\nDelete {record} to try again.")


def measure(contender: str, case: Case, threads: int = THREADS) -> Timing:
    settings = {"OMP_NUM_THREADS": str(threads)}
    if contender in PEERS[case.job]:
        export(case)
        if contender != "eager":
            prepare(case)
        return Timing(float(run_peer(contender, case, settings).split()[-1]))

    if contender == "api":
        program = step_program("engine_step", HERE.parent / "include", build_folder(), "darkconv")
    else:
        darknet = Path(os.environ["DARKNET_ROOT"]).resolve()
        program = step_program("darknet_step", darknet / "include", darknet, "darknet")
    if contender in ("heads", "all"):
        plugin = build_folder() / "libdarkconv-darknet.so"
        if not plugin.exists():
            raise Failure(f"there is no {plugin}")
        settings |= {"LD_PRELOAD": str(plugin), "DARKCONV": "on", "DARKCONV_OUTPUTS": contender}
    figures = output_of([program, case.job, case.cfg, case.size, case.batch], settings).split()
    return Timing(ms=float(figures[0]), peak_mb=float(figures[-1]))
