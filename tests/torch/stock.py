"""Runs one image through a real Darknet, in its own process since Darknet exits.

usage: stock.py LIBRARY CFG WEIGHTS INPUT.npy OUTPUT.npz COUNT
Saves COUNT values of the last layer or, when COUNT is 0, every detection.
"""

import ctypes as c
import sys

import numpy as np

CLASSES = 3  # in every test's head; [detection] does not report it
Floats = c.POINTER(c.c_float)


class Detection(c.Structure):
    _fields_ = (
        ("box", c.c_float * 4),
        ("classes", c.c_int),
        ("best_class", c.c_int),
        ("scores", Floats),
        ("mask", Floats),
        ("objectness", c.c_float),
        ("sort_class", c.c_int),
        ("uncertainty", Floats),
        ("points", c.c_int),
        ("embeddings", Floats),
        ("embedding_size", c.c_int),
        ("similarity", c.c_float),
        ("track", c.c_int),
    )


def detections(darknet, net):
    count, threshold = c.c_int(), c.c_float(-1e9)
    darknet.get_network_boxes.restype = c.POINTER(Detection)
    found = darknet.get_network_boxes(net, 1, 1, threshold, threshold, None, 1, c.byref(count), 0)[: count.value]
    return {
        "boxes": [list(d.box) for d in found],
        "objectness": [d.objectness for d in found],
        "scores": [d.scores[:CLASSES] for d in found],
    }


def main(library, cfg, weights, source, target, count):
    darknet = c.CDLL(library)
    alexeyab = hasattr(darknet, "network_predict_ptr")
    darknet.load_network.restype = c.c_void_p
    net = c.c_void_p(darknet.load_network(cfg.encode(), weights.encode(), 0))
    with open(cfg) as text:
        if "xnor=1" in text.read():
            prepare_xnor(darknet, net)
    predict = darknet.network_predict_ptr if alexeyab else darknet.network_predict
    predict.restype = Floats
    image = np.load(source)
    output = predict(net, image.ctypes.data_as(Floats))
    results = {"output": output[: int(count)]} if int(count) else detections(darknet, net)
    np.savez(target, **results)


def prepare_xnor(darknet, net):
    """What `detector test` does first. Without it, xnor layers overflow a buffer."""

    class Network(c.Structure):
        _fields_ = (("opaque", c.c_char * 656),)

    by_value = c.cast(net, c.POINTER(Network)).contents
    c.c_int.in_dll(darknet, "gpu_index").value = -1
    darknet.fuse_conv_batchnorm(by_value)
    darknet.calculate_binary_weights(by_value)


if __name__ == "__main__":
    main(*sys.argv[1:])
