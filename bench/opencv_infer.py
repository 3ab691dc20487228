"""Best time in ms of OpenCV's dnn module (4.x) on a whole network, batch 1, with constant weights.

usage: python opencv_infer.py FILE.cfg N|WxH
"""

import re
import struct
import sys
from pathlib import Path

import cv2
import numpy as np
from timing import best_ms


def main(cfg: str, size: str) -> None:
    width, height = int(size.split("x")[0]), int(size.split("x")[-1])
    text = re.sub(r"(?m)^width\s*=.*", f"width={width}", Path(cfg).read_text())
    text = re.sub(r"(?m)^height\s*=.*", f"height={height}", text)
    weights = struct.pack("<iiiq", 0, 2, 5, 0) + np.full(70_000_000, 1e-3, np.float32).tobytes()
    net = cv2.dnn.readNetFromDarknet(np.frombuffer(text.encode(), np.uint8), np.frombuffer(weights, np.uint8))
    net.setInput(np.random.default_rng(1).random((1, 3, height, width), np.float32))
    print(f"{best_ms(lambda: net.forward(net.getUnconnectedOutLayersNames())):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
