"""Mistakes that are easy to blame on the wrong thing."""

import struct
import subprocess
import unittest
from pathlib import Path

from workspace import ANCHORS, DARKCONV, DETECTOR, DOWN, NET, Workspace

ARRAYS = [
    "[[   10   10]\n [   14   14]\n [   20   20]\n [   28   28]]",
    "array([[10., 10.],\n       [14., 14.],\n       [20., 20.],\n       [28., 28.]])",
    "[\n  [10, 10],\n  [14, 14],\n  [20, 20],\n  [28, 28]\n]",
]
WRONG_HEADERS = {
    "20 bytes and is marked version 0.0": struct.pack("<iiiQ", 0, 0, 0, 640),
    "16 bytes and is marked version 0.2": struct.pack("<iiiI", 0, 2, 0, 640),
    "24 bytes": struct.pack("<iiiQi", 0, 2, 5, 640, 0),
    "40 bytes": struct.pack("<5q", 0, 2, 5, 640, 0),
    "no header": b"",
}


class Advice(Workspace):
    def test_a_wrong_header_is_named_and_repaired(self):
        count = self.check()["totals"]["weights_bytes"] // 4 - 5
        values = struct.pack(f"<{count}f", *(0.25 + i / 1024 for i in range(count)))
        for words, header in WRONG_HEADERS.items():
            self.setUp()
            self.write({"w.weights": header + values})
            self.assert_only(self.check("-w", "w.weights"), f"error weights-header w.weights {words}")
            self.assert_only(self.check("-w", "w.weights", "--repair", "new.weights"), "")
            sound = struct.pack("<iiiQ", 0, 2, 5, 640 if header else 0) + values
            self.assertEqual((self.folder / "new.weights").read_bytes(), sound)
        self.assertEqual(self.darkconv("check", "net.cfg", "-w", "w.weights", "--repair", "w.weights").returncode, 2)
        self.assertEqual((self.folder / "w.weights").read_bytes(), values)

        others = {sound[:-4]: "weights-short", sound[:-20]: "weights-short", sound + values[:4]: "weights-long"}
        for content, code in others.items():
            self.write({"w.weights": content})
            self.assert_only(self.check("-w", "w.weights"), f"error {code} w.weights the file")

    def test_weights_for_other_classes_get_the_whole_partial_command(self):
        self.write(
            {"w.weights": struct.pack("<iiiQ", 0, 2, 5, 0) + bytes(self.check()["totals"]["weights_bytes"] - 20)}
        )
        self.darkconv("edit", "net.cfg", "--classes", "3", "--write")
        command = "'darknet partial net.cfg w.weights backbone.conv.3 3'"
        self.assert_only(self.check("-w", "w.weights"), f"error weights-classes w.weights {command}")

    def test_anchors_printed_as_an_array_are_one_mistake(self):
        for array in ARRAYS:
            self.write({"net.cfg": DETECTOR.replace(ANCHORS, f"anchors={array}", 1)})
            self.assert_only(self.check(), "error bad-list net.cfg anchors=10,10,14,14,20,20,28,28")
            fixed = self.darkconv("edit", "net.cfg", "--out", "-").stdout
            self.assertEqual(fixed, DETECTOR.replace(ANCHORS, ANCHORS.replace(" ", ""), 1))

    def test_twice_the_anchors_may_be_decimal_commas(self):
        self.write({"net.cfg": (ANCHORS, "anchors=10,05,10,5, 14,1,14,75, 20,3,20,4, 28,6,28,15")})
        self.assertIn(
            "anchors=10.05,10.5, 14.1,14.75, 20.3,20.4, 28.6,28.15", self.check()["diagnostics"][0]["message"]
        )

    def test_a_lost_key_shows_what_darknet_really_uses(self):
        self.write({"net.cfg": NET + "[maxpool]\nsize=2\nstride=2,1\nstrideW=1\n"})
        pair, lost = self.check()["diagnostics"]
        self.assertIn("Darknet reads 2", pair["message"])
        self.assertIn("uses stride_x=2", lost["message"])
        self.assertEqual((pair["severity"], lost["severity"]), ("error", "error"))

    def test_a_route_hint_keeps_the_upsampled_branch(self):
        start = NET + 3 * DOWN + "[upsample]\n"
        same = "[conv]\nfilters=4\nsize=1\nactivation=leaky\n"
        hints = {
            f"[route]\nlayers=2\n{same}[route]\nlayers=-1,-3\n": "[route] of line 35, where layers=1 is the 16x16 map",
            "[route]\nlayers=0,-1\n": "layer 1 (-3 from here, line 20) is 16x16",
            "[route]\nlayers=-1,0\n": "layer 1 (-3 from here, line 20) is 16x16",
        }
        for rest, hint in hints.items():
            self.write({"net.cfg": start + rest})
            self.assert_only(self.check(), f"error shape-mismatch net.cfg {hint}")

    def test_mistakes_across_heads_and_forks(self):
        cases = [
            (("mask=2,3", "mask=2,3\nmax=500"), "error head-max net.cfg write max=500 in every head"),
            (("mask=0,1", "mask=1,2"), "note anchor-unused net.cfg anchor 0, and anchor 2 is in more than one"),
            (("[route]\nlayers=-3", "[route_lhalf]\nlayers=-3"), "error fork-section net.cfg groups=2 and group_id=0"),
            (("mask=2,3", "mask=2,3\nmap=lost.map"), "warning network-file net.cfg lost.map"),
        ]
        for change, expected in cases:
            self.write({"net.cfg": DETECTOR.replace(*change)})
            self.assert_only(self.check(), expected)
        self.write({"net.cfg": DETECTOR.replace(*cases[0][0])})
        self.assertEqual(self.darkconv("edit", "net.cfg", "--out", "-").stdout.count("max=500"), 2)
        for_inference = self.darkconv("shapes", "net.cfg")
        self.assertEqual(for_inference.returncode, 0)
        self.assertRegex(for_inference.stderr, "warning: max is 500")

    def test_a_full_disk_is_called_that(self):
        self.write({"long.cfg": DETECTOR + 4000 * "# more than a buffer\n"})
        commands = (
            "check net.cfg",
            "shapes net.cfg",
            "shapes net.cfg -f json",
            "edit long.cfg -o -",
            "edit net.cfg -c 3",
        )
        for command in commands:
            with Path("/dev/full").open("w") as full:
                arguments = [DARKCONV, *command.split()]
                done = subprocess.run(arguments, cwd=self.folder, stdout=full, stderr=subprocess.PIPE, check=False)
            self.assertEqual(done.returncode, 2, command)
            self.assertIn(b"No space left", done.stderr, command)


if __name__ == "__main__":
    unittest.main()
