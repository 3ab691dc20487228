"""check --data: one mistake in a set-up gives one diagnostic, and an ordinary oddity gives none."""

import struct
import unittest

from workspace import ANCHORS, CLASSIFIER, DATA, DETECTOR, DOWN, NET, Workspace, jpeg, png

BOX = "0 0.5 0.5 0.25 0.25\n"
LIST = "".join(f"img/p{i}.png\n" for i in range(4))
NO_LABELS = {f"img/p{i}.txt": None for i in range(4)}
REGION = NET + 3 * DOWN + "[conv]\nfilters=14\nsize=1\nactivation=linear\n[region]\nclasses=2\nnum=2\nanchors=2,2,3,3\n"
SQUEEZE = "[avgpool]\n[conv]\nbatch_normalize=1\nfilters=4\nsize=1\nactivation=relu\n[scale_channels]\nfrom=-3\n"


def label(text):
    return {"img/p0.txt": text}


def every_label(*boxes):
    return {f"img/p{i}.txt": f"{i % 2} {boxes[i % len(boxes)]}\n" for i in range(4)}


def fifth_image(name, content):
    return {"train.txt": LIST + f"img/{name}\n", f"img/{name}": content, "img/x.txt": BOX}


QUIET = [
    {},
    label(""),
    label("\r\n0\t.5\t5e-1  2.5E-1 +0.25 \r\n\r\n1 0.2 0.2 0.2 0.2"),
    label("0 0.8750005 0.124 0.25 0.25\n1 0.5 0.5 1.000001 1\n"),
    label(BOX + "1" + BOX[1:]),
    label("0 .5 .5 .2 .2\r1 .3 .3 .2 .2\r"),
    label("0 .5 .5 .2 .2 1 .3 .3 .2 .2 "),
    {"train.txt": LIST.replace("\n", "\r\n").strip(), "obj.names": "\ufeffred\r\nsky blue"},
    {"obj.data": "# mine\r\n" + DATA.replace("=", " = ").replace("\n", "\r\n")},
    {"obj.data": ("valid=train.txt\n", "")},
    fifth_image("x.jpg", jpeg(1)),
    fifth_image("x.jpg", png()),
    {"train.txt": "./JPEGImages/a b.png\n" + LIST, "JPEGImages/a b.png": png(), "labels/a b.txt": BOX},
    {"net.cfg": REGION},
    every_label("0.5 0.5 0.6 0.6", "0.45 0.5 0.55 0.6"),
]

# fmt: off
MISTAKES = [
    # The .data file
    ({"obj.data": "red\nblue\n"}, "error not-a-cfg obj.data no key at all"),
    ({"obj.data": "train: a\nval: b\nnc: 2\n"}, "error not-a-cfg obj.data YAML"),
    ({"obj.data": ("train=train.txt\n", "")}, "warning data-key obj.data data/train.txt"),
    ({"obj.data": ("names=obj.names\n", "")}, "warning data-key obj.data data/names.list"),
    ({"obj.data": ("=backup", "=runs/out")}, "error data-backup obj.data:5 runs/out"),
    ({"obj.data": ("=backup", "=obj.names")}, "error data-backup obj.data:5 Not a directory"),
    ({"obj.data": ("train=train.txt", "train=img")}, "error data-list obj.data:2 Is a directory"),
    ({"obj.data": ("valid=train", "valid=test")}, "error data-list obj.data:3 test.txt"),
    ({"train.txt": ""}, "error data-list obj.data:2 empty"),
    ({"obj.data": ("train=train.txt", 'train=".\\train.txt"')}, "error unknown-value obj.data:2 train=./train.txt"),
    # Lists
    ({"train.txt": LIST.replace("\n", "\r")}, "error data-text train.txt CR alone"),
    ({"train.txt": LIST + "\n"}, "warning list-line train.txt:5 blank"),
    ({"train.txt": "\ufeff" + LIST}, "warning data-text train.txt BOM"),
    ({"train.txt": LIST.encode("utf-16")}, "error data-text train.txt UTF-16"),
    ({"train.txt": ("/", "\\")}, "error list-line train.txt:1 4 times"),
    ({"train.txt": ("p1.png", "p1.png ")}, "error list-line train.txt:2 spaces"),
    ({"train.txt": ("img/p1.png", '"img/p1.png"')}, "error list-line train.txt:2 quotes"),
    ({"train.txt": ("p1.png", "p1.png 1,2,30,40,0")}, "error list-line train.txt:2 more follows"),
    ({"img/v.txt": "p0.png\np1.png\n", "obj.data": ("valid=train", "valid=img/v")}, "error list-line img/v.txt:1 img/"),
    # Images
    ({"img/p2.png": None}, "error image-missing train.txt:3 img/p2.png"),
    ({"train.txt": ("p2.png", "p2.jpg")}, "error image-missing train.txt:3 but img/p2.png does"),
    ({"img/p2.png": png()[:-20]}, "error image-damaged train.txt:3 cut"),
    ({"img/p2.png": "<html>"}, "error image-damaged train.txt:3 img/p2.png"),
    ({"img/p2.png": ""}, "error image-damaged train.txt:3 empty"),
    (fifth_image("x.jpg", jpeg(6)), "warning image-rotated train.txt:5 img/x.jpg"),
    (fifth_image("x.Png", png()), "error label-missing train.txt:5 '.Png'"),
    ({"v.txt": LIST + "gone.png\n", "obj.data": ("valid=train", "valid=v")}, "error image-missing v.txt:5 gone.png"),
    # Where the labels are
    (label(None), "warning label-missing train.txt:1 img/p0.txt"),
    (NO_LABELS, "error label-missing train.txt:1 4 times"),
    ({**label(None), "labels/p0.txt": BOX}, "error label-missing train.txt:1 labels/p0.txt"),
    ({**label(None), "img/p0.png.txt": BOX}, "error label-missing train.txt:1 p0.png.txt"),
    ({**label(None), "img/p0.xml": "<a/>"}, "error label-missing train.txt:1 convert"),
    ({"train.txt": LIST + "images/a/x.png\n", "images/a/x.png": png(), "labels/a/x.txt": BOX},
     "error label-missing train.txt:5 they are in labels/a/x.txt"),
    # What they hold
    (label(BOX + "2" + BOX[1:]), "error label-class img/p0.txt:2 0 to 1"),
    (label("-1" + BOX[1:]), "error label-class img/p0.txt:1 negative"),
    (label("traffic light" + BOX[1:]), "error label-class img/p0.txt:1 by name"),
    (label("0.0" + BOX[1:]), "error label-class img/p0.txt:1 whole number"),
    (label("0.5 0.5 0.25 0.25 0\n"), "error label-class img/p0.txt:1 comes first"),
    (label("0 32 32 16 16\n"), "error label-units img/p0.txt:1 pixels"),
    (label("0 0.5 0.5 -0.2 0.2\n"), "error label-units img/p0.txt:1 negative"),
    (label("0 1.3 0.5 0.2 0.2\n"), "error label-units img/p0.txt:1 outside"),
    (every_label("0.1 0.1 0.35 0.35", "0.4 0.4 0.6 0.6"), "error label-units img/p0.txt:1 corners"),
    (every_label("0.05 0.5 0.25 0.25", "0.5 0 0.2 0.3"), "error label-units img/p0.txt:1 top left"),
    (label(BOX.replace(".", ",")), "error label-syntax img/p0.txt:1 decimal commas"),
    (label(BOX.replace(" ", ",")), "error label-syntax img/p0.txt:1 plain spaces"),
    (label(BOX.strip() + " 0.9\n"), "error label-syntax img/p0.txt:1 6 columns"),
    (label("0 .1 .1 .5 .1 .5 .5 .1 .5\n"), "error label-syntax img/p0.txt:1 polygon"),
    (label("0 0.5 0.5 0.25\n"), "error label-syntax img/p0.txt:1 4 numbers"),
    (label("0 nan 0.5 0.25 0.25\n"), "error label-syntax img/p0.txt:1 NaN"),
    (label("class x y w h\n" + BOX), "error label-syntax img/p0.txt:1 header"),
    (label("[\n" + BOX), "error label-syntax img/p0.txt:1 not a box"),
    (label("\ufeff" + BOX), "error data-text img/p0.txt BOM"),
    (label("0 0.5 0.5 0 0.25\n"), "warning label-box img/p0.txt:1 empty"),
    (label(BOX + "1 .2 .2 .2 .2\n" + BOX), "warning label-box img/p0.txt:3 line 1"),
    (label("0 0.95 0.5 0.3 0.25\n"), "warning label-box img/p0.txt:1 10%"),
    (label(BOX + "0 0.5 0.5 0.01 0.25\n"), "note label-tiny img/p0.txt:2 0.64 x 16"),
    ({**label(BOX + "1" + BOX[1:]), "net.cfg": ("num=4", "num=4\nmax=1")}, "warning label-count img/p0.txt 2 boxes"),
    ({"img/p1.txt": BOX, "img/p3.txt": ""}, "warning class-examples train.txt 1 (blue)"),
    ({f"img/p{i}.txt": "" for i in range(4)}, "error class-examples train.txt nothing to learn"),
    # The run
    ({"net.cfg": ("max_batches=120\n", "")}, "warning run-length net.cfg:1 at once"),
    ({"net.cfg": ("batch=8", "batch=1")}, "warning run-batch net.cfg:2 refuses to train"),
    ({"net.cfg": DETECTOR.replace("ions=1", "ions=8").replace("[upsample]", SQUEEZE + "[upsample]")},
     "error run-batch net.cfg single value"),
    ({"net.cfg": (ANCHORS, "anchors=1.2,1.2, 1.8,1.8, 2.5,2.5, 3.5,3.5")}, "warning anchor-fit net.cfg grid cells"),
    ({"net.cfg": (ANCHORS, "anchors=.1,.1, .2,.2, .3,.3, .4,.4")}, "warning anchor-fit net.cfg fractions"),
    ({"net.cfg": REGION.replace("2,2,3,3", "16,16,24,24")}, "warning anchor-fit net.cfg seem to be in pixels"),
    ({"net.cfg": (ANCHORS, "anchors=60,3, 3,60, 50,50, 60,60")}, "warning anchor-fit net.cfg poor fit"),
]

CLASSIFIER_MISTAKES = [
    ({}, ""),
    ({"obj.names": "p0\nimg/p0\n", "train.txt": "img/p0.png\n"}, "warning class-in-path train.txt:1 is part of"),
    ({"train.txt": "p0/p1.png\n", "p0/p1.png": png()}, "warning class-in-path train.txt:1 two labels"),
    ({"train.txt": LIST}, "error class-in-path train.txt:3 no label"),
    ({"obj.names": "p0 \np1\n"}, "error data-names obj.names:1 spaces"),
    ({"obj.names": "\ufeffp0\np1\n"}, "error data-text obj.names BOM"),
    ({"obj.data": ("backup=", "top=5\nbackup=")}, "warning data-classes obj.data:5 top=1"),
    ({"obj.data": ("labels=", "names=")}, "error data-key obj.data data/labels.list"),
    ({"net.cfg": CLASSIFIER + "tree=t\n", "t": "p0 -1\np1 0\n"}, ""),
    ({"net.cfg": CLASSIFIER + "tree=t\n"}, "error network-file net.cfg cannot read t"),
    ({"net.cfg": CLASSIFIER + "tree=t\n", "t": "p0 1\np1 -1\n"}, "error network-file t:1 earlier node"),
    ({"net.cfg": CLASSIFIER + "tree=t\n", "t": "p0 -1\n"}, "error network-file net.cfg 1 lines"),
]
# fmt: on


class CheckData(Workspace):
    def try_each(self, cases, start=None):
        for files, expected in cases:
            with self.subTest(expected or str(files)[:200]):
                self.setUp()
                self.write(start or {})
                self.write(files)
                self.assert_only(self.check("--data", "obj.data"), expected)

    def test_ordinary_oddities_are_quiet(self):
        self.try_each((files, "") for files in QUIET)

    def test_one_mistake_gives_one_diagnostic(self):
        self.try_each(MISTAKES)

    def test_classifiers(self):
        start = {
            "net.cfg": CLASSIFIER,
            "obj.data": ("names=", "labels="),
            "obj.names": "p0\np1\n",
            "train.txt": "img/p0.png\nimg/p1.png\n",
        }
        self.try_each(CLASSIFIER_MISTAKES, start)

    def test_a_mistake_in_many_files_is_one_diagnostic(self):
        self.add_images(["0 32 32 16 16\n1 8 8 4 4\n"] * 50)
        expected = "(100 times in 50 files; also img/p1.txt:1, img/p2.txt:1, img/p3.txt:1, ...)"
        self.assert_only(self.check("--data", "obj.data"), f"error label-units img/p0.txt:1 {expected}")

    def test_files_are_looked_for_where_darknet_looks(self):
        self.write({"data/obj.data": DATA.replace("obj.names", "my.names"), "data/my.names": "a\nb\n"})
        self.assert_only(self.check("-d", "data/obj.data"), "warning data-folder data/obj.data:4 names=data/my.names")
        elsewhere = self.check("-d", "../obj.data", cfg="../net.cfg", folder="backup")
        self.assert_only(elsewhere, "warning data-folder ../obj.data:2 run Darknet there")
        self.assertEqual(elsewhere["data"]["boxes"], 4)

    def test_each_darknet_has_its_own_place_for_labels(self):
        self.write({"train.txt": LIST + "images/x.png\n", "images/x.png": png(), "labels/x.txt": BOX})
        self.assert_only(self.check("-d", "obj.data", "--host", "pjreddie"), "")
        self.assert_only(self.check("-d", "obj.data", "--host", "hank-ai"), "error label-missing train.txt:5 images/")

    def test_finished_weights_would_train_for_no_iterations(self):
        values = struct.pack("<f", 0.5) * (self.check()["totals"]["weights_bytes"] // 4 - 5)
        for seen, expected in (959, ""), (960, "warning run-length net.cfg:9 -clear"):
            self.write({"w.weights": struct.pack("<iiiQ", 0, 2, 5, seen) + values})
            self.assert_only(self.check("-d", "obj.data", "-w", "w.weights"), expected)

    def test_boxes_that_no_head_learns_are_counted(self):
        self.write({"net.cfg": ("mask=0,1", "mask=0,2")})
        note, warning = self.check("-d", "obj.data")["diagnostics"]
        self.assertEqual((note["code"], warning["code"]), ("anchor-unused", "anchor-fit"))
        self.assertIn("4 of the 4 boxes", warning["message"])

    def test_the_summary_counts_what_training_sees(self):
        self.add_images(["0 .5 .5 .25 .5\n1 .2 .2 .25 .25\n", "", "1 .5 .5 .5 .75\n"], png(128, 64))
        self.write({"v.txt": "img/p0.png\n", "obj.data": ("valid=train", "valid=v"), "obj.names": "red\n\x1b[2J\n"})
        self.write({"net.cfg": ("batch=8", "batch=8\nletter_box=1")})
        summary = self.check("-d", "obj.data")["data"]
        counts = [summary[key] for key in ("train_images", "valid_images", "background_images", "boxes", "most_boxes")]
        self.assertEqual(counts, [3, 1, 1, 3, 2])
        self.assertEqual([(each["train"], each["valid"]) for each in summary["classes"]], [(1, 1), (2, 1)])
        self.assertEqual(summary["box_height"], {"p5": 8, "median": 16, "p95": 24})
        shown = self.darkconv("check", "net.cfg", "-d", "obj.data").stdout
        self.assertIn("median 16x16", shown)
        self.assertNotIn("\x1b", shown)


if __name__ == "__main__":
    unittest.main()
