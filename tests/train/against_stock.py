"""score and predict beside AlexeyAB's Darknet, and our loader inside it."""

import json
import os
import re
import unittest

from shapes import Shapes, classifier, detector

FILES = ("obj.data", "net.cfg", "backup/net_final.weights")


class AgainstStock(Shapes):
    def darknet(self, *arguments, **options):
        root = os.environ["HOST_LIBRARY"]
        options |= {"LD_PRELOAD": os.environ.get("PRELOAD", ""), "ASAN_OPTIONS": "detect_leaks=0"}
        return self.darkconv("darknet", "--root", root, *arguments, **options)

    def darknets_map(self, *arguments, setting="off"):
        output = self.darknet("detector", "map", *FILES, *arguments, DARKCONV=setting).stdout
        counts = re.search(r"TP = (\d+), FP = (\d+), FN", output)
        return float(re.search(r"\(mAP@[\d.]+\) = ([\d.]+)", output)[1]), int(counts[1]), int(counts[2])

    def expect_stocks_score(self, ours, *stocks):
        score, (mean, right, wrong) = self.score(*ours), self.darknets_map(*stocks)
        self.assertTrue(0.02 < mean < 0.99, f"a score of {mean} shows little")
        self.assertAlmostEqual(score["map"], mean, delta=0.002)
        self.assertEqual((score["true_positives"], score["false_positives"]), (right, wrong))
        return mean

    def expect_stocks_boxes(self, letterbox):
        arguments = ["valid/1_green.ppm", "-thresh", 0.02, "-dont_show", "-out", "stock.json"]
        self.darknet("detector", "test", *FILES, *arguments, *["-letter_box"] * letterbox, DARKCONV="off")
        stocks = json.loads((self.folder / "stock.json").read_text())[0]["objects"]
        stocks.sort(key=lambda box: -box["confidence"])
        ours = self.predictions("valid/1_green.ppm", "--threshold", 0.02)[0]["boxes"]
        self.assertGreater(len(ours), 1)
        for box, stock in zip(ours, stocks, strict=True):
            found = box["class"], box["confidence"], box["x"], box["y"], box["width"], box["height"]
            expected = stock["class_id"], stock["confidence"], *stock["relative_coordinates"].values()
            for first, second in zip(found, expected, strict=True):
                self.assertAlmostEqual(first, second, delta=1e-4)

    def test_each_head_gives_stocks_boxes_and_score(self):
        for head, head_keys, letterbox in (
            ("yolo", {}, False),
            ("yolo", {"nms_kind": "greedynms", "scale_x_y": 1.2}, True),
            (
                "yolo",
                {"nms_kind": "diounms", "beta_nms": 0.9, "new_coords": 1, "iou_loss": "ciou", "scale_x_y": 2},
                False,
            ),
            ("region", {"softmax": 1, "object_scale": 5, "bias_match": 1}, True),
        ):
            with self.subTest(head=head, keys=head_keys):
                self.train(detector(head, head_keys, max_batches=50, letter_box=int(letterbox)), "--restart")
                mean = self.expect_stocks_score(["--iou", 0.6], "-iou_thresh", 0.6)
                self.expect_stocks_boxes(letterbox)
                self.assertAlmostEqual(self.darknets_map("-iou_thresh", 0.6, setting="on")[0], mean, delta=0.002)
        self.expect_stocks_score(["--points", 11, "--iou", 0.6], "-points", 11, "-iou_thresh", 0.6)

    def test_a_gaussian_head_gives_stocks_boxes(self):
        """The engine cannot train one, but these weights are as many as those of a [yolo] head with six classes."""
        self.write("obj.names", "\n".join("abcdef"))
        self.write_data(classes=6)
        self.train(detector(head_keys={"classes": 6}, max_batches=12))
        self.write("obj.names", "a\nb\n")
        self.write_data()
        self.write("net.cfg", detector("Gaussian_yolo", {"yolo_point": "left_top"}))
        self.expect_stocks_boxes(letterbox=False)

    def test_mosaics_train_in_darknet_and_a_bad_image_is_named_once(self):
        (self.folder / "train/3_green.ppm").write_text("P6 48 40 255\n")
        self.write("net.cfg", detector(mosaic=1, max_batches=200))
        errors = self.darknet("detector", "train", *FILES[:2], "-dont_show").stderr
        self.assertEqual(errors.count("train/3_green.ppm: warning: this file is cut short, and is skipped"), 1)
        self.assertIn("darkconv: 1 image could not be read", errors)
        # Darknet seeds itself from the clock, so this asks only that the boxes were learnt roughly.
        self.assertGreater(self.darknets_map("-iou_thresh", 0.2)[0], 0.7)

    def test_a_classifier_trains_in_darknet(self):
        self.write("net.cfg", classifier(max_batches=60))
        self.assertIn(
            "loading the training images", self.darknet("classifier", "train", *FILES[:2], "-dont_show").stderr
        )
        self.assertEqual(self.score()["top1"], 1)

    def test_what_is_not_covered_stays_with_darknet(self):
        command = ("detector", "train", *FILES[:2], "-dont_show")
        self.write("net.cfg", detector(max_batches=2, burn_in=0))
        self.assertNotIn("loading the training images", self.darknet(*command, DARKCONV_LOADER="off").stderr)
        self.assertIn("Darknet's own loader stays, for -show_imgs", self.darknet(*command, "-show_imgs").stderr)

    def test_darknet_decodes_the_formats_that_we_do_not(self):
        path = self.folder / "train/3_green.ppm"
        header = bytes([0, 0, 2, *[0] * 9, 48, 0, 40, 0, 24, 32])  # TGA
        path.write_bytes(header + path.read_bytes()[-48 * 40 * 3 :])
        self.write("train.txt", "train/2_red.ppm\ntrain/3_green.ppm\ntrain/4_red.ppm\n")
        self.write("net.cfg", detector(max_batches=12))
        self.assertNotIn("image-skipped", self.darknet("detector", "train", *FILES[:2], "-dont_show").stderr)


if __name__ == "__main__":
    unittest.main()
