"""edit --data and edit --set."""

import random
import re
import subprocess
import unittest

from workspace import ANCHORS, CLASSIFIER, DETECTOR, DOWN, NET, Workspace

SIZES = [(4, 6), (12, 8), (16, 30), (48, 40)]


class Edit(Workspace):
    def edited(self, *args):
        done = self.darkconv("edit", "net.cfg", "--out", "-", *args)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def values(self, text, key):
        return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)

    def add_clusters(self):
        rng = random.Random(1)

        def box(i):
            width, height = (side * rng.uniform(0.97, 1.03) / 64 for side in SIZES[i % 4])
            return f"{i % 5} 0.5 0.5 {width} {height}\n"

        self.add_images(["".join(map(box, range(count))) for count in (20, 40, 260)])
        self.write({"obj.data": ("classes=2", "classes=5"), "obj.names": "a\nb\nc\nd\ne\n"})

    def test_a_cfg_is_prepared_for_its_data(self):
        self.add_clusters()
        self.write({"net.cfg": DETECTOR.replace("batch=8", "batch=1").replace("mask=2,3", "mask=1,0")})
        self.write({"net.cfg": ("num=4", "num=4\ncounters_per_class=1,2")})
        text = self.edited("--data", "obj.data")
        expected = {
            "classes": ["5", "5"],
            "filters": ["4", "4", "4", "20", "20"],
            "max": ["300", "300"],
            "anchors": 2 * ["4,6, 12,8, 16,30, 48,40"],
            "mask": ["2,3", "0,1"],
            "counters_per_class": 2 * ["64,64,64,64,64"],
            "batch": ["64"],
            "max_batches": ["10000"],
            "steps": ["8000,9000"],
        }
        self.assertEqual({key: self.values(text, key) for key in expected}, expected)
        reasons = self.darkconv("edit", "net.cfg", "--data", "obj.data", "--write").stderr
        self.assertIn("an image has up to 260 boxes", reasons)
        self.assert_only(self.check("--data", "obj.data"), "")
        self.assertIn("nothing to change", self.darkconv("edit", "net.cfg", "--data", "obj.data").stderr)

    def test_anchors_follow_the_size_and_the_heads_units(self):
        self.add_clusters()
        wide = self.edited("--data", "obj.data", "--size", "128x64")
        self.assertEqual(self.values(wide, "anchors")[0], "8,6, 24,8, 32,30, 96,40")
        region = "[conv]\nfilters=28\nsize=1\nactivation=linear\n[region]\nclasses=2\nnum=4\n" + ANCHORS
        self.write({"net.cfg": NET + 2 * DOWN + region})
        [cells] = self.values(self.edited("--data", "obj.data"), "anchors")
        self.assertEqual([round(4 * float(value)) for value in cells.split(",")], [*sum(SIZES, ())])

    def test_boxes_of_one_size_get_a_spread_of_anchors(self):
        self.assertEqual(self.values(self.edited("--data", "obj.data"), "anchors")[0], "13,13, 16,16, 20,20, 25,25")

    def test_keys_set_by_hand_stay(self):
        text = self.edited("--data", "obj.data", "--set", "max_batches=500")
        self.assertEqual((self.values(text, "max_batches"), self.values(text, "steps")), (["500"], ["400,450"]))

    def test_a_classifier_gets_its_classes(self):
        self.write({"net.cfg": CLASSIFIER, "obj.data": "train=train.txt\nlabels=l\n", "l": "p0\np1\np2\np3\n"})
        self.write({"obj.data": ("train=", "classes=4\ntrain=")})
        self.assertEqual(self.values(self.edited("--data", "obj.data"), "filters"), ["4", "4"])

    def test_a_data_set_with_errors_changes_nothing(self):
        for files in {"obj.names": "a\nb\nc\n"}, {f"img/p{i}.txt": "0 32 32 16 16" for i in range(4)}:
            self.setUp()
            self.write(files)
            self.assertEqual(self.darkconv("edit", "net.cfg", "--data", "obj.data", "--write").returncode, 1)
            self.assertEqual((self.folder / "net.cfg").read_text(), DETECTOR)

    def test_set_changes_adds_and_removes_keys(self):
        line = DETECTOR.splitlines().index("mask=2,3") + 1
        settings = ["batch=4", "batch=16", "burn_in=", "flip=0", f"{line}:jitter=.3"]
        expected = DETECTOR.replace("batch=8", "batch=16").replace("burn_in=10\n", "")
        expected = expected.replace("[net]", "[net]\nflip=0").replace("[yolo]", "[yolo]\njitter=.3", 1)
        self.assertEqual(self.edited(*(f"--set={setting}" for setting in settings)), expected)

    def test_a_setting_that_breaks_the_cfg_is_refused(self):
        cases = {
            "bacth=4": (1, "did you mean batch?"),
            "jitter=.3": (1, "LINE:jitter=.3"),
            "subdivisions=3": (1, "does not divide"),
            "batch=8\n[maxpool]": (1, "more than one line"),
            "999:size=1": (1, "no line 999"),
            "batch": (2, "KEY=VALUE"),
        }
        for setting, (status, words) in cases.items():
            done = self.darkconv("edit", "net.cfg", "--set", setting, "--write")
            self.assertEqual(done.returncode, status, setting)
            self.assertIn(words, done.stderr)
            self.assertEqual((self.folder / "net.cfg").read_text(), DETECTOR)

    def test_the_diff_applies_whatever_the_files_name(self):
        for name in "my net.cfg", 'tab\t"é\\.cfg':
            self.write({name: DETECTOR})
            diff = self.darkconv("edit", name, "--set", "batch=16").stdout
            subprocess.run(["patch", "-s", "-p0"], input=diff, text=True, cwd=self.folder, check=True)
            self.assertEqual((self.folder / name).read_text(), DETECTOR.replace("batch=8", "batch=16"))


if __name__ == "__main__":
    unittest.main()
