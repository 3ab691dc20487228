"""What is timed: a job, a network, a size and a batch."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "darkconv" / "bench"


@dataclass(frozen=True)
class Case:
    job: Literal["train", "infer"]
    network: str  # a cfg's path, or its name without .cfg
    size: int
    batch: int = 1
    held_out: bool = False

    def __str__(self) -> str:
        batch = f", batch {self.batch}" if self.job == "train" else ""
        return f"{Path(self.network).name.removesuffix('.cfg')}, {self.size}{batch}"

    def find_cfg(self) -> Path | None:
        if self.network.endswith(".cfg"):
            return Path(self.network) if Path(self.network).is_file() else None
        folders = [HERE / "networks"]
        folders += [
            Path(root) / "cfg" for name in ("DARKCONV_CORPUS", "DARKNET_ROOT") if (root := os.environ.get(name))
        ]
        return next((path for folder in folders for path in sorted(folder.rglob(f"{self.network}.cfg"))), None)

    @property
    def cfg(self) -> Path:
        path = self.find_cfg()
        if path is None:
            raise FileNotFoundError(self.network)
        return path

    @property
    def folder(self) -> Path:
        """Where the peers' forms of this case are kept."""
        digest = hashlib.sha256(self.cfg.read_bytes()).hexdigest()[:12]
        return CACHE / f"{self.job}-{self.cfg.stem}-{self.size}-{self.batch}-{digest}"


# The networks that the kernels and the planner were tuned on.
BASELINES = [
    Case("train", "yolov4-tiny", 416, 4),
    Case("train", "resnext", 224, 4),
    Case("train", "MobileNetV2-YOLOv3-Nano-voc", 320, 8),
    Case("train", "yolo-fastest-1.1", 320, 8),
    Case("train", "enet-coco", 416, 2),
    Case("train", "yolov4", 256, 2),
    Case("infer", "yolov4-tiny", 416),
    Case("infer", "csresnext50-panet-spp", 416),
    Case("infer", "MobileNetV2-YOLOv3-Nano-voc", 320),
    Case("infer", "yolo-fastest-1.1", 320),
    Case("infer", "enet-coco", 416),
    Case("infer", "yolov4", 416),
]

# A case, then the same with ten times the batch, and with ten times the pixels.
GROWTH = [
    Case("train", "yolov4-tiny", 192, 2),
    Case("train", "yolov4-tiny", 192, 20),
    Case("train", "yolov4-tiny", 608, 2),
]
