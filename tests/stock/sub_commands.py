"""Darknet's sub-commands, run by its own executable and by `darkconv darknet`: results, messages and status agree."""

import shutil
import sys
import unittest
from pathlib import Path

from workshop import BACKBONE, LIBRARY, Workshop, classifier, convolution, detector, floats, net_section

STOCK = Path(LIBRARY).with_name("darknet")
FILES = "obj.data net.cfg net.weights"


class SubCommands(Workshop):
    def setUp(self):
        super().setUp()
        for name in ("results", "data/labels"):
            (self.folder / name).mkdir(parents=True)

    def prepare(self, kind, cfg):
        self.expect(self.train(kind, cfg), 0)
        shutil.copy(self.backup / "net_final.weights", self.folder / "net.weights")

    def compare(self, line, status=0, writes=None):
        """`writes` names a file that the command makes."""
        with self.subTest(line):
            stock = self.start(STOCK, *line.split())
            self.assertEqual(stock.returncode, status, stock.stderr)
            if writes:
                stocks_file = (self.folder / writes).rename(self.folder / "stocks")
            self.expect_the_same(stock, self.darknet(*line.split()))
            if writes and writes.endswith(".weights"):
                self.assertEqual(floats(self.folder / writes), floats(stocks_file))
            elif writes:
                self.expect_the_same_text(stocks_file.read_text(), (self.folder / writes).read_text())

    def test_a_detector(self):
        self.prepare("detector", detector(max_batches=150))
        self.compare(f"detector test {FILES} img/red0.png -dont_show -ext_output -out r.json", writes="r.json")
        self.compare(f"-i 0 detector map {FILES}")
        self.compare(f"detector recall {FILES}")
        self.compare(f"detector valid {FILES}", writes="results/comp4_det_test_red.txt")
        self.compare(f"detector draw {FILES} img/red0.png -dont_show", status=1)

    def test_a_classifier(self):
        self.prepare("classifier", classifier(max_batches=30))
        self.compare(f"classifier predict {FILES} img/red0.png")
        for action in ("valid", "valid10"):
            self.compare(f"classifier {action} {FILES}")

    def test_the_tools_for_weights(self):
        self.prepare("classifier", classifier())
        self.compare("ops net.cfg")
        self.compare("speed net.cfg 2")
        self.compare("statistics net.cfg net.weights")
        self.compare("partial net.cfg net.weights out.weights 2", writes="out.weights")
        for tool in ("rgbgr", "rescale"):
            self.compare(f"{tool} net.cfg net.weights out.weights", writes="out.weights")
        self.compare("average net.cfg out.weights net.weights net.weights", writes="out.weights")

    def test_what_fails_in_stock_fails_alike(self):
        self.write("net.cfg", detector(batch=1))
        self.compare("detector train obj.data net.cfg -dont_show", status=1)
        self.compare("detector train absent.data net.cfg -dont_show", status=1)
        self.compare("detector test obj.data absent.cfg", status=1)
        self.compare("detector map obj.data net.cfg absent.weights", status=1)
        self.compare("detector nonsense obj.data net.cfg")
        self.compare("-nonsense")

    def test_odd_networks_that_stock_runs(self):
        detection = "[connected]\noutput=10\nactivation=linear\n[detection]\nclasses=0\ncoords=4\nside=1\nnum=2\n"
        overhang = net_section(width=2, height=2) + convolution(2) + "[maxpool]\nsize=3\nstride=3\npadding=0\n"
        for cfg in (detector().replace("8,8,", "0,0,"), net_section() + BACKBONE + detection, overhang):
            self.write("net.cfg", cfg)
            self.compare("speed net.cfg 1")

    def test_training_ends_alike(self):
        """Its numbers differ: stock's gradients are wrong, and the seed is the time."""
        for kind, cfg in (("detector", detector()), ("classifier", classifier())):
            self.write("net.cfg", cfg)
            line = (kind, "train", "obj.data", "net.cfg", "-dont_show")
            self.expect(self.start(STOCK, *line), 0, "Saving weights to backup/net_final.weights")
            stocks_file = (self.backup / "net_final.weights").rename(self.folder / "stocks").read_bytes()
            self.expect(self.darknet(*line), 0, "Saving weights to backup/net_final.weights")
            ours = (self.backup / "net_final.weights").read_bytes()
            self.assertEqual((len(ours), ours[:20]), (len(stocks_file), stocks_file[:20]))
            self.assertEqual([path.name for path in self.backup.iterdir()], ["net_final.weights"])


if __name__ == "__main__":
    if not STOCK.exists() or b"dc_darknet_attach" in STOCK.read_bytes():
        print("skipped: there is no stock executable beside the library")
        sys.exit(77)
    unittest.main()
