"""No run of Darknet's own train commands is lost."""

import math
import os
import signal
import time
import unittest

from workshop import (
    BACKBONE,
    DARKCONV,
    LIBRARY,
    POOL,
    Workshop,
    classifier,
    convolution,
    detector,
    floats,
    images_seen,
    net_section,
    yolo_head,
)

KINDS = (("detector", detector), ("classifier", classifier))


class Training(Workshop):
    def saved(self):
        return sorted(path.name for path in self.backup.iterdir())

    def test_a_diverged_run_stops_and_keeps_its_good_file(self):
        for kind, network in KINDS:
            result = self.train(kind, network(max_batches=250, policy="steps", steps=110, scales=1e38))
            self.expect(result, 1, "NaN or infinity after iteration 11", "net_last.weights is left", "learning_rate")
            self.assertEqual(self.saved(), ["net_last.weights"])
            self.assertEqual(images_seen(self.backup / "net_last.weights"), 200)
            self.assertTrue(all(map(math.isfinite, floats(self.backup / "net_last.weights"))))
            (self.backup / "net_last.weights").unlink()

    def test_a_missing_backup_folder_is_made(self):
        for kind, network in KINDS:
            self.write_data(backup=f"runs/{kind}/")
            self.expect(self.train(kind, network()), 0, f"made the backup folder runs/{kind}/")
            self.assertEqual(os.listdir(self.folder / "runs" / kind), ["net_final.weights"])

    def test_a_backup_folder_that_cannot_work_stops_the_run_before_it_starts(self):
        (self.backup / "net_final.weights").mkdir()
        for folder, message in (("train.txt/a", "Not a directory"), ("backup", "a directory"), ("a" * 240, "as long")):
            self.write_data(backup=folder)
            result = self.train("detector", detector())
            self.expect(result, 1, message)
            self.assertNotIn("avg loss", result.stdout)

    def test_bad_labels_stop_the_run_before_it_starts_unless_they_are_few(self):
        self.write("img/red0.txt", "0 16 16 12 12\n")
        self.expect(self.train("detector", detector()), 0, "img/red0.txt:1", "warning")
        for label in self.folder.glob("img/*.txt"):
            label.write_text("0 16 16 12 12\n")
        result = self.train("detector", detector())
        self.expect(result, 1, "pixels", "stopped before training")
        self.assertNotIn("avg loss", result.stdout)
        self.expect(self.train("detector", detector(), DARKCONV_AS_DARKNET="1"), 0)

    def test_heads_whose_max_differs_stop_the_run_before_it_starts(self):
        result = self.train("detector", detector().replace("[yolo]\n", "[yolo]\nmax=500\n", 1))
        self.expect(result, 1, "error: max is 500", "stopped before training")

    def test_what_only_validation_needs_is_checked_only_for_a_run_that_validates(self):
        self.write_data(valid="absent.txt")
        self.expect(self.train("classifier", classifier()), 0)
        self.expect(self.train("classifier", classifier(), "-topk"), 1, "absent.txt", "stopped before training")

    def begin_endless_run(self, kind, network):
        self.write("net.cfg", network(max_batches=10**8))
        process = self.launch(
            DARKCONV, "darknet", "--root", LIBRARY, kind, "train", "obj.data", "net.cfg", "-dont_show"
        )
        while " avg" not in process.stdout.readline():
            self.assertIsNone(process.poll())
        return process

    def test_a_signal_saves_the_last_iteration(self):
        for (kind, network), number in zip(KINDS, (signal.SIGINT, signal.SIGTERM), strict=True):
            process = self.begin_endless_run(kind, network)
            process.send_signal(number)
            result = self.finish(process)
            last = self.backup / "net_last.weights"
            self.expect(result, -number, f"stopped after iteration {images_seen(last) // 2}.")
            self.assertEqual(self.saved(), ["net_last.weights"])
            cfg = network(max_batches=images_seen(last) // 2 + 1)
            self.assertEqual(self.train(kind, cfg, last).stdout.count(" avg"), 1)
            for path in self.backup.iterdir():
                path.unlink()

    def test_a_second_signal_ends_the_run_at_once(self):
        """Nobody reads the output, so the run is soon stuck in printing it, between two iterations."""
        process = self.begin_endless_run("detector", detector)
        with open(f"/proc/{process.pid}/fd/1", "wb", buffering=0) as pipe:
            os.set_blocking(pipe.fileno(), False)
            while pipe.write(b"."):
                pass
        for _ in range(600):
            process.send_signal(signal.SIGTERM)
            time.sleep(0.1)
            if process.poll() is not None:
                break
        self.assertEqual(process.poll(), -signal.SIGTERM)
        self.assertEqual(list(self.backup.glob(".*")), [])

    def test_a_classifier_is_validated_more_than_once(self):
        result = self.train("classifier", classifier(max_batches=102), "-topk")
        self.expect(result, 0)
        self.assertGreater(result.stdout.count("accuracy top1"), 1)

    def test_frozen_sources_survive_resizing(self):
        frozen = BACKBONE.replace("batch_normalize=1", "") + convolution(8, extra="activation=leaky\nstopbackward=1")
        joins = convolution(8) + "[route]\nlayers=-1,3\n" + POOL
        self.expect(self.train("detector", net_section() + frozen + joins + yolo_head(extra="random=1")), 0)

    def test_finished_weights_are_said_to_be_so(self):
        self.expect(self.train("detector", detector()), 0)
        self.expect(self.train("detector", detector(), "backup/net_final.weights"), 0, "training ends at once")
        result = self.train("detector", detector(), "backup/net_final.weights", "-clear")
        self.assertNotIn("training ends at once", result.stderr)
        self.assertEqual(result.stdout.count("avg loss"), 3)

    def test_weights_for_other_classes_get_new_heads(self):
        self.write_data(classes=3)
        self.write("obj.names", "red\ngreen\nblue\n")
        self.expect(self.train("detector", detector(3)), 0)
        source = (self.backup / "net_final.weights").rename(self.folder / "three.weights")
        self.write_data()
        self.write("obj.names", "red\ngreen\n")
        frozen = detector().replace("activation=", "onlyforward=1\nactivation=")
        result = self.train("detector", frozen, source)
        self.expect(result, 0, "afresh")
        self.assertNotIn("training ends at once", result.stderr)
        self.assertEqual(result.stdout.count("avg loss"), 3)
        self.expect_new_heads(floats(source), 3, floats(self.backup / "net_final.weights"), 2)
        self.expect(self.darknet("detector", "map", "obj.data", "net.cfg", source), 1, "does not fit")


if __name__ == "__main__":
    unittest.main()
