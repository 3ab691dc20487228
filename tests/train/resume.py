"""A run repeats exactly, however it is stopped and taken up again."""

import os
import shutil
import signal
import struct
import subprocess
import time
import unittest
from pathlib import Path

from shapes import DARKCONV, Shapes, classifier, detector, section

HARD_TO_REPEAT = detector(
    head_keys={"random": 1.3},
    max_batches=130,
    batch=4,
    subdivisions=2,
    mosaic=1,
    hue=0.05,
    gaussian_noise=5,
    resize_step=8,
)
STORED = Path(__file__).with_name("state-1")


class Resume(Shapes):
    def weights(self, kind="final"):
        return (self.backup / f"net_{kind}.weights").read_bytes()

    def iteration_of_last(self):
        exists = (self.backup / "net_last.weights").exists()
        return struct.unpack_from("<Q", self.weights("last"), 12)[0] // 4 if exists else 0

    def stop_a_run(self, cfg, stop):
        """The numbered file of iteration 25 is a pipe, so the run waits there until it is read."""
        self.write("net.cfg", cfg)
        self.write_data(savelast=10, saveweights=25)
        shutil.rmtree(self.backup, ignore_errors=True)
        self.backup.mkdir()
        pipe = self.backup / "net_25.weights"
        os.mkfifo(pipe)
        command = [DARKCONV, "train", "obj.data", "net.cfg", "--seed", "1"]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            while self.iteration_of_last() < 20 and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(stop)
            reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
            output = process.communicate()[0]
            os.close(reader)
        pipe.unlink()
        self.assertEqual(process.returncode, -stop)
        self.assertIn(self.iteration_of_last(), range(20, 26))
        return output

    def test_a_stopped_run_ends_as_one_that_was_not(self):
        for cfg, stop in (
            (HARD_TO_REPEAT, signal.SIGKILL),
            (classifier(max_batches=40, batch=4, adam=1), signal.SIGINT),
        ):
            self.train(cfg, "--restart")
            expected = self.weights(), self.weights("best")
            output = self.stop_a_run(cfg, stop)
            self.assertEqual("Run the same command to go on" in output, stop == signal.SIGINT)
            self.assertIn("Resuming", self.train(cfg).stdout)
            self.assertEqual((self.weights(), self.weights("best")), expected)

    def test_a_kill_between_the_two_files_loses_nothing(self):
        self.train(classifier(max_batches=20, batch=4, policy="constant"))
        older = self.weights("last")
        self.train(classifier(max_batches=30, batch=4, policy="constant"))
        (self.backup / "net_last.weights").write_bytes(older)
        longest = classifier(max_batches=40, batch=4, policy="constant")
        self.assertIn("from iteration 30", self.train(longest, "backup/net_last.weights").stdout)
        resumed = self.weights()
        self.assertIn("already finished", self.train(longest).stdout)
        self.assertEqual(self.weights(), resumed)
        self.assertIn("Training", self.train(longest, "--restart").stdout)
        self.assertEqual(self.weights(), resumed)
        self.assertIn("will replace this file", self.train(longest, seed=2).stderr)
        self.assertNotEqual(self.weights(), resumed)

    def test_an_unfinished_run_is_never_replaced_by_mistake(self):
        cfg = classifier(max_batches=40, batch=4)
        self.train(cfg)
        shutil.copy(self.backup / "net_final.weights", self.folder / "other.weights")
        self.stop_a_run(cfg, signal.SIGKILL)
        last = self.weights("last")
        self.assertIn("another seed", self.train(cfg, seed=2, status=1).stderr)
        self.assertIn("other weights", self.train(cfg, "other.weights", "--clear", status=1).stderr)
        self.assertIn("other layers", self.train(cfg.replace("filters=8", "filters=4"), status=1).stderr)

        path = self.backup / "net_last.state"
        state = path.read_bytes()
        flipped = state[:9000] + bytes([state[9000] ^ 1]) + state[9001:]
        newer = state[:8] + b"\2" + state[9:]
        for damaged, words in (
            (state[:-9], "cut short"),
            (flipped, "damaged"),
            (newer, "later version"),
            (b"", "not the"),
        ):
            path.write_bytes(damaged)
            self.assertIn(words, self.train(cfg, status=1).stderr)
        self.assertEqual(self.weights("last"), last)

    def test_divergence_keeps_the_last_good_weights(self):
        self.write_data(savelast=5)
        cfg = detector(max_batches=40, batch=4, policy="steps", steps="12,13", scales="1e20,1e18")
        self.assertIn("diverged", self.train(cfg, "--as-darknet", status=1).stderr)
        self.assertEqual(self.iteration_of_last(), 10)
        self.assertIn("from iteration 10", self.train(detector(max_batches=20, batch=4)).stdout)

    def test_a_state_of_version_1_still_resumes(self):
        """This network saved it after 3 iterations. At a rate of nearly 0, the weights stay those of the state."""
        shutil.copytree(STORED, self.backup)
        stored = self.weights("last")
        cfg = section("net", batch=4, width=8, height=8, channels=3, max_batches=4, learning_rate=1e-30)
        cfg += section("convolutional", filters=2, size=1, activation="linear") + "[avgpool]\n[softmax]\n"
        self.assertIn("from iteration 3", self.train(cfg).stdout)
        self.assertEqual(self.weights()[20:], stored[20:])
        self.assertEqual(len((self.backup / "net_history.csv").read_text().splitlines()), 5)


if __name__ == "__main__":
    unittest.main()
