"""A folder with two tiny data sets and their networks, and ways to start Darknet in it."""

import math
import os
import random
import re
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

DARKCONV = Path(os.environ["DARKCONV_BUILD"]) / "darkconv"
LIBRARY = os.environ["HOST_LIBRARY"]
CLASSES = ("red", "green")
SIDE = 32
HEADER_BYTES = 20
DIAGNOSTIC = re.compile(r"(?m)^.*: (warning|note): .*\]\n( *\d* \|.*\n| *fix.*\n)*")


def convolution(filters, size=3, extra="batch_normalize=1\nactivation=leaky"):
    return f"[convolutional]\nfilters={filters}\nsize={size}\npad=1\n{extra}\n"


def net_section(**changes):
    keys = {"batch": 2, "subdivisions": 1, "width": SIDE, "height": SIDE, "channels": 3, "learning_rate": 0.001}
    keys |= {"max_batches": 3, "max_crop": SIDE, "min_crop": SIDE} | changes
    return "[net]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())


POOL = "[maxpool]\nsize=2\nstride=2\n"
BACKBONE = convolution(8) + POOL + convolution(8) + POOL


def yolo_head(classes=2, anchor=0, anchors=("12,12",), extra=""):
    last = convolution(classes + 5, 1, "activation=linear")
    keys = f"mask={anchor}\nanchors={', '.join(anchors)}\nnum={len(anchors)}\nclasses={classes}\n{extra}\n"
    return last + "[yolo]\n" + keys


def detector(classes=2, **changes):
    """Two heads, so that the layers after the first lie elsewhere in a file for another class count."""
    neck = "[route]\nlayers=-3\n" + convolution(8)
    heads = [yolo_head(classes, anchor, ("8,8", "12,12")) for anchor in (1, 0)]
    return net_section(**changes) + BACKBONE + heads[0] + neck + heads[1]


def classifier(**changes):
    return net_section(**changes) + BACKBONE + convolution(2, 1, "activation=linear") + "[avgpool]\n[softmax]\n"


def png(rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def floats(path):
    values = path.read_bytes()[HEADER_BYTES:]
    return struct.unpack(f"<{len(values) // 4}f", values)


def images_seen(path):
    return struct.unpack_from("<Q", path.read_bytes(), 12)[0]


def without_noise(text):
    """The words of Darknet's own lines, less those that hold a time or a stack trace."""
    text = DIAGNOSTIC.sub("", text)
    text = re.sub(r"(?m)^(darkconv: | (Not u|U)sed (AVX|FMA)|backtrace |\d+/\d+: ).*$", "", text)
    text = re.sub(r"(?mi)^.*(seconds|sec/eval|Hz).*$", "", text)
    return re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?|[^\s\d]", text)


def only_if(condition):
    """For a test that does not apply to every Darknet. Left out, it is not reported as a skip."""
    return lambda test: test if condition else None


class Workshop(unittest.TestCase):
    """obj.data serves both kinds of network: a path names its image's class, and a label file its box."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.backup = self.folder / "backup"
        self.backup.mkdir()
        (self.folder / "img").mkdir()
        noise = random.Random(1)
        paths = []
        for index in range(4):
            kind = index % 2
            rows = [bytearray(noise.randrange(64) for _ in range(3 * SIDE)) for _ in range(SIDE)]
            for row in rows[10:22]:
                row[30 + kind : 66 : 3] = b"\xff" * 12
            paths.append(f"img/{CLASSES[kind]}{index}.png")
            (self.folder / paths[-1]).write_bytes(png(rows))
            self.write(paths[-1].replace(".png", ".txt"), f"{kind} 0.5 0.5 0.375 0.375\n")
        self.write("train.txt", "\n".join(paths) + "\n")
        self.write("obj.names", "\n".join(CLASSES) + "\n")
        self.write_data()

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def write_data(self, **changes):
        keys = {"classes": 2, "train": "train.txt", "valid": "train.txt", "names": "obj.names", "labels": "obj.names"}
        keys |= {"backup": "backup", "top": 1} | changes
        self.write("obj.data", "".join(f"{key}={value}\n" for key, value in keys.items()))

    def launch(self, *command, preload="", **variables):
        """PRELOAD holds what every program needs: a sanitizer's runtime, or the stand-in for CUDA."""
        environment = {name: value for name, value in os.environ.items() if name not in ("DARKCONV", "PRELOAD")}
        environment |= {"LD_PRELOAD": f"{os.environ.get('PRELOAD', '')} {preload}".strip()}
        environment |= {"ASAN_OPTIONS": "detect_leaks=0"} | variables
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process):
        output, errors = process.communicate(timeout=300)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def start(self, *command, **variables):
        return self.finish(self.launch(*command, **variables))

    def darknet(self, *arguments, **variables):
        return self.start(DARKCONV, "darknet", "--root", LIBRARY, *arguments, **variables)

    def train(self, kind, cfg, *arguments, **variables):
        self.write("net.cfg", cfg)
        return self.darknet(kind, "train", "obj.data", "net.cfg", *arguments, "-dont_show", **variables)

    def expect(self, result, status, *texts):
        self.assertEqual(result.returncode, status, result.stderr[-2000:])
        for text in texts:
            self.assertIn(text, result.stderr)

    def expect_the_same_text(self, stocks, ours):
        """Numbers may differ by float32's rounding, and by one in the last digit that is printed."""
        words = without_noise(stocks), without_noise(ours)
        for index, (first, second) in enumerate(zip(*words, strict=False)):
            context = " | ".join("".join(side[max(index - 40, 0) : index + 20]) for side in words)
            if first != second and "." in first and "." in second:
                last_digit = 1.5 * 10 ** -len(first.split(".")[1])
                self.assertTrue(math.isclose(float(first), float(second), rel_tol=1e-4, abs_tol=last_digit), context)
            else:
                self.assertEqual(first, second, context)
        self.assertEqual(len(words[0]), len(words[1]), f"{stocks}\n{ours}")

    def expect_the_same(self, stock, ours):
        self.assertEqual(ours.returncode, stock.returncode, ours.stderr)
        self.expect_the_same_text(stock.stdout, ours.stdout)
        self.expect_the_same_text(stock.stderr, ours.stderr)

    def expect_new_heads(self, source, source_classes, tuned, classes):
        """Both are the values of a detector(): a backbone, a head, a neck and a head."""
        backbone, neck = 8 * (4 + 3 * 9) + 8 * (4 + 8 * 9), 8 * (4 + 8 * 9)
        old_head, head = 9 * (source_classes + 5), 9 * (classes + 5)
        self.assertEqual(len(tuned), backbone + head + neck + head)
        self.assertEqual(tuned[:backbone], source[:backbone])
        self.assertEqual(tuned[backbone + head :][:neck], source[backbone + old_head :][:neck])
        for start in (backbone, backbone + head + neck):
            self.assertEqual(set(tuned[start:][: classes + 5]), {0})
            self.assertTrue(all(tuned[start + classes + 5 :][: 8 * (classes + 5)]))
