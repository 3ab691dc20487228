"""What the plugin leaves to stock on a GPU, and its use of device memory, on the stand-in for CUDA."""

import unittest
from pathlib import Path

from workshop import (
    BACKBONE,
    LIBRARY,
    POOL,
    Workshop,
    classifier,
    convolution,
    detector,
    net_section,
    only_if,
    yolo_head,
)

HALF = b" CUDNN_HALF=1" in Path(LIBRARY).read_bytes()
FROM_HALF = "cuda_f16_to_f32"


class Guards(Workshop):
    def darknet(self, *arguments, **variables):
        result = super().darknet(*arguments, STAND_IN_TRACE="trace", **variables)
        self.assertNotIn("stand-in:", result.stderr)
        return result

    def trace(self):
        return (self.folder / "trace").read_text()

    def steps_over(self, count, name):
        """The factor and the target of each such step over an array of `count` values."""
        lines = (line.split() for line in self.trace().splitlines())
        return [(float(words[2]), words[3]) for words in lines if words[:2] == [name, str(count)]]

    def test_a_recent_card_is_taken_over(self):
        self.expect(self.train("detector", detector()), 0, "took over 5 of 5 convolutional layers on the GPU")
        self.assertRegex(self.trace(), "darkconv .*pack")
        self.assertRegex(self.trace(), "darkconv .*yolo")

    def test_a_large_batch_is_uploaded_in_pieces(self):
        cfg = classifier(max_batches=1, width=448, height=448, max_crop=448, min_crop=448)
        self.expect(self.train("classifier", cfg, OMP_NUM_THREADS="2"), 0)

    def test_a_card_without_our_kernels_stays_with_stock(self):
        for capability in ("61", "87"):
            result = self.train("detector", detector(), "-map", STAND_IN_NO_KERNELS="1", STAND_IN_CAPABILITY=capability)
            self.expect(result, 0, f"no kernels for this GPU (compute capability {'.'.join(capability)})")
            self.assertNotIn("took over", result.stderr)
            self.assertNotIn("darkconv ", self.trace())
        self.assertIn("-DCMAKE_CUDA_ARCHITECTURES=87", result.stderr)

    def test_convolutions_stay_with_stock_before_ampere(self):
        result = self.train("detector", detector(), STAND_IN_CAPABILITY="75")
        self.expect(result, 0, "before Ampere", "took over 0 of 5")
        self.assertIn("yolo", self.trace())
        self.assertNotIn("pack", self.trace())

    @only_if(HALF)
    def test_what_stock_runs_in_fp16_stays_with_stock(self):
        self.expect(self.train("detector", detector()), 0, "took over 5 of 5")
        self.assertNotIn(FROM_HALF, self.trace())
        self.expect(self.train("detector", detector(), "-map"), 0, "CUDNN_HALF")
        self.assertIn(FROM_HALF, self.trace())
        self.expect(self.train("detector", detector(loss_scale=8)), 0, "CUDNN_HALF", "took over 3 of 5")
        scoring = ("detector", "map", "obj.data", "net.cfg", "backup/net_final.weights")
        self.expect(self.darknet(*scoring), 0, "CUDNN_HALF", "took over 3 of 5")
        self.expect(self.darknet(*scoring, DARKCONV_GPU_PRECISION="bf16"), 0, "took over 5 of 5")
        self.assertNotIn(FROM_HALF, self.trace())

    def test_a_classifier_is_validated_more_than_once(self):
        for capability in ("90", "75"):
            result = self.train("classifier", classifier(max_batches=102), "-topk", STAND_IN_CAPABILITY=capability)
            self.expect(result, 0)
            self.assertGreater(result.stdout.count("accuracy top1"), 1)

    def train_connected(self, extra="", **changes):
        layers = "[connected]\noutput=23\nactivation=leaky\n" + extra + "[connected]\noutput=2\nactivation=linear\n"
        net = net_section(max_batches=1, learning_rate=0.5, momentum=0.75, decay=0.25, **changes)
        self.expect(self.train("classifier", net + BACKBONE + layers + "[softmax]\n"), 0)

    def test_loss_scale_divides_a_connected_layers_step_and_not_its_momentum(self):
        self.train_connected(loss_scale=8)
        weights = 23 * 8 * 8 * 8
        self.assertEqual([factor for factor, _ in self.steps_over(weights, "scal")], [0.75])
        self.assertEqual([factor for factor, _ in self.steps_over(weights, "axpy")], [-0.25 * 2 * 8, 0.5 / 2 / 8])

    def test_a_connected_layers_bias_gradient_is_added_once(self):
        self.train_connected("batch_normalize=1\n")
        _, bias_updates = self.steps_over(23, "scal")[0]
        additions = self.steps_over(23, "axpy") + self.steps_over(23, "add_bias_gradient")
        self.assertEqual([target for _, target in additions].count(bias_updates), 2)  # one for each image

    def test_frozen_sources_grow_with_the_network(self):
        frozen = convolution(8) + POOL + convolution(8) + "[shortcut]\nfrom=-2\nactivation=linear\n"
        last_frozen = convolution(8, extra="activation=leaky\nstopbackward=1")
        joins = convolution(8) + "[shortcut]\nfrom=2\nactivation=linear\n[route]\nlayers=-1,1,3\n"
        cfg = net_section() + frozen + last_frozen + joins + yolo_head(extra="random=1")
        self.expect(self.train("detector", cfg), 0)


if __name__ == "__main__":
    unittest.main()
