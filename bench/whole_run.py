"""Times what a user waits for: training and scoring on JPEGs, beside the network alone on data in memory.

SET_DIR comes from scripts/fashion_photos.py. Times are ms an image. Training is timed over the second half of a run on
so few images that all are cached by then; scoring is one whole command, with its start. Without DARKNET_ROOT, the
figures in Darknet are left out.
"""

import argparse
import csv
import ctypes
import json
import os
import re
import resource
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cases import Case
from contenders import Failure, build_folder, measure, output_of

BATCH, TRAIN_IMAGES, SCORE_IMAGES, STOCK_SCORE_IMAGES = 16, 32, 400, 24
ITERATION = re.compile(rb" \d+: .* avg loss")
STOCK = {"DARKCONV": "off"}

# Next to no work, so that what a run costs is the loader's.
EMPTY_NETWORK = """[net]\nbatch=16\nsubdivisions=1\nwidth=416\nheight=416\nchannels=3\nmax_batches=1
saturation=1.5\nexposure=1.5\nhue=.1\nlearning_rate=1e-9
[convolutional]\nfilters=9\nsize=1\nstride=32\nactivation=linear\n[yolo]\nclasses=4\nanchors=80,80\njitter=.3\n"""


def darkconv(*arguments: object, settings: dict[str, str] | None = None) -> str:
    return output_of([build_folder() / "darkconv", *arguments], settings or {})


def quieten_heads(path: Path) -> None:
    """Untrained heads fire on every cell, and suppression then costs far more than it does on a trained network."""
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    for name, tensor in json.loads(data[8:start]).items():
        if name.endswith(".conv.bias"):
            first, end = (start + offset for offset in tensor["data_offsets"])
            data[first:end] = struct.pack("<f", -8) * ((end - first) // 4)
    path.write_bytes(data)


@dataclass
class Run:
    """A network for the set's four classes, in the current folder."""

    photos: Path

    def prepare(self, cfg: Path, size: int) -> None:
        darkconv("edit", cfg, "--classes", 4, "--size", size, "--out", "net.cfg")
        self.set_keys(batch=BATCH, subdivisions=1, random=0)
        darkconv("export", "net.cfg", "--out", ".", "--force")
        quieten_heads(Path("model.safetensors"))
        darkconv("import", "net.cfg", "model.safetensors", "--out", "net.weights")

    def set_keys(self, **keys: object) -> None:
        text = Path("net.cfg").read_text()
        for key, value in keys.items():
            text = re.sub(rf"(?m)^{key}\s*=.*", f"{key}={value}", text)
        Path("net.cfg").write_text(text)

    def write_lists(self, scored: int) -> None:
        for part, count in (("train", TRAIN_IMAGES), ("valid", scored)):
            paths = (self.photos / f"{part}.list").read_text().splitlines()
            Path(f"{part}.list").write_text("".join(f"{paths[i % len(paths)]}\n" for i in range(count)))
        names = self.photos / "names.list"
        Path("set.data").write_text(
            f"classes=4\ntrain=train.list\nvalid=valid.list\nnames={names}\nbackup=.\nsavelast=9999\n"
        )

    def train(self, iterations: int, settings: dict[str, str] | None = None) -> float:
        self.write_lists(1)
        self.set_keys(max_batches=iterations)
        darkconv("train", "set.data", "net.cfg", "--restart", "--score-every", 0, "--as-darknet", settings=settings)
        with Path("net_history.csv").open() as stream:
            late = list(csv.DictReader(stream))[iterations // 2 - 1 :]
        return (float(late[-1]["seconds"]) - float(late[0]["seconds"])) / (len(late) - 1) / BATCH * 1e3

    def train_in_darknet(self, iterations: int, settings: dict[str, str] | None = None) -> float:
        self.write_lists(1)
        self.set_keys(max_batches=iterations)
        command = [
            str(build_folder() / "darkconv"),
            "darknet",
            "detector",
            "train",
            "set.data",
            "net.cfg",
            "-dont_show",
        ]
        environment = os.environ | {"DARKCONV_AS_DARKNET": "1"} | (settings or {})
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            stamps = [time.perf_counter() for line in process.stdout if ITERATION.search(line)]
        if len(stamps) < iterations:
            raise Failure(f"{' '.join(command)} stopped early")
        late = stamps[iterations // 2 - 1 :]
        return (late[-1] - late[0]) / (len(late) - 1) / BATCH * 1e3

    def score(self, command: list[str], count: int, settings: dict[str, str] | None = None) -> float:
        self.write_lists(count)
        start = time.perf_counter()
        darkconv(*command, "set.data", "net.cfg", "net.weights", settings=settings)
        return (time.perf_counter() - start) / count * 1e3

    def predict(self, count: int) -> None:
        self.write_lists(count)
        darkconv("predict", "net.cfg", "net.weights", *Path("valid.list").read_text().splitlines())


def report(label: str, figures: dict[str, float], base: float) -> None:
    print(f"  {label:9}" + "".join(f"  {name} {ms:.2f} ({ms / base:.2f}x)" for name, ms in figures.items()), flush=True)


def time_network(run: Run, name: str, size: int, seconds: float, stock: bool) -> None:
    print(f"{name}, {size}, batch {BATCH}")
    run.prepare(Case("train", name, size).cfg, size)
    in_darknet = "DARKNET_ROOT" in os.environ

    alone = measure("api", Case("train", "net.cfg", size, BATCH)).ms / BATCH
    iterations = max(2 * round(seconds * 1e3 / alone / BATCH / 2), 8)
    figures = {"network alone": alone, "darkconv train": run.train(iterations)}
    if in_darknet:
        figures["with the plugin"] = run.train_in_darknet(iterations)
    if in_darknet and stock:
        figures["stock"] = run.train_in_darknet(2, STOCK)
    report("training", figures, alone)

    alone = measure("api", Case("infer", "net.cfg", size)).ms
    count = min(round(seconds * 1e3 / alone), SCORE_IMAGES)
    figures = {"network alone": alone, "darkconv score": run.score(["score", "--as-darknet"], count)}
    if in_darknet:
        figures["with the plugin"] = run.score(["darknet", "detector", "map"], count)
    if in_darknet and stock:
        figures["stock"] = run.score(["darknet", "detector", "map"], STOCK_SCORE_IMAGES, STOCK)
    report("scoring", figures, alone)


def cpu_ms_each(job: Callable[[int], object], few: int, many: int) -> float:
    """The CPU time of the commands that job(count) starts, for each count past the first few."""
    totals = []
    for count in (few, many):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        job(count)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        totals.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return (totals[1] - totals[0]) / (many - few) * 1e3


def bare_decoding_ms(photos: Path) -> float:
    """libjpeg-turbo alone, from memory to memory."""
    turbo = ctypes.CDLL("libturbojpeg.so.0")
    turbo.tjInitDecompress.restype = ctypes.c_void_p
    decoder, pixels = ctypes.c_void_p(turbo.tjInitDecompress()), ctypes.create_string_buffer(1 << 27)
    files = [Path(path).read_bytes() for path in (photos / "valid.list").read_text().splitlines()[:50]] * 4
    start = time.process_time()
    for file in files:
        if turbo.tjDecompress2(decoder, file, ctypes.c_ulong(len(file)), pixels, 0, 0, 0, 0, 0) != 0:
            raise Failure("a photo cannot be decoded")
    return (time.process_time() - start) / len(files) * 1e3


def time_loader(run: Run, stock: bool) -> None:
    print("CPU time with next to no network, at 416, on one thread")
    os.environ["OMP_NUM_THREADS"] = "1"
    Path("empty.cfg").write_text(EMPTY_NETWORK)
    run.prepare(Path("empty.cfg"), 416)
    decoding = bare_decoding_ms(run.photos)
    figures = {
        "cached": cpu_ms_each(run.train, 20, 100) / BATCH,
        "not cached": cpu_ms_each(partial(run.train, settings={"DARKCONV_CACHE_MB": "0"}), 2, 22) / BATCH,
    }
    if "DARKNET_ROOT" in os.environ:
        figures["cached, with the plugin"] = cpu_ms_each(run.train_in_darknet, 20, 100) / BATCH
    if "DARKNET_ROOT" in os.environ and stock:
        theirs = partial(run.train_in_darknet, settings={"DARKCONV_LOADER": "off"})
        figures["Darknet's loader"] = cpu_ms_each(theirs, 2, 8) / BATCH
    report("training", figures, decoding)
    figures = {
        "bare decoding": decoding,
        "score": cpu_ms_each(partial(run.score, ["score"]), 20, SCORE_IMAGES),
        "predict": cpu_ms_each(run.predict, 20, SCORE_IMAGES),
    }
    if "DARKNET_ROOT" in os.environ:
        figures["map, with the plugin"] = cpu_ms_each(
            partial(run.score, ["darknet", "detector", "map"]), 20, SCORE_IMAGES
        )
    report("scoring", figures, decoding)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/whole_run", description=__doc__)
    parser.add_argument("photos", metavar="SET_DIR", type=lambda path: Path(path).resolve())
    parser.add_argument(
        "networks",
        metavar="NETWORK:SIZE",
        nargs="*",
        default=["yolov4-tiny:416", "yolo-fastest-1.1:320"],
        help="a cfg, by its name in the corpus or in Darknet; or `loader`, for the loader's CPU time",
    )
    parser.add_argument("--seconds", type=float, default=8, help="the length of each timed run")
    parser.add_argument("--no-stock", dest="stock", action="store_false", help="leave out stock Darknet, which is slow")
    options = parser.parse_args()
    os.environ.setdefault("BENCH_SECONDS", "2")
    for name in ("DARKNET_ROOT", "DARKCONV_CORPUS"):
        if name in os.environ:
            os.environ[name] = os.path.abspath(os.environ[name])
    networks = [os.path.abspath(each) if ".cfg:" in each else each for each in options.networks]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, _, size in (each.rpartition(":") for each in networks if each != "loader"):
            time_network(Run(options.photos), name, int(size), options.seconds, options.stock)
        if "loader" in networks:
            time_loader(Run(options.photos), options.stock)


if __name__ == "__main__":
    main()
