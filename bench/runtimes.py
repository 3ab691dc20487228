"""Prints the best time in ms of a deployment runtime on a whole network, at batch 1, in float32.

usage: python runtimes.py onnxruntime|openvino|ncnn|prepare FOLDER SIZE
FOLDER is `darkconv export`'s. `prepare` converts its model to ONNX and, with pnnx, to ncnn's format. A runtime whose
outputs are not PyTorch's fails.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import THREADS, best_ms

Image = NDArray[np.float32]
Runner = Callable[[], list[Any]]

# Neither reports its use to its maker.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def convert(folder: Path, image: Image) -> None:
    import pnnx  # type: ignore[import-not-found]
    import torch
    from exported import load_model

    net = load_model(folder)
    example = torch.from_numpy(image)
    with torch.no_grad():
        np.savez(folder / "expected.npz", *(output.numpy() for output in net(example)))
    torch.onnx.export(net, (example,), folder / "net.onnx", dynamo=False, opset_version=18, input_names=["image"])
    shape = ",".join(map(str, image.shape))
    # Its status is no guide: the test is whether ncnn can run the result.
    subprocess.run([pnnx.EXEC_PATH, "net.onnx", f"inputshape=[{shape}]", "fp16=0"], cwd=folder, check=False)
    for unused in folder.glob("net.pnnx*"):
        unused.unlink()


def open_onnxruntime(folder: Path, image: Image) -> Runner:
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(folder / "net.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"image": image})


def open_openvino(folder: Path, image: Image) -> Runner:
    import openvino  # type: ignore[import-not-found]

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
        "CPU_DENORMALS_OPTIMIZATION": "YES",
    }
    request = openvino.Core().compile_model(folder / "net.onnx", "CPU", settings).create_infer_request()
    return lambda: list(request.infer([image], share_inputs=True, share_outputs=True).values())


def open_ncnn(folder: Path, image: Image) -> Runner:
    import ncnn  # type: ignore[import-not-found]

    net = ncnn.Net()
    net.opt.num_threads = THREADS
    for option in "use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage":
        setattr(net.opt, option, False)
    if net.load_param(str(folder / "net.ncnn.param")) or net.load_model(str(folder / "net.ncnn.bin")):
        sys.exit("ncnn cannot load this network")
    given = ncnn.Mat(image[0]).clone()
    names = sorted(net.output_names())

    def run() -> list[Any]:
        with net.create_extractor() as extractor:
            extractor.input("in0", given)
            return [extractor.extract(name)[1] for name in names]

    return run


RUNTIMES = {"onnxruntime": open_onnxruntime, "openvino": open_openvino, "ncnn": open_ncnn}


def check_outputs(folder: Path, outputs: list[Any]) -> None:
    """Loosely: it is there to catch a broken conversion, whose time would mean nothing."""
    for output, expected in zip(outputs, np.load(folder / "expected.npz").values(), strict=True):
        error = np.linalg.norm(np.array(output).ravel() - expected.ravel())
        if not error <= 1e-2 * np.linalg.norm(expected) + 1e-6:
            sys.exit("its outputs are not PyTorch's")


def main(mode: str, folder: str, size: str) -> None:
    image = np.random.default_rng(0).random((1, 3, int(size), int(size)), np.float32)
    if mode == "prepare":
        convert(Path(folder), image)
        return
    run = RUNTIMES[mode](Path(folder), image)
    time = best_ms(run)
    check_outputs(Path(folder), run())  # afterwards, since it starts NumPy's threads
    print(f"{time:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
