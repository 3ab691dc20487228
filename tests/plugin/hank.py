"""The plugin in hank-ai's Darknet, whose C++ structs the C tests cannot use. Programs reach it through ctypes."""

import json
import math
import os
import struct
import sys
import unittest
from pathlib import Path

from workshop import (
    BACKBONE,
    DARKCONV,
    HEADER_BYTES,
    LIBRARY,
    POOL,
    SIDE,
    Workshop,
    convolution,
    detector,
    floats,
    images_seen,
    only_if,
)

PLUGIN = os.environ["PLUGIN"]
CORPUS = os.environ.get("DARKCONV_CORPUS", "")
EXECUTABLE = Path(LIBRARY).parents[1] / "src-cli" / "darknet"

# Training and saving have only C++ names. A reference is passed as a pointer.
PRELUDE = f"""
import ctypes, json
from ctypes import POINTER, c_char_p, c_float, c_int, c_void_p
lib = ctypes.CDLL({LIBRARY!r})
def function(name, result, *arguments):
    found = getattr(lib, name)
    found.restype, found.argtypes = result, arguments
    return found
load = function("load_network", c_void_p, c_char_p, c_char_p, c_int)
load_custom = function("load_network_custom", c_void_p, c_char_p, c_char_p, c_int, c_int)
predict = function("network_predict_ptr", POINTER(c_float), c_void_p, c_void_p)
release = function("free_network_ptr", None, c_void_p)
outputs = function("_Z23get_network_output_sizeRN7Darknet7NetworkE", c_int, c_void_p)
train = function("_Z19train_network_datumRN7Darknet7NetworkEPfS2_", c_float, c_void_p, c_void_p, c_void_p)
update = function("_Z14update_networkRN7Darknet7NetworkE", None, c_void_p)
save = function("_Z12save_weightsRKN7Darknet7NetworkEPKc", None, c_void_p, c_char_p)
def ramp(count):
    return (c_float * count)(*(i * 7919 % 1000 / 1000 for i in range(count)))
def answer(value):
    json.dump(value, open("answer.json", "w"))
"""
INPUTS = 2 * 3 * SIDE * SIDE
PREDICT = f"net = load(b'net.cfg', b'net.weights', 0)\nanswer(predict(net, ramp({INPUTS}))[: outputs(net)])"
NET = f"[net]\nbatch=2\nsubdivisions=1\nwidth={SIDE}\nheight={SIDE}\nchannels=3\nmax_batches=3\n"
SMOOTH = "activation=tanh"
SKIPS = (
    convolution(4, 3, "stride=4\n" + SMOOTH)
    + convolution(4, 3, "batch_normalize=1\n" + SMOOTH)
    + "[shortcut]\nfrom=0\nactivation=linear\n[route]\nlayers=-1,0\n"
    + convolution(2, 1, "activation=linear")
)


def for_hank(cfg):
    return "".join(line for line in cfg.splitlines(keepends=True) if "_crop" not in line)


def error(actual, expected):
    return math.dist(actual, expected) / math.hypot(*expected)


class Hank(Workshop):
    def python(self, code, **variables):
        return self.start(DARKCONV, "run", "--root", LIBRARY, "--", sys.executable, "-c", PRELUDE + code, **variables)

    def answer(self, result):
        self.expect(result, 0)
        return json.loads((self.folder / "answer.json").read_text())

    def make(self, cfg):
        """net.cfg, and net.weights from Darknet's random start."""
        self.write("net.cfg", cfg)
        self.expect(self.python("save(load(b'net.cfg', None, 0), b'net.weights')"), 0)

    def write_floats(self, name, values):
        header = (self.folder / "net.weights").read_bytes()[:HEADER_BYTES]
        (self.folder / name).write_bytes(header + struct.pack(f"<{len(values)}f", *values))

    def test_inference_equals_stock(self):
        plain = convolution(8, 3, "activation=mish")
        others = "[upsample]\nstride=2\n[reorg3d]\nstride=2\n[avgpool]\n[connected]\noutput=5\n[softmax]\n"
        for layers in (POOL + plain + others, plain + POOL + for_hank(detector()).split(BACKBONE)[1]):
            self.make(NET + layers.replace("batch_normalize=1\n", ""))
            stock = self.answer(self.python(PREDICT, DARKCONV="off"))
            for outputs in ("all", "heads"):
                result = self.python(PREDICT, DARKCONV_OUTPUTS=outputs, OMP_NUM_THREADS="3")
                self.expect(result, 0, "took over", "3 threads")
                self.assertLess(error(self.answer(result), stock), 1e-5)

    def test_a_step_follows_the_gradient_through_skip_connections(self):
        self.make(NET + "learning_rate=2\nmomentum=0\ndecay=0\n" + SKIPS + "[cost]\n")
        step = f"net = load(b'net.cfg', b'moved.weights', 0)\nanswer(train(net, ramp({INPUTS}), ramp(256)) / 2)\n"
        code = step.replace("moved", "net") + "update(net)\nsave(net, b'after.weights')"
        self.expect(self.python(code), 0)
        before, after = floats(self.folder / "net.weights"), floats(self.folder / "after.weights")
        first_layer = 4 * (1 + 3 * 9)
        descent = [after[i] - before[i] if i < first_layer else 0 for i in range(len(before))]
        length = math.hypot(*descent)
        losses = []
        for distance in (-0.01, 0.01):
            self.write_floats(
                "moved.weights", [w + distance * d / length for w, d in zip(before, descent, strict=True)]
            )
            losses.append(self.answer(self.python(step)))
        self.assertAlmostEqual((losses[0] - losses[1]) / 0.02 / length, 1, delta=0.01)

    def test_the_yolo_loss_equals_stock(self):
        head = "[yolo]\nmask=0,1\nnum=2\nanchors=8,8,20,12\nclasses=2\nmax=2\niou_loss=ciou\niou_thresh=0.2\n"
        self.make(
            NET + "learning_rate=2\nmomentum=0\ndecay=0\n" + convolution(14, 3, "stride=8\nactivation=linear") + head
        )
        code = (
            "net = load(b'net.cfg', b'net.weights', 0)\n"
            "truth = (c_float * 24)(0.3, 0.4, 0.2, 0.3, 1, 0, 0.7, 0.6, 0.5, 0.3, 0, 1)\n"
            f"answer(train(net, ramp({INPUTS}), truth))\nupdate(net)\nsave(net, b'after.weights')"
        )
        stocks_cost = self.answer(self.python(code, DARKCONV="off"))
        stocks = floats(self.folder / "after.weights")
        ours = self.python(code)
        self.assertNotIn("stays with stock", ours.stderr)
        self.assertAlmostEqual(self.answer(ours) / stocks_cost, 1, delta=1e-4)
        self.assertLess(error(floats(self.folder / "after.weights"), stocks), 1e-4)

    def test_files_are_checked(self):
        self.make(NET + SKIPS)
        self.write("net.cfg", "\ufeff" + NET + SKIPS)
        self.expect(self.python(PREDICT), 0, "took over 3 of 3")
        self.write("net.cfg", NET + "policy=steps\nsteps=1,2\nscales=1e-1,1e-1\n" + SKIPS)
        self.expect(self.python(PREDICT), 1, "net.cfg:10:", "stopped by the errors")
        self.write("net.cfg", NET + SKIPS)
        self.write_floats("net.weights", floats(self.folder / "net.weights")[:-3])
        self.expect(self.python(PREDICT), 1, "net.weights does not fit")

    def test_nan_never_replaces_a_good_file(self):
        self.make(NET + SKIPS)
        good = floats(self.folder / "net.weights")
        self.write_floats("bad.weights", [math.nan] * len(good))
        result = self.python("save(load(b'net.cfg', b'bad.weights', 0), b'net.weights')", DARKCONV_AS_DARKNET="1")
        self.expect(result, 1, "left as it was")
        self.assertEqual(floats(self.folder / "net.weights"), good)

    @only_if(not os.environ.get("PRELOAD"))  # A sanitizer keeps free() to itself.
    def test_freeing_a_network_frees_its_plan(self):
        self.make(NET + convolution(256, 3, SMOOTH) * 2 + convolution(2, 1, SMOOTH))
        code = (
            "sizes = []\nfor cycle in range(24):\n"
            f"    net = load(b'net.cfg', None, 0)\n    predict(net, ramp({INPUTS}))\n    release(net)\n"
            "    sizes.append(int(open('/proc/self/statm').read().split()[0]) * 4096)\nanswer(sizes)"
        )
        sizes = self.answer(self.python(code, DARKCONV_OUTPUTS="heads"))
        one_tensor = 2 * 256 * SIDE * SIDE * 4
        self.assertLess(sizes[-1] - sizes[7], 8 * one_tensor)

    def test_the_command_trains_and_scores(self):
        self.write("net.cfg", for_hank(detector(max_batches=5)))
        arguments = f"darknet --root '{LIBRARY}' detector train obj.data net.cfg -dont_show"
        self.expect(self.start("sh", "-c", f"echo yes | '{DARKCONV}' {arguments}"), 0, "took over 5 of 5")
        self.assertEqual(images_seen(self.backup / "net_final.weights"), 10)
        for setting in ("on", "off"):
            result = self.darknet(
                "detector", "map", "obj.data", "net.cfg", "backup/net_final.weights", DARKCONV=setting
            )
            self.expect(result, 0)
            self.assertIn("mAP", result.stdout)

    def test_what_is_out_of_reach_is_refused(self):
        self.expect(self.darknet("partial", "net.cfg"), 2, "only `detector`")
        if EXECUTABLE.exists():
            self.expect(self.start(DARKCONV, "run", "--", EXECUTABLE, "version"), 2, "darkconv darknet detector")

    def test_a_notebook_can_load_the_plugin_itself(self):
        self.make(NET + SKIPS)
        first = f"import ctypes\nctypes.CDLL({PLUGIN!r}, ctypes.RTLD_GLOBAL)\n"
        self.expect(self.start(sys.executable, "-c", first + PRELUDE + PREDICT), 0, "took over 3 of 3")

    def in_stand_in(self, *definitions):
        """Has tests/plugin/other_hank.c, which holds no layers, open a cfg as that Darknet does."""
        self.write("net.cfg", NET + SKIPS)
        source = Path(__file__).with_name("other_hank.c")
        self.expect(self.start(os.environ["CC"], "-shared", "-fPIC", *definitions, source, "-o", "other.so"), 0)
        return self.start(sys.executable, "-c", "import ctypes; ctypes.CDLL('./other.so').open_cfg()", preload=PLUGIN)

    def test_other_structs_are_refused(self):
        self.expect(self.in_stand_in("-DFOR_GPU=0"), 1, "structs do not match", "-DDARKNET_ROOT=")

    def test_a_gpu_build_keeps_its_passes_and_says_so(self):
        self.expect(self.in_stand_in("-DFOR_GPU=1"), 0, "keeps its own passes")

    @only_if(CORPUS)
    def test_the_corpus_models_give_their_golden_outputs(self):
        """A program sees only the last layer's output, so each cfg loses its last [yolo], which has no weights."""
        compared = 0
        for weights in sorted(Path(CORPUS).glob("models/*/*.weights")):
            fixed = self.start(DARKCONV, "edit", "--host", "hank-ai", weights.with_suffix(".cfg"), "-o", "net.cfg")
            if fixed.returncode:
                continue
            cfg = (self.folder / "net.cfg").read_text()
            self.write("net.cfg", cfg[: cfg.rindex("[yolo]")])
            golden = max(weights.parent.glob("*.layer*.npy"), key=lambda path: int(path.suffixes[-2][6:]))
            code = (
                f"net = load_custom(b'net.cfg', {bytes(weights)!r}, 0, 1)\nsize = [c_int(), c_int(), c_int()]\n"
                "lib.darknet_network_dimensions(c_void_p(net), *map(ctypes.byref, size))\n"
                "answer(predict(net, ramp(size[0].value * size[1].value * size[2].value))[: outputs(net)])"
            )
            ours = self.answer(self.python(code))
            expected = struct.unpack(f"<{len(ours)}f", golden.read_bytes()[-4 * len(ours) :])
            self.assertLess(error(ours, expected), 1e-4, weights.name)
            compared += 1
        print(f"compared {compared} models")
        self.assertGreater(compared, 0)


if __name__ == "__main__":
    unittest.main()
