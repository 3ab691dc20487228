"""Scripts that use libdarknet.so through ctypes, as darknet.py does, on either host."""

import os
import struct
import sys
import textwrap
import unittest

from workshop import (
    DARKCONV,
    HEADER_BYTES,
    LIBRARY,
    Workshop,
    classifier,
    convolution,
    detector,
    floats,
    net_section,
    only_if,
)

ALEXEYAB = os.environ["HOST"] == "alexeyab"
VALUE_COUNTS = {}  # by cfg: starting Darknet is what takes the time here

# A function that is looked up in `darknet` passes the plugin's hooks by. One from `linked` is what a C program gets.
PRELUDE = """
import ctypes as c, os, signal, sys
darknet = c.CDLL(sys.argv[1], c.RTLD_GLOBAL)
linked = c.CDLL(None)
alexeyab = hasattr(darknet, "load_network_custom")

def load(cfg="net.cfg", weights="", clear=0, library=darknet):
    library.load_network.restype = c.c_void_p
    return c.c_void_p(library.load_network(cfg.encode(), weights.encode(), clear))

def predict(net):
    function = darknet.network_predict_ptr if alexeyab else darknet.network_predict
    function.restype = c.POINTER(c.c_float)
    pixels = (c.c_float * (3 * 32 * 32))(*(i * 7919 % 1000 / 1000 for i in range(3 * 32 * 32)))
    return function(net, pixels)[:2]

class ByValue(c.Structure):
    _fields_ = [("bytes", c.c_char * 656)]

def save(net, path):
    darknet.save_weights(ByValue.from_address(net.value) if alexeyab else net, path.encode())
"""


class Library(Workshop):
    def setUp(self):
        super().setUp()
        self.write("net.cfg", classifier(batch=1))

    def script(self, text, stock=False, **variables):
        python = (sys.executable, "-c", PRELUDE + textwrap.dedent(text), LIBRARY)
        return self.start(*(() if stock else (DARKCONV, "run", "--root", LIBRARY, "--")), *python, **variables)

    def make_weights(self, cfg, name="net.weights", seen=0):
        """Every value differs from its neighbours, and from any that Darknet starts with."""
        self.write("source.cfg", cfg)
        path = self.folder / name
        if cfg not in VALUE_COUNTS:
            self.expect(self.script(f"save(load('source.cfg'), {name!r})"), 0)
            VALUE_COUNTS[cfg] = len(floats(path))
        values = [0.25 + i * 7919 % 1000 / 4000 for i in range(VALUE_COUNTS[cfg])]
        path.write_bytes(struct.pack(f"<3iQ{len(values)}f", 0, 2, 5, seen, *values))
        return path

    def test_results_messages_and_status_are_stocks(self):
        self.make_weights(net_section(batch=1) + convolution(2, extra="activation=leaky") + "[avgpool]\n")
        for cfg, weights in (("source.cfg", "net.weights"), ("absent.cfg", ""), ("source.cfg", "absent.weights")):
            text = f"print('\\nresult', *predict(load({cfg!r}, {weights!r})))"
            self.expect_the_same(self.script(text, stock=True), self.script(text))

    def test_a_cut_file_is_refused_however_it_is_loaded(self):
        whole = self.make_weights(classifier()).read_bytes()
        for size in (3, HEADER_BYTES + 40, len(whole) - 4):
            (self.folder / "cut").write_bytes(whole[:size])
            result = self.script("net = load(weights='net.weights'); darknet.load_weights(net, b'cut')")
            self.expect(result, 1, "cut does not fit net.cfg")
        self.expect(
            self.script("net = load(); load('source.cfg'); darknet.load_weights(net, b'cut')"), 1, "fit net.cfg"
        )

    def test_a_missing_tree_is_named(self):
        self.write("net.cfg", classifier() + "tree=absent.tree\n")
        self.expect(self.script("load()"), 1, "cannot read absent.tree")

    def test_the_first_layers_of_any_file_load(self):
        self.make_weights(classifier().replace("filters=2", "filters=1"))
        self.expect(self.script("darknet.load_weights_upto(load(), b'net.weights', *[2] if alexeyab else [0, 2])"), 0)

    def test_weights_for_other_classes_serve_training_but_not_inference(self):
        for classes in (1, 80):
            source = floats(self.make_weights(detector(classes), seen=640))
            self.write("net.cfg", detector(3))
            self.expect(self.script("load(weights='net.weights', library=linked)"), 1, "does not fit")
            result = self.script("save(load(weights='net.weights', clear=1, library=linked), 'tuned.weights')")
            self.expect(result, 0, "afresh")
            self.expect_new_heads(source, classes, floats(self.folder / "tuned.weights"), 3)

    def test_nan_never_replaces_a_good_file(self):
        good = self.make_weights(classifier()).read_bytes()
        (self.folder / "nan").write_bytes(good[:-4] + struct.pack("<f", float("nan")))
        text = "net = load(weights='nan'); save(net, 'new.weights'); save(net, 'net.weights')"
        result = self.script(text, DARKCONV_AS_DARKNET="1")
        self.expect(result, 1, "the weights in new.weights hold NaN", "net.weights is left as it was")
        self.assertEqual((self.folder / "net.weights").read_bytes(), good)
        self.assertEqual(list(self.folder.glob(".*")), [])

    def test_a_file_is_replaced_where_modes_cannot_be_changed(self):
        before = self.make_weights(classifier()).read_bytes()
        self.expect(self.script("save(load(), 'net.weights')", preload=os.environ["NO_CHMOD"]), 0)
        after = (self.folder / "net.weights").read_bytes()
        self.assertEqual(len(after), len(before))
        self.assertNotEqual(after, before)

    def test_no_signal_handler_is_set(self):
        text = """
            def caught():
                return [line for line in open("/proc/self/status") if line.startswith("SigCgt")][0]
            before = int(caught().split()[1], 16)
            net = load(); predict(net); save(net, "net.weights")
            sys.exit((int(caught().split()[1], 16) ^ before) & (2 ** 31 - 1) != 0)
        """
        self.expect(self.script(text), 0)

    def test_a_forked_worker_predicts_after_its_parent(self):
        self.write("net.cfg", net_section(batch=1) + convolution(64) + convolution(64) + "[avgpool]\n[softmax]\n")
        text = """
            net = load()
            first = predict(net)
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(predict(net) != first)
            sys.exit(os.wait()[1] != 0)
        """
        self.expect(self.script(text, OMP_NUM_THREADS="2"), 0, "2 threads")

    def test_binding_openmp_threads_leaves_every_core_in_use(self):
        def threads(**variables):
            return self.script("predict(load())", **variables).stderr.split(" thread")[0].split()[-1]

        self.assertEqual(threads(OMP_PROC_BIND="true", OMP_PLACES="threads"), threads())

    def test_a_mistyped_setting_is_not_ignored(self):
        names = ["DARKCONV" + name for name in ("", "_AS_DARKNET", "_GPU_PRECISION", "_ISA", "_OUTPUTS")]
        result = self.script("load()", **dict.fromkeys(names, "\033ye"))
        self.expect(result, 1, *(f"{name} is '\ufffdye', but it takes" for name in names))
        result = self.script("load(); load()", DARKCONV_OUTPUT="heads")
        self.expect(result, 0, "took over")
        self.assertEqual(result.stderr.count("DARKCONV_OUTPUT has no effect"), 1)

    @only_if(not ALEXEYAB)
    def test_the_original_loads_what_it_has_saved(self):
        first, last = convolution(8, 1, "activation=linear"), convolution(4, 1, "activation=linear")
        wider = convolution(6, 1, "activation=linear\nnumload=4")
        for saved, loaded in ((first + "[batchnorm]\n" + last,) * 2, (first + last, first + wider)):
            self.make_weights(net_section() + saved)
            self.write("net.cfg", net_section() + loaded)
            self.expect(self.script("load(weights='net.weights')"), 0)


if __name__ == "__main__":
    unittest.main()
