"""Lay out Fashion-MNIST (Zalando Research, MIT licence) for Darknet: a classification set and a detection set.

usage: fashion_prepare.py OUT_DIR      (needs Debian's dataset-fashion-mnist, or its files in $FASHION_MNIST)
"""

import gzip
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path

SOURCE = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
# Darknet labels an image by the name that its path contains, so none may contain another.
NAMES = ["tshirt", "trouser", "pullover", "dress", "coat", "sandal", "shirts", "sneaker", "bag", "ankleboot"]
DETECTED = (1, 3, 7, 8)  # trouser, dress, sneaker, bag
SIDE, CANVAS = 28, 96

Item = tuple[bytes, int]
Writer = Callable[[Path], list[str]]


def load(prefix: str) -> list[Item]:
    pixels = gzip.decompress((SOURCE / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((SOURCE / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return [(pixels[i * SIDE * SIDE : (i + 1) * SIDE * SIDE], label) for i, label in enumerate(labels)]


def write_image(path: Path, side: int, pixels: bytes) -> str:
    # Darknet finds a label file by replacing a known extension, and decodes by content.
    path.write_bytes(b"P5 %d %d 255\n" % (side, side) + pixels)
    return str(path)


def classification_images(folder: Path, items: list[Item]) -> list[str]:
    return [write_image(folder / f"{i}_{NAMES[label]}.ppm", SIDE, image) for i, (image, label) in enumerate(items)]


def paste(canvas: bytearray, corner: int, item: Item, rng: random.Random) -> str:
    """Draw an item at a random size and place in one quarter of the canvas, and return its label line."""
    image, label = item
    side = rng.randint(18, CANVAS // 2)
    left = corner % 2 * CANVAS // 2 + rng.randint(0, CANVAS // 2 - side)
    top = corner // 2 * CANVAS // 2 + rng.randint(0, CANVAS // 2 - side)
    for y in range(side):
        row, start = y * SIDE // side * SIDE, (top + y) * CANVAS + left
        canvas[start : start + side] = bytes(image[row + x * SIDE // side] for x in range(side))
    box = (left + side / 2, top + side / 2, side, side)
    return f"{DETECTED.index(label)} " + " ".join(f"{value / CANVAS:.5f}" for value in box) + "\n"


def detection_images(folder: Path, items: list[Item], count: int, rng: random.Random) -> list[str]:
    items = [item for item in items if item[1] in DETECTED]
    paths = []
    for i in range(count):
        canvas = bytearray(CANVAS * CANVAS)
        boxes = [paste(canvas, corner, rng.choice(items), rng) for corner in rng.sample(range(4), rng.randint(1, 3))]
        paths.append(write_image(folder / f"{i}.ppm", CANVAS, bytes(canvas)))
        (folder / f"{i}.txt").write_text("".join(boxes))
    return paths


def write_set(root: Path, names: list[str], train: Writer, valid: Writer) -> None:
    for part, write in (("train", train), ("valid", valid)):
        (root / part).mkdir(parents=True, exist_ok=True)
        (root / f"{part}.list").write_text("\n".join(write(root / part)) + "\n")
    (root / "backup").mkdir(exist_ok=True)
    (root / "names.list").write_text("\n".join(names) + "\n")
    (root / "set.data").write_text(
        f"classes={len(names)}\ntrain={root}/train.list\nvalid={root}/valid.list\n"
        f"labels={root}/names.list\nnames={root}/names.list\nbackup={root}/backup\ntop=1\n"
    )


def main() -> None:
    out, rng = Path(sys.argv[1]).resolve(), random.Random(1)
    train, test = load("train"), load("t10k")
    write_set(
        out / "classify",
        NAMES,
        lambda folder: classification_images(folder, train[:20000]),
        lambda folder: classification_images(folder, test[:2000]),
    )
    write_set(
        out / "detect",
        [NAMES[i] for i in DETECTED],
        lambda folder: detection_images(folder, train, 4000, rng),
        lambda folder: detection_images(folder, test, 400, rng),
    )


if __name__ == "__main__":
    main()
