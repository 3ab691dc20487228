"""A tiny set of bright and dark squares on grey, with a detector for it."""

import numpy as np
from helpers import conv, write_cfg

SIDE = 32
NORM = "batch_normalize=1 pad=1"
BODY = conv(8, NORM + " stride=2") + conv(16, NORM + " stride=2") + conv(16, NORM + " stride=2") + conv(16, NORM)
SCHEDULE = "learning_rate=.01 burn_in=10 max_batches=150 policy=steps steps=120 scales=.1 "


def detector(folder, classes=2, head="jitter=0 ignore_thresh=.7"):
    last = conv(5 + classes, size=1, activation="linear")
    layers = f"{SCHEDULE} {BODY} {last} [yolo] num=1 anchors=12,12 max=2 classes={classes} {head}"
    cfg = write_cfg(folder, layers, (3, SIDE, SIDE))
    cfg.write_text(cfg.read_text().replace("batch=1\n", "batch=16\nsubdivisions=4\n", 1))
    return cfg


def lay_out(folder, count):
    random = np.random.RandomState(0)
    paths = [folder / f"{i}.ppm" for i in range(count)]
    for i, path in enumerate(paths):
        pixels, (top, left) = np.full((SIDE, SIDE, 3), 128, np.uint8), random.randint(0, SIDE - 12, 2)
        pixels[top : top + 12, left : left + 12] = 255 * (i % 2)
        path.write_bytes(b"P6 %d %d 255\n" % (SIDE, SIDE) + pixels.tobytes())
        path.with_suffix(".txt").write_text(f"{i % 2} {(left + 6) / SIDE} {(top + 6) / SIDE} .375 .375\n")
    (folder / "list").write_text("".join(f"{path}\n" for path in paths))
    (folder / "names").write_text("dark\nbright\n")
    (folder / "set.data").write_text(f"classes=2\ntrain={folder}/list\nvalid={folder}/list\nnames={folder}/names\n")
    return folder / "set.data"
