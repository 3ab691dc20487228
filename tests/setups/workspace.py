"""A small, sound training set-up in a temporary folder, for a test to break."""

import json
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

DARKCONV = str(Path(os.environ["DARKCONV_BUILD"]).resolve() / "darkconv")
ANCHORS = "anchors=10,10, 14,14, 20,20, 28,28"
NET = (
    "[net]\nbatch=8\nsubdivisions=1\nwidth=64\nheight=64\nchannels=3\nlearning_rate=0.001\nburn_in=10\n"
    "max_batches=120\npolicy=steps\nsteps=96,108\nscales=.1,.1\n"
)
DOWN = "[convolutional]\nbatch_normalize=1\nfilters=4\nsize=3\nstride=2\npad=1\nactivation=leaky\n"


def head(mask):
    return f"[convolutional]\nfilters=14\nsize=1\nactivation=linear\n[yolo]\nmask={mask}\n{ANCHORS}\nclasses=2\nnum=4\n"


DETECTOR = NET + 3 * DOWN + head("2,3") + "[route]\nlayers=-3\n[upsample]\n[route]\nlayers=-1,1\n" + head("0,1")
CLASSIFIER = NET + DOWN + "[convolutional]\nfilters=2\nsize=1\nactivation=linear\n[avgpool]\n[softmax]\n"
DATA = "classes=2\ntrain=train.txt\nvalid=train.txt\nnames=obj.names\nbackup=backup\n"


def png(width=64, height=64):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(height * (width + 1))))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def jpeg(orientation):
    """One grey block of 8x8 pixels."""

    def segment(marker, body):
        return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body

    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    one_code = b"\1" + bytes(16)
    tables = segment(0xDB, b"\0" + 64 * b"\1") + segment(0xC4, b"\0" + one_code + b"\x10" + one_code)
    frame = segment(0xC0, b"\x08\0\x08\0\x08\1\1\x11\0") + segment(0xDA, b"\1\1\0\0\x3f\0")
    return b"\xff\xd8" + segment(0xE1, exif) + tables + frame + b"\x3f\xff\xd9"


class Workspace(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        (self.folder / "backup").mkdir()
        self.write({"net.cfg": DETECTOR, "obj.data": DATA, "obj.names": "red\nblue\n"})
        self.add_images([f"{i % 2} 0.5 0.5 0.25 0.25\n" for i in range(4)])

    def write(self, files):
        """None removes a file, and a pair replaces text in it."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, tuple):
                self.assertIn(content[0], path.read_text())
                path.write_text(path.read_text().replace(*content))
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def add_images(self, labels, image=None):
        image = image or png()
        for i, text in enumerate(labels):
            self.write({f"img/p{i}.png": image, f"img/p{i}.txt": text})
        self.write({"train.txt": "".join(f"img/p{i}.png\n" for i in range(len(labels)))})

    def darkconv(self, *args, folder="."):
        command = [DARKCONV, *args]
        return subprocess.run(command, cwd=self.folder / folder, capture_output=True, text=True, check=False)

    def check(self, *args, cfg="net.cfg", folder="."):
        done = self.darkconv("check", cfg, "--format", "json", *args, folder=folder)
        report = json.loads(done.stdout)
        has_errors = any(found["severity"] == "error" for found in report["diagnostics"])
        self.assertEqual(done.returncode, int(has_errors), done.stderr)
        return report

    def assert_only(self, report, expected):
        """`expected` is "SEVERITY CODE FILE[:LINE] words of the message", or "" for nothing at all."""
        listing = json.dumps(report["diagnostics"], indent=1)
        self.assertEqual(len(report["diagnostics"]), int(bool(expected)), listing)
        if not expected:
            return
        [found] = report["diagnostics"]
        severity, code, place, words = expected.split(" ", 3)
        found_place = f"{found['file']}:{found['line']}" if ":" in place else found["file"]
        self.assertEqual((found["severity"], found["code"], found_place), (severity, code, place), listing)
        self.assertIn(words, found["message"])
