"""Networks that nothing may be tuned on. They show whether the gains carry over."""

from cases import Case

HELD_OUT = [
    Case("train", "yolov3-tiny", 608, 1, held_out=True),
    Case("train", "darknet19", 224, 8, held_out=True),
    Case("train", "pruned", 112, 32, held_out=True),
    Case("train", "grouped", 224, 4, held_out=True),
    Case("train", "squeeze-excite", 224, 8, held_out=True),
    Case("train", "yoloface-500k", 192, 16, held_out=True),
    Case("infer", "yolov7-tiny", 608, held_out=True),
    Case("infer", "yolov4-csp-s-mish", 512, held_out=True),
    Case("infer", "pruned", 224, held_out=True),
    Case("infer", "grouped", 224, held_out=True),
    Case("infer", "efficientnet_b0", 224, held_out=True),
    Case("infer", "MobileNetV2-YOLOv3-Lite-voc", 352, held_out=True),
]
