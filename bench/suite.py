"""Runs bench/compare over a set of networks. Prints Markdown tables and draws a chart. Started by bench/run."""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent
PEERS = {"train": "PyTorch", "infer": "OpenCV"}
HELD_TO_AVX2 = {
    "DARKCONV_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}


@dataclass(frozen=True)
class Case:
    job: str
    network: str
    size: str
    batch: int = 1

    def __str__(self) -> str:
        return f"{self.network}, {self.size}" + (f", batch {self.batch}" if self.job == "train" else "")


# The networks that the kernels were tuned on, and others.
BASELINES = [
    Case("train", "yolov4-tiny", "416", 4),
    Case("train", "yolov4", "256", 2),
    Case("train", "enet-coco", "416", 2),
    Case("train", "yolo-fastest-1.1", "320", 8),
    Case("infer", "yolov4-tiny", "416"),
    Case("infer", "yolov4", "416"),
    Case("infer", "yolo-fastest-1.1", "320"),
]
OTHERS = [
    Case("train", "resnext", "224", 4),
    Case("train", "MobileNetV2-YOLOv3-Lite-voc", "352x224", 4),
    Case("train", "yolov4-csp", "320x192", 1),
    Case("train", "yolov3-tiny", "608", 1),
    Case("train", "pruned", "112", 32),
    Case("train", "darknet19", "224", 8),
    Case("infer", "csresnext50-panet-spp", "416"),
    Case("infer", "MobileNetV2-YOLOv3-Lite-voc", "352x224"),
    Case("infer", "yolov3", "608"),
    Case("infer", "pruned", "224"),
    Case("infer", "yoloface-50k", "56"),
]


@dataclass(frozen=True)
class Darknet:
    total_ms: float
    conv_ms: float
    peak_mb: float


@dataclass(frozen=True)
class Result:
    case: Case
    stock: Darknet
    ours: Darknet
    peer_ms: float

    @property
    def compared_ms(self) -> float:
        """The part of our time that the peer's covers."""
        return self.ours.conv_ms if self.case.job == "train" else self.ours.total_ms

    @property
    def over_peer(self) -> float:
        return self.peer_ms / self.compared_ms

    @property
    def over_stock(self) -> float:
        return self.stock.total_ms / self.ours.total_ms


def find_cfg(network: str) -> Path | None:
    folders = [HERE / "networks", Path(os.environ["DARKNET_ROOT"]) / "cfg"]
    if corpus := os.environ.get("DARKCONV_CORPUS"):
        folders.append(Path(corpus))
    return next((path for folder in folders for path in sorted(folder.rglob(f"{network}.cfg"))), None)


def compare(case: Case, **settings: str) -> str:
    command = [str(HERE / "compare"), case.job, str(find_cfg(case.network)), case.size, str(case.batch)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | settings).stdout


def alone(case: Case, **settings: str) -> Darknet:
    return Darknet(*map(float, compare(case, PLUGIN_ALONE="1", **settings).split()))


def print_scaling() -> None:
    print("\n| Job | Network | One thread, ms | Two, ms | Gain |\n|---|---|--:|--:|--:|")
    for case in BASELINES:
        if find_cfg(case.network):
            one, two = (alone(case, OMP_NUM_THREADS=threads).total_ms for threads in "12")
            print(f"| {case.job} | {case} | {one:.3g} | {two:.3g} | {one / two:.2f}x |", flush=True)
    print("\n| From | To | Time | Memory |\n|---|---|--:|--:|")
    small = Case("train", "yolov4-tiny", "256", 2)
    before = alone(small)
    for large in replace(small, batch=20), replace(small, size="1024x640"):
        after = alone(large)
        time, memory = after.total_ms / before.total_ms, after.peak_mb / before.peak_mb
        print(f"| {small} | {large} | {time:.1f}x | {memory:.1f}x |")


def measure(case: Case) -> Result:
    output = compare(case)
    stock, peer, ours = ([float(n) for n in line.split()] for line in re.findall(r"(?m): ([\d. ]+)$", output))
    return Result(case, Darknet(*stock), Darknet(*ours), peer[0])


def print_table(job: str, results: list[Result]) -> None:
    part = ", conv" if job == "train" else ""
    print(
        f"\n| Network | {PEERS[job]}{part} | darkconv{part} | Gain | Stock, whole | darkconv, whole | Gain | Memory |"
    )
    print("|---" + "|--:" * 7 + "|")
    for r in results:
        print(
            f"| {r.case} | {r.peer_ms:.4g} | {r.compared_ms:.3g} | {r.over_peer:.2f}x | {r.stock.total_ms:.4g} "
            f"| {r.ours.total_ms:.3g} | {r.over_stock:.1f}x | {r.ours.peak_mb / r.stock.peak_mb:.2f} |"
        )
    peer, stock = geometric_mean(r.over_peer for r in results), geometric_mean(r.over_stock for r in results)
    print(f"| **Geometric mean** | | | **{peer:.2f}x** | | | **{stock:.1f}x** | |")


def draw(by_job: dict[str, list[Result]], path: Path) -> None:
    heights = [len(results) + 2 for results in by_job.values()]
    figure, axes = plt.subplots(
        len(by_job), sharex=True, squeeze=False, figsize=(8, 0.27 * sum(heights) + 0.5), height_ratios=heights
    )
    for (job, results), (ax,) in zip(by_job.items(), axes, strict=True):
        bars = ax.barh([str(r.case) for r in results], [r.over_peer for r in results], color="#3572a5")
        ax.bar_label(bars, fmt="%.1fx", padding=3)
        ax.axvline(1, color="black", linewidth=1)
        ax.set_title(f"{'Training' if job == 'train' else 'Inference'}: times as fast as {PEERS[job]}", loc="left")
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times darkconv beside stock Darknet and the peers.")
    parser.add_argument("--avx2", action="store_true", help="hold darkconv and the peers to AVX2")
    parser.add_argument("--scaling", action="store_true", help="instead, vary the threads, the batch and the size")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases whose job or network contains this")
    parser.add_argument("--chart", type=Path, metavar="FILE.png", help="draw the gains over the peers")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(HELD_TO_AVX2)
    if options.scaling:
        print_scaling()
        return

    cases = [case for case in BASELINES + OTHERS if options.only in f"{case.job} {case}"]
    by_job: dict[str, list[Result]] = {}
    for number, case in enumerate(cases, 1):
        cfg = find_cfg(case.network)
        note = "" if cfg else ": skipped, since DARKCONV_CORPUS names no folder with that cfg"
        print(f"[{number}/{len(cases)}] {case.job} {case}{note}", file=sys.stderr)
        if cfg:
            by_job.setdefault(case.job, []).append(measure(case))
    if not by_job:
        parser.error("no case was run")
    for job, results in by_job.items():
        print_table(job, results)
    if options.chart:
        draw(by_job, options.chart)


if __name__ == "__main__":
    main()
