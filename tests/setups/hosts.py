"""check --host and edit --host. Where DARKNET_ROOT is a built hank-ai/darknet, that must agree on what loads."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

from workspace import ANCHORS, DETECTOR, DOWN, NET, Workspace

ROOT = Path(os.environ.get("DARKNET_ROOT") or "/nonexistent")
HANK_LIBRARY = ROOT / "build/src-lib/libdarknet.so"
# Freeing the network shows whether loading it has overrun the heap.
LOAD = """import ctypes, sys
darknet = ctypes.CDLL(sys.argv[1])
darknet.load_network_custom.restype = ctypes.c_void_p
darknet.free_network_ptr(ctypes.c_void_p(darknet.load_network_custom(sys.argv[2].encode(), None, 0, 1)))
"""
RESNET = NET + DOWN + DOWN.replace("filters=4", "filters=8") + "[shortcut]\nfrom=-2\n[avgpool]\n[softmax]\n"
SAM = "[sam]\nfrom=-1\nactivation=mish\n[upsample]"
LOADS, REFUSED, MENDED = "loads", "refused", "refused until edited"

# fmt: off
HANK_CASES = [
    (("", ""), LOADS, ""),
    (("=leaky", "=leaky # as in v3, more or less"), LOADS, ""),
    (("[upsample]", "[upsample] # twice"), LOADS, ""),
    (("layers=-1,1", "layers=-1 1,"), LOADS, ""),
    (("batch=8", "batch=8\n; batch = 4"), LOADS, ""),
    (("batch=8", "batch=8\nadam=1\nB1=0.9"), LOADS, ""),
    (("batch=8", "batch=8\nno key here"), LOADS, "warning stray-line net.cfg:3 ignores"),
    (("scales=.1,.1", "scales=1e-1,1e-1"), LOADS, "error bad-list net.cfg:12 reads 1,-1,1,-1. Write scales=0.1,0.1"),
    (("=0.001", "=1e-3"), MENDED, "error bad-number net.cfg:7 learning_rate=0.001"),
    (("batch=8", "batch=+8"), MENDED, "error bad-number net.cfg:2 batch=8"),
    (("batch=8", "batch=8 ; images"), MENDED, "error inline-comment net.cfg:2 refuses"),
    (("batch=8", "batch=8\n;batch=4"), MENDED, "error stray-line net.cfg:3 starts with #"),
    (("batch=8", "batch=8\nbatch=8"), MENDED, "error duplicate-key net.cfg:3 repeated"),
    (("batch=8", "batch=8\nmax_crop=320"), MENDED, "error host-key net.cfg:3 max_crop"),
    (("batch=8", "batch=8\nB1=0.9"), MENDED, "error host-key net.cfg:3 without adam=1"),
    (("batch=8", "batch=8\ngamma=0.9"), MENDED, "error host-key net.cfg:3 under policy=steps"),
    (("batch=8", "batch=8\nmy_note=1"), MENDED, "error unknown-key net.cfg:3 my_note"),
    (("batch=8", "batch=8\nmomentun=0.9"), MENDED, "error misspelt-key net.cfg:3 momentum=0.9"),
    (("mask=0,1", "mask=0,1\nshow_details=1"), MENDED, "error host-key net.cfg show_details"),
    (("activation=leaky\n[convolutional]\nfilters=14", "activation=silu\n[convolutional]\nfilters=14"), MENDED,
     "error fork-value net.cfg swish"),
    (("[upsample]", "[empty]\n[upsample]"), MENDED, "error host-section net.cfg layers=-1"),
    (("[upsample]", "[batchnorm]\n[upsample]"), REFUSED, "error host-section net.cfg batch_normalize=1"),
    (("[upsample]", SAM), REFUSED, "error bad-value net.cfg activation=mish"),
    (("width=64", "width=80"), REFUSED, "error host-size net.cfg:4 64 or 96"),
    ((DETECTOR, "[net]\ninputs=8\n[conn]\noutput=2\nactivation=relu\n"), REFUSED, "error darknet-fault net.cfg zero"),
]

PJREDDIE_CASES = [
    (("", ""), ""),
    ((DETECTOR, RESNET), ""),
    ((DETECTOR, "[net]\ninputs=8\n[rnn]\noutput=2\nactivation=relu\n"), ""),
    (("batch=8", "batch=8\ncenter=1"), ""),
    (("batch=8", "batch=8\nmosaic=1"), "warning host-key net.cfg:3 ignores it"),
    (("mask=0,1", "mask=0,1\nscale_x_y=1"), "warning host-key net.cfg ignores it"),
    (("mask=0,1", "mask=0,1\nscale_x_y=1.1"), "error host-key net.cfg another network"),
    (("layers=-3", "layers=-3\ngroups=2"), "error host-key net.cfg another network"),
    (("leaky\n[convolutional]\nfilters=14", "mish\n[convolutional]\nfilters=14"), "error fork-value net.cfg uses relu"),
    (("[upsample]", "[sam]\nfrom=-1\n[upsample]"), "error host-section net.cfg [sam]"),
    (("[upsample]", "[deconvolutional]\nfilters=4\nsize=2\nstride=2"), "note host-only net.cfg not checked"),
]
# fmt: on


def hank_loads(cfg):
    command = [sys.executable, "-S", "-c", LOAD, HANK_LIBRARY, cfg]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


class Hosts(Workspace):
    def assert_hank_loads(self, expected):
        if HANK_LIBRARY.exists():
            self.assertEqual(hank_loads(self.folder / "net.cfg"), expected)

    def test_hank_ai(self):
        for change, outcome, expected in HANK_CASES:
            with self.subTest(change[1][:60]):
                self.write({"net.cfg": DETECTOR.replace(*change)})
                self.assert_only(self.check("--host", "hank-ai"), expected)
                self.assert_hank_loads(outcome == LOADS)
                status = self.darkconv("edit", "net.cfg", "--host", "hank-ai", "--write").returncode
                self.assertEqual(status, int(outcome == REFUSED))
                self.assert_hank_loads(outcome != REFUSED)

    def test_extra_anchors_overrun_only_in_other_hosts(self):
        self.write({"net.cfg": (ANCHORS, ANCHORS + ", 40,40")})
        for host, severity in ("alexeyab", "warning"), ("hank-ai", "error"), ("pjreddie", "error"):
            self.assertEqual({found["severity"] for found in self.check("--host", host)["diagnostics"]}, {severity})

    def test_hank_ai_refuses_a_backbone(self):
        self.write({"w.weights": b"\0\0\0\0\2" + bytes(15) + b"\0\0\0\x3f" * (4 * 4 + 4 * 27)})
        self.assert_only(self.check("-w", "w.weights"), "note weights-backbone w.weights first 1 of")
        self.assert_only(self.check("-w", "w.weights", "--host", "hank-ai"), "error weights-short w.weights refuses")

    def test_pjreddie(self):
        for change, expected in PJREDDIE_CASES:
            with self.subTest(change[1][:60]):
                self.write({"net.cfg": DETECTOR.replace(*change)})
                self.assert_only(self.check("--host", "pjreddie"), expected)

    def test_as_darknet_takes_the_hosts_own_reading(self):
        self.write({"net.cfg": NET + DOWN + "[route]\nlayers=0\ngroups=2\n"})
        for host, channels in ("alexeyab", 2), ("pjreddie", 4):
            self.assertEqual(self.check("--host", host, "--as-darknet")["layers"][1]["output"]["c"], channels)

    def test_an_unknown_host_is_wrong_usage(self):
        self.assertEqual(self.darkconv("check", "net.cfg", "--host", "hank").returncode, 2)

    if HANK_LIBRARY.exists():

        def test_hank_ai_agrees_on_its_own_cfgs(self):
            cfgs = sorted(ROOT.glob("cfg/*.cfg"))
            self.assertTrue(cfgs)
            for cfg in cfgs:
                with self.subTest(cfg.name):
                    passes = self.darkconv("check", "--host", "hank-ai", str(cfg.resolve())).returncode == 0
                    self.assertEqual(passes, hank_loads(cfg))


if __name__ == "__main__":
    unittest.main()
