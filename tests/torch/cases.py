"""Small networks of each layer type, option and head. record_stock.py stores what stock Darknet gives for them."""

from pathlib import Path

import numpy as np
import torch
from helpers import ELEMENTWISE, conv, export, layer_outputs, random_weights, write_cfg

RECORDED = Path(__file__).with_name("data") / "stock.npz"
NORM = "batch_normalize=1 pad=1"
A = conv(8, NORM)
# Stock's relu6 gives 0. test_gradients.py checks ours.
ACTIVATIONS = [name for name in ELEMENTWISE if name != "relu6"] + [
    "normalize_channels" + kind for kind in ("", "_softmax", "_softmax_maxval")
]
WEIGHTED = "weights_type={} weights_normalization={}"

LAYERS = {
    **{name: conv(6, NORM, activation=name) for name in ACTIVATIONS},
    "wide range": conv(6) + "[upsample] stride=1 scale=9 [activation] activation=plse",
    "even kernel": conv(6, "pad=1", size=4),
    "padding": conv(6, "padding=3 stride=3"),
    "1x1 pad": conv(6, "pad=1", size=1),
    "strides": conv(6, "pad=1 stride_x=2 stride_y=3"),
    "dilation": conv(6, "pad=1 dilation=3 stride=2", size=5),
    "groups": conv(6, NORM + " groups=2"),
    "cbn": conv(6, "cbn=1"),
    "flipped": conv(6, "flipped=1 groups=2"),
    "blur 3": conv(6, NORM + " stride=2 antialiasing=1"),
    "blur 2": conv(6, "pad=1 stride_x=2 stride_y=1 antialiasing=2"),
    "shared": A + A + conv(8, NORM + " share_index=1 dilation=2", activation="mish"),
    "shared bias": conv(4) + conv(4, "share_index=-1") + conv(4, "share_index=1 stride=2"),
    "xnor": A + conv(8, NORM + " xnor=1"),
    "xnor packed": conv(32) + conv(8, NORM + " xnor=1"),
    "xnor packed stride": conv(32) + conv(8, NORM + " xnor=1 stride=2"),
    "xnor 1x1": conv(64) + conv(8, NORM + " xnor=1", size=1),
    "xnor unpadded": conv(64) + conv(8, "xnor=1"),
    "xnor bin_output": A + conv(8, NORM + " xnor=1 bin_output=1"),
    "maxpool 2/2": "[maxpool] size=2 stride=2",
    "maxpool odd": conv(4, size=2) + "[maxpool] size=2 stride=2",
    "maxpool 4/2": conv(4, size=2) + "[maxpool] size=4 stride=2",
    "maxpool 3/2": "[maxpool] size=3 stride=2",
    "maxpool 3/3": "[maxpool] size=3 stride=3 padding=1",
    "maxpool wide": "[maxpool] size=3 stride=2 padding=4",
    "maxpool strides": "[maxpool] size=2 stride_x=1 stride_y=2",
    "maxpool depth": A + "[maxpool] maxpool_depth=1 out_channels=4",
    "maxpool uneven depth": A + "[maxpool] maxpool_depth=1 out_channels=3",
    "maxpool stride 1": "[maxpool] size=2 stride=1",
    "maxpool stride 1 spp": "[maxpool] size=5 stride=1",
    "maxpool stride 1 blur": A + "[maxpool] size=2 stride=2 antialiasing=1",
    "local_avgpool": "[local_avgpool] size=3 stride=2",
    "local_avgpool uneven": "[local_avgpool] size=4 stride=1",
    "local_avgpool 2/2": conv(4, size=2) + "[local_avgpool] size=2 stride=2",
    "local_avgpool 4/2": conv(4, size=2) + "[local_avgpool] size=4 stride=2",
    "avgpool": A + "[avgpool]",
    "route": A + conv(4, "pad=1") + "[route] layers=-1,0,-1",
    "route groups": A + conv(4, "pad=1") + "[route] layers=0,1 groups=2 group_id=1",
    "shortcut": A * 3 + "[shortcut] from=0,1 activation=swish",
    "shortcut fewer": conv(6, NORM) + A + "[shortcut] from=0 activation=leaky",
    "shortcut more": A + conv(6, NORM) + "[shortcut] from=0",
    **{
        f"shortcut {kind} {rule}": conv(6, NORM) + A + A + "[shortcut] from=0,1 " + WEIGHTED.format(kind, rule)
        for kind in ("per_feature", "per_channel")
        for rule in ("relu", "softmax")
    },
    "scale_channels": A + "[avgpool] [scale_channels] from=0 activation=tanh",
    "scale_wh": A + conv(1, "pad=1") + "[scale_channels] from=0 scale_wh=1",
    "sam": A + A + "[sam] from=0 activation=logistic",
    "upsample": "[upsample] stride=3 scale=0.3",
    "downsample": "[upsample] stride=-2 scale=0.3",
    "reorg": A + "[reorg] stride=2",
    "reorg reverse": A + "[reorg] stride=2 reverse=1",
    "reorg3d": A + "[reorg3d] stride=2",
    "reorg3d reverse": conv(32) + "[reorg3d] stride=2 reverse=1",
    "connected": A + "[connected] output=7 activation=ramp",
    "connected norm": A + "[connected] output=9 batch_normalize=1 [connected] output=5",
    "local": A + "[local] filters=3 size=3 pad=1 stride=2 activation=leaky",
    "local unpadded": "[local] filters=3 size=4 activation=leaky",
    "batchnorm": "[batchnorm]",
    "crop": "[crop] crop_height=7 crop_width=8 flip=1",
    "crop noadjust": "[crop] crop_height=10 crop_width=3 noadjust=1",
    "dropout": A + "[dropout] probability=.5 " + A,
    "normalization": A + "[normalization] size=5 alpha=.01 kappa=2",
    "normalization even": A + "[lrn] size=4 alpha=.01 beta=.5",
    "implicit": A + "[avgpool] [implicit] filters=8 [shortcut] from=1",
    "empty": A + "[empty] " + A,
    "softmax": A + "[softmax] groups=4 temperature=3 [connected] output=5",
    "past a head": conv(14) + "[yolo] mask=0,1 num=2 classes=2 anchors=1,2,3,4 scale_x_y=1.2 " + A,
}

YOLO = "mask=2,0 num=3 classes=3 anchors=3,4,5.5,6,9,7"
HEADS = {
    "yolo": f"{conv(16)} [yolo] {YOLO} scale_x_y=1.1",
    "two heads": f"{conv(16)} [yolo] {YOLO} [route] layers=0 {conv(8, 'stride=2')} [yolo] num=1 classes=3 anchors=2,1",
    "few anchors": f"{conv(16)} [yolo] mask=2,0 num=3 classes=3 anchors=3,4,5,6,9",
    "new_coords": f"{conv(16, activation='logistic')} [yolo] {YOLO} new_coords=1 scale_x_y=2",
    **{
        f"gaussian {point}": f"{conv(24)} [Gaussian_yolo] {YOLO} scale_x_y=1.2 yolo_point={point}"
        for point in ("center", "left_top", "right_bottom")
    },
    "region": conv(16) + "[region] num=2 classes=3 anchors=1,2,3.5,4 softmax=1",
    "region classfix": conv(16) + "[region] num=2 classes=3 anchors=1,2,3,4 classfix=-1",
    "detection": "[connected] output=117 activation=linear "
    "[detection] side=3 num=2 classes=3 coords=4 sqrt=1 softmax=1",
}

# AlexeyAB's Darknet refuses these. The ResNets were trained with pjreddie's.
PJREDDIE_LAYERS = {
    "shortcut across sizes": conv(8, "pad=1") + conv(12, "pad=1 stride=2") + "[shortcut] from=0 [softmax]",
}


def last_output(model, x):
    """What Darknet returns: the output of the last layer, even if that is a [softmax]."""
    outputs = layer_outputs(model, x)
    last = outputs[max(outputs)]
    return getattr(model, f"layer{max(outputs) + 1}", torch.nn.Identity())(last).flatten()


def prepare(folder, layers):
    """A case's cfg, weights, exported model and input, which are the same every time."""
    cfg = write_cfg(folder, layers)
    weights = random_weights(cfg)
    x = np.random.RandomState(1).standard_normal((1, 4, 10, 12)).astype(np.float32)
    return cfg, weights, export(folder, cfg, weights).load(), torch.from_numpy(x)


def _detector(head):
    return f"{conv(8, NORM + ' stride=2')} {conv(16, 'pad=1 stride=2', activation='linear')} {head}"


LARGE = "mask=0,1 num=2 classes=3 anchors=12,10,16,20"
# Each network, and the height and width of its photo. At 57 rows, rounding makes Darknet's last row black.
PHOTOS = {
    "photo stretched": (_detector(f"[yolo] {LARGE}"), (57, 45)),
    "photo enlarged": (_detector(f"[yolo] {LARGE} nms_kind=greedynms"), (11, 17)),
    "photo wide": ("letter_box=1 " + _detector(f"[yolo] {LARGE} nms_kind=diounms beta_nms=.3"), (31, 97)),
    "photo tall": ("letter_box=1 " + _detector("[region] num=2 classes=3 anchors=3,2,4,5 softmax=1"), (70, 41)),
    "photo classified": (conv(8, NORM) + "[connected] output=3 activation=linear [softmax]", (67, 90)),
}


def prepare_photo(folder, name):
    """A case's cfg, weights, photo file and pixels, which are the same every time."""
    layers, (height, width) = PHOTOS[name]
    cfg = write_cfg(folder, layers, (3, 32, 32) if "softmax]" in layers else (3, 24, 32))
    pixels = np.random.RandomState(2).randint(0, 256, (height, width, 3), np.uint8)
    path = folder / "photo.ppm"
    path.write_bytes(b"P6 %d %d 255\n" % (width, height) + pixels.tobytes())
    return cfg, random_weights(cfg), path, pixels
