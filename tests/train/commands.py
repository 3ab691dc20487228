"""train, score and predict, as a user runs them."""

import csv
import shutil
import struct
import unittest
from xml.etree import ElementTree

from shapes import HEIGHT, NAMES, WIDTH, Shapes, classifier, detector


class Commands(Shapes):
    def test_a_detector_learns_to_find_the_rectangles(self):
        output = self.train(detector(), "--score-every", 100).stdout
        self.assertNotIn("\r", output)
        self.assertRegex(output, r"100/300 +loss [\d.]+ +[\d.]+ images/s +.* left +mAP [\d.]+%\n")
        score = self.score(weights="backup/net_best.weights")
        self.assertGreater(score["map"], 0.95)
        self.assertEqual([(each["name"], each["truths"]) for each in score["classes"]], [("red", 15), ("green", 15)])
        self.assertLess(self.score("--iou", 0.95)["map"], 0.5)

        with (self.backup / "net_history.csv").open() as stream:
            rows = list(csv.DictReader(stream))
        self.assertEqual([int(row["iteration"]) for row in rows], list(range(1, 301)))
        self.assertAlmostEqual(float(rows[149]["rate"]), 0.01)
        self.assertAlmostEqual(max(float(row["mAP"] or 0) for row in rows), score["map"], places=3)
        chart = ElementTree.parse(self.backup / "net_chart.svg")
        self.assertEqual(len(chart.findall("{*}circle")), 3)

        images = self.predictions("valid", "--data", "obj.data", "--labels", "new/labels", "--draw", "drawn")
        self.assertEqual([image["file"] for image in images], (self.folder / "valid.txt").read_text().split())
        errors = []
        for image in images:
            box = image["boxes"][0]
            self.assertIn(box["name"], image["file"])
            edges = [box[side] for side in ("left", "top", "right", "bottom")]
            errors += [abs(a - b) for a, b in zip(edges, self.edges[image["file"]], strict=True)]
        self.assertLess(sum(errors) / len(errors), 2)
        label = (self.folder / "new/labels/29_green.txt").read_text().split()
        self.assertEqual(label[0], "1")
        self.assertAlmostEqual(float(label[3]) * WIDTH, box["right"] - box["left"], delta=0.11)
        drawn = (self.folder / "drawn/29_green_predicted.png").read_bytes()
        self.assertEqual(struct.unpack_from(">II", drawn, 16), (WIDTH, HEIGHT))
        self.assertGreater(len(self.predictions("valid/1_green.ppm", "--overlap", 1, "--threshold", 0)[0]["boxes"]), 60)

    def test_a_classifier_learns_the_colours(self):
        self.train(classifier(max_batches=60, subdivisions=2, cutmix=1, label_smooth_eps=0.1))
        score = self.score("--top", 2)
        self.assertEqual((score["top1"], score["topk"], score["images"]), (1, 1, 30))
        answers = self.predictions("valid/1_green.ppm", "--names", "obj.names", "--top", 5)[0]["classes"]
        self.assertEqual([answer["name"] for answer in answers], ["green", "red"])
        self.assertAlmostEqual(sum(answer["confidence"] for answer in answers), 1, places=4)
        self.assertIn("is a classifier", self.predict("valid", "--labels", "out", status=2).stderr)

    def test_fine_tuning(self):
        self.train(detector(max_batches=12))
        shutil.move(self.backup, self.folder / "first")
        self.assertIn("--clear", self.train(detector(max_batches=12), "first/net_final.weights", status=1).stderr)
        self.assertIn("from iteration 12", self.train(detector(max_batches=14), "first/net_final.weights").stdout)

        self.train(detector(max_batches=12, learning_rate=1e-30), "first/net_final.weights", "--clear", "--restart")
        before, after = ((self.folder / part / "net_final.weights").read_bytes() for part in ("first", "backup"))
        self.assertEqual(before[-100:], after[-100:])

        self.write("obj.names", "red\ngreen\nblue\n")
        self.write_data(classes=3, backup="more")
        result = self.train(detector(head_keys={"classes": 3}, max_batches=12), "first/net_final.weights")
        self.assertIn("weights-new-heads", result.stderr)
        self.assertIn(" 1/12 ", result.stdout)

    def test_bad_images_are_named_once_and_counted(self):
        for path in ("train/3_green.ppm", "valid/4_red.ppm"):
            (self.folder / path).write_bytes((self.folder / path).read_bytes()[:500])
        result = self.train(detector(max_batches=60), "--score-every", 20)
        for path in ("train/3_green.ppm", "valid/4_red.ppm"):
            self.assertEqual(result.stderr.count(f"{path}: warning: this file is cut short, and is skipped"), 1)
        self.assertIn("Skipped 1 training and 1 validation images", result.stdout)
        score = self.score()
        self.assertEqual((score["images"], score["skipped"], score["truths"]), (29, 1, 29))
        self.assertIn("29 images; 1 more could not be read", self.predict("valid").stderr)
        self.assertIn("does not exist", self.predict("missing.jpg", status=1).stderr)

        for path in self.folder.glob("*/[1-7]*.ppm"):
            path.write_text("<html>")
        self.assertIn(
            "most of", self.darkconv("score", "obj.data", "net.cfg", "backup/net_final.weights", status=1).stderr
        )
        self.train(detector(max_batches=60), "--restart", status=1)

    def test_predict_loses_no_file(self):
        self.train(detector(max_batches=12))
        labelled = (self.folder / "valid/0_red.txt").read_text()
        self.assertIn("--replace-labels", self.predict("valid", "--labels", "valid", status=1).stderr)
        self.assertEqual((self.folder / "valid/0_red.txt").read_text(), labelled)
        self.assertIn("two images have this name", self.predict("train", "valid", "--draw", "out", status=1).stderr)
        self.assertFalse((self.folder / "out").exists())
        self.predict("valid", "--labels", "valid", "--replace-labels")
        self.assertNotEqual((self.folder / "valid/0_red.txt").read_text(), labelled)
        self.assertIn("cannot write", self.predict("valid", "--draw", "obj.data/out", status=2).stderr)

    def test_names_stay_text(self):
        cfg = "<b>&'\x1b.cfg"
        self.write(cfg, detector(max_batches=12))
        self.assertNotIn("\x1b", self.darkconv("train", "obj.data", cfg).stdout)
        chart = ElementTree.parse(self.backup / cfg.replace(".cfg", "_chart.svg"))
        self.assertTrue(chart.find("{*}text").text.startswith("<b>&'"))

        self.train(detector(max_batches=12))
        self.write("obj.names", f'{NAMES[0]}, "dark"\n绿色\n')
        arguments = ("valid/0_red.ppm", "--names", "obj.names", "--threshold", 0, "--draw", "out")
        rows = csv.DictReader(self.predict(*arguments, "-f", "csv").stdout.splitlines())
        self.assertEqual({row["class"] for row in rows}, {'red, "dark"', "绿色"})

    def test_what_cannot_train_is_refused_before_it_starts(self):
        self.assertIn("max_batches", self.train(detector(max_batches=0, policy="constant"), status=1).stderr)
        self.assertIn("sequences", self.train(detector(track=1), status=1).stderr)
        self.assertIn("--seed", self.train(detector(), seed=-1, status=2).stderr)
        self.write_data(train="missing.txt")
        self.assertIn("missing.txt", self.train(detector(), status=1).stderr)
        self.assertEqual(list(self.folder.glob("backup/*")), [])


if __name__ == "__main__":
    unittest.main()
