"""Runs one image through a real Darknet, in its own process since Darknet exits.

usage: stock.py LIBRARY CFG WEIGHTS INPUT OUTPUT.npz COUNT
For an .npy, saves COUNT values of the last layer or, when COUNT is 0, every detection. For a photo, saves what
`detector test` finds or, when COUNT is not 0, the scores of `classifier predict`.
"""

import ctypes as c
import sys

import numpy as np

CLASSES = 3  # in every test's head; [detection] does not report it
BETA_NMS = 0.3  # in every test's head with nms_kind=diounms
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


class Image(c.Structure):
    _fields_ = (("width", c.c_int), ("height", c.c_int), ("channels", c.c_int), ("values", Floats))


def objects(darknet, net, photo, cfg_text):
    """Rows of x, y, width, height, confidence and class, surest first."""
    letterbox, count, threshold = "letter_box=1" in cfg_text, c.c_int(), c.c_float(0.25)
    (darknet.network_predict_image_letterbox if letterbox else darknet.network_predict_image)(net, photo)
    darknet.get_network_boxes.restype = c.POINTER(Detection)
    size = photo.width, photo.height
    found = darknet.get_network_boxes(net, *size, threshold, threshold, None, 1, c.byref(count), letterbox)
    kind = next((number for number, name in enumerate(("greedynms", "diounms"), 1) if name in cfg_text), 0)
    if kind:
        darknet.diounms_sort(found, count, CLASSES, c.c_float(0.45), kind, c.c_float(BETA_NMS))
    else:
        darknet.do_nms_sort(found, count, CLASSES, c.c_float(0.45))
    rows = [[*d.box, d.scores[k], k] for d in found[: count.value] for k in range(CLASSES) if d.scores[k] > 0]
    return sorted(rows, key=lambda row: -row[4])


def class_scores(darknet, net, photo, count):
    darknet.resize_min.restype = darknet.crop_image.restype = Image
    darknet.network_predict_ptr.restype = Floats
    width, height = darknet.network_width(net), darknet.network_height(net)
    small = darknet.resize_min(photo, width)
    cropped = darknet.crop_image(small, (small.width - width) // 2, (small.height - height) // 2, width, height)
    return darknet.network_predict_ptr(net, cropped.values)[:count]


def main(library, cfg, weights, source, target, count):
    darknet = c.CDLL(library)
    alexeyab = hasattr(darknet, "network_predict_ptr")
    darknet.load_network.restype = c.c_void_p
    net = c.c_void_p(darknet.load_network(cfg.encode(), weights.encode(), 0))
    with open(cfg) as file:
        cfg_text = file.read()
    if "xnor=1" in cfg_text:
        prepare_xnor(darknet, net)
    if not source.endswith(".npy"):
        darknet.load_image_color.restype = Image
        photo = darknet.load_image_color(source.encode(), 0, 0)
        found = class_scores(darknet, net, photo, int(count)) if int(count) else objects(darknet, net, photo, cfg_text)
        np.savez(target, photo=found)
        return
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
