"""Lay out Fashion-MNIST's detection set, and new.ppm: an enlarged sheet of scenes that are in neither of its lists.

usage: python3 -m scripts.fashion_scenes OUT_DIR
It prints the input size at which the sheet's garments are as large as those of the set.
"""

import random
import sys
from pathlib import Path

from scripts.fashion_prepare import CANVAS, DETECTED, NAMES, Item, detection_images, load, paste, write_set

ACROSS, DOWN, ENLARGED = 3, 2, 3


def scene(items: list[Item], rng: random.Random) -> bytes:
    canvas = bytearray(CANVAS * CANVAS)
    for corner in rng.sample(range(4), 2):
        paste(canvas, corner, rng.choice(items), rng)
    return bytes(canvas)


def write_sheet(path: Path, items: list[Item], rng: random.Random) -> None:
    items = [item for item in items if item[1] in DETECTED]
    pixels = bytearray()
    for _ in range(DOWN):
        scenes = [scene(items, rng) for _ in range(ACROSS)]
        for start in range(0, CANVAS * CANVAS, CANVAS):
            row = b"".join(each[start : start + CANVAS] for each in scenes)
            pixels += bytes(value for value in row for _ in range(ENLARGED)) * ENLARGED
    path.write_bytes(b"P5 %d %d 255\n" % (ACROSS * CANVAS * ENLARGED, DOWN * CANVAS * ENLARGED) + pixels)


def main() -> None:
    out, rng = Path(sys.argv[1]).resolve(), random.Random(1)
    train, test = load("train"), load("t10k")
    half = len(test) // 2
    write_set(
        out,
        [NAMES[i] for i in DETECTED],
        lambda folder: detection_images(folder, train, 4000, rng),
        lambda folder: detection_images(folder, test[:half], 400, rng),
    )
    write_sheet(out / "new.ppm", test[half:], rng)
    print(f"{ACROSS * CANVAS}x{DOWN * CANVAS}")


if __name__ == "__main__":
    main()
