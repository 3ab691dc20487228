"""A data set of red and green rectangles, small networks that learn it, and a way to run darkconv on them."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

DARKCONV = Path(os.environ["DARKCONV_BUILD"]) / "darkconv"
NAMES = ("red", "green")
WIDTH, HEIGHT = 48, 40


def section(name, **keys):
    return f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())


def backbone(**changes):
    keys = {"batch": 8, "subdivisions": 1, "width": 32, "height": 32, "channels": 3, "learning_rate": 0.02}
    keys |= {"max_batches": 300, "burn_in": 10, "policy": "poly", "power": 1, "max_crop": 36} | changes
    layer = {"size": 3, "pad": 1, "batch_normalize": 1, "activation": "leaky"}
    shapes = ((8, 2), (16, 2), (16, 2), (16, 1))
    return section("net", **keys) + "".join(section("convolutional", filters=n, stride=s, **layer) for n, s in shapes)


def detector(head="yolo", head_keys=None, **changes):
    keys = {"classes": 2, "num": 2, "anchors": "1.2,1.2, 2,2" if head == "region" else "10,10, 16,16", "jitter": 0.1}
    keys |= head_keys or {}
    filters = 2 * (keys["classes"] + (9 if head == "Gaussian_yolo" else 5))
    activation = "logistic" if "new_coords" in keys else "linear"
    last = section("convolutional", filters=filters, size=1, activation=activation)
    return backbone(**changes) + last + section(head, **keys)


def classifier(**changes):
    last = section("convolutional", filters=2, size=1, activation="linear")
    return backbone(**changes) + section("dropout", probability=0.1) + last + "[avgpool]\n[softmax]\n"


def write_image(path, kind, chance):
    """Returns the rectangle's left, top, right and bottom."""
    width, height = chance.randint(14, 26), chance.randint(12, 22)
    left, top = chance.randint(0, WIDTH - width), chance.randint(0, HEIGHT - height)
    pixels = bytearray(value // 3 for value in chance.randbytes(3 * WIDTH * HEIGHT))
    for y in range(top, top + height):
        start = 3 * (y * WIDTH + left) + kind
        pixels[start : start + 3 * width : 3] = b"\xe0" * width
    path.write_bytes(b"P6 %d %d 255\n" % (WIDTH, HEIGHT) + pixels)
    box = (left + width / 2) / WIDTH, (top + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT
    path.with_suffix(".txt").write_text(f"{kind} " + " ".join(f"{value:.6f}" for value in box) + "\n")
    return left, top, left + width, top + height


class Shapes(unittest.TestCase):
    """obj.data serves both kinds of network: a path names its image's class, and a label file its box."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.backup = self.folder / "backup"
        self.edges = {}
        chance = random.Random(1)
        for part, count in (("train", 100), ("valid", 30)):
            (self.folder / part).mkdir()
            paths = [f"{part}/{index}_{NAMES[index % 2]}.ppm" for index in range(count)]
            for index, path in enumerate(paths):
                self.edges[path] = write_image(self.folder / path, index % 2, chance)
            self.write(f"{part}.txt", "\n".join(paths) + "\n")
        self.write("obj.names", "\n".join(NAMES) + "\n")
        self.write_data()

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def write_data(self, **changes):
        keys = {"classes": 2, "train": "train.txt", "valid": "valid.txt", "names": "obj.names", "labels": "obj.names"}
        keys |= {"backup": "backup"} | changes
        self.write("obj.data", "".join(f"{key}={value}\n" for key, value in keys.items()))

    def darkconv(self, *arguments, status=0, **variables):
        result = subprocess.run(
            [DARKCONV, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout[-1000:] + result.stderr[-3000:])
        return result

    def train(self, cfg, *arguments, seed=1, status=0):
        self.write("net.cfg", cfg)
        return self.darkconv("train", "obj.data", "net.cfg", "--seed", seed, *arguments, status=status)

    def score(self, *arguments, weights="backup/net_final.weights"):
        return json.loads(self.darkconv("score", "obj.data", "net.cfg", weights, "-f", "json", *arguments).stdout)

    def predict(self, *arguments, status=0):
        return self.darkconv("predict", "net.cfg", "backup/net_final.weights", *arguments, status=status)

    def predictions(self, *arguments):
        return json.loads(self.predict(*arguments, "-f", "json").stdout)["images"]
