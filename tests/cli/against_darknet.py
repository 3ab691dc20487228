"""Seeded random networks, read by us and by a real Darknet (AlexeyAB's, in DARKNET_ROOT)."""

import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

DARKCONV = Path(os.environ["DARKCONV_BUILD"]) / "darkconv"
DARKNET = Path(os.environ.get("DARKNET_ROOT", "")) / "darknet"


def random_layer(rng, index):
    pick, back = rng.choice, -rng.randint(1, min(index, 3) or 1)
    size = f"size={rng.randint(1, 5)}"
    stride = pick(["", "", "stride=2", "stride=3", "stride_x=2", "stride=2\nstride_y=1"])
    convolution = [
        "[conv]",
        pick(["filters=4", "filters=8 # a comment", "filters=12", "Filters=4", "filters=4\nfilters=8", "filters=8.5"]),
        size,
        stride,
        pick(["", "pad=1", "pad=1", "pad=2", "padding=2", "pad=1\npadding=3", "pad: 1"]),
        pick(["", "", "", "dilation=2", "antialiasing=1", "antialiasing=2", "groups=2"]),
        pick(["", "batch_normalize=1", "batch_normalize=yes"]),
    ]
    others = [
        [pick(["[max]", "[local_avg]"]), size, stride, pick(["", "padding=0", "padding=3"])],
        ["[upsample]", pick(["", "stride=3", "stride=-2"])],
        [pick(["[reorg]", "[reorg3d]"]), "stride=2"],
        ["[route]", pick([f"layers={back}", f"layers=-1,{back}", f"layers={back},"]), pick(["", "groups=2"])],
        ["[shortcut]", f"from={back}", pick(["", "weights_type=per_channel\nweights_normalization=relu"])],
        ["[batchnorm]"],
    ]
    return "\n".join(convolution if index == 0 or rng.random() < 0.5 else pick(others))


def random_cfg(seed):
    rng = random.Random(seed)
    net = f"[net]\nwidth={rng.randint(24, 60)}\nheight={rng.randint(24, 60)}\nchannels=4"
    layers = [random_layer(rng, index) for index in range(rng.randint(1, 6))]
    # The weights of the last layer count the values that reach it.
    return "\n".join([net, *layers, "[connected]\noutput=1\n"])


def reads_an_antialiased_layer(report):
    """Darknet gives a route or shortcut such a layer's size before the blur, which is a fault of its own."""
    blurred = {layer["index"] for layer in report["layers"] if layer.get("window", {}).get("antialiasing")}
    return any(blurred & set(layer["sources"]) for layer in report["layers"])


class AgainstDarknet(unittest.TestCase):
    def test_darknet_builds_what_as_darknet_says(self):
        compared = 0
        with tempfile.TemporaryDirectory() as name:
            cfg, empty, saved = (Path(name) / file for file in ("n.cfg", "empty.weights", "saved.weights"))
            empty.write_bytes(struct.pack("<iiiQ", 0, 2, 5, 0))
            for seed in range(int(os.environ.get("SEEDS", "150"))):
                cfg.write_text(random_cfg(seed))
                ours = subprocess.run(
                    [DARKCONV, "shapes", cfg, "--as-darknet", "-f", "json"], capture_output=True, check=False
                )
                report = json.loads(ours.stdout)
                if ours.returncode or reads_an_antialiased_layer(report):
                    continue
                theirs = subprocess.run(
                    [DARKNET, "partial", cfg, empty, saved, "99"], capture_output=True, check=False, text=True
                )
                self.assertEqual(theirs.returncode, 0, cfg.read_text())
                last = report["layers"][-1]["input"]
                inputs = int(re.findall(r"connected +(\d+) +->", theirs.stderr)[-1])
                self.assertEqual(last["c"] * last["h"] * last["w"], inputs, cfg.read_text())
                self.assertEqual(report["totals"]["weights_bytes"], saved.stat().st_size, cfg.read_text())
                compared += 1
        self.assertGreater(compared, 75)


if __name__ == "__main__":
    if not os.environ.get("DARKNET_ROOT") or not DARKNET.is_file():
        print("skipped: DARKNET_ROOT names no built Darknet")
        sys.exit(77)
    unittest.main()
