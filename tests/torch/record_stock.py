"""Writes data/stock.npz: what stock Darknet gives for each network in cases.py. Run it after changing a case.

usage: record_stock.py ALEXEYAB_LIBRARY PJREDDIE_LIBRARY
The first must be built without AVX, whose stride-1 maxpool is faulty.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from cases import HEADS, LAYERS, PHOTOS, PJREDDIE_LAYERS, RECORDED, last_output, prepare, prepare_photo


def run_stock(library, cfg, weights, source, count):
    script, target = Path(__file__).with_name("stock.py"), cfg.with_name("stock.npz")
    command = [sys.executable, script, library, cfg, weights, source, target, str(count)]
    subprocess.run(command, check=True, capture_output=True)
    return dict(np.load(target))


def run_case(library, name, folder):
    if name in PHOTOS:
        cfg, weights, photo, _ = prepare_photo(folder, name)
        return run_stock(library, cfg, weights, photo, 3 if "[softmax]" in cfg.read_text() else 0)
    cfg, weights, model, x = prepare(folder, (LAYERS | HEADS | PJREDDIE_LAYERS)[name])
    np.save(folder / "input.npy", x.numpy())
    return run_stock(library, cfg, weights, folder / "input.npy", 0 if name in HEADS else len(last_output(model, x)))


def main(alexeyab, pjreddie):
    if ctypes.CDLL(alexeyab).is_fma_avx2():
        sys.exit(f"{alexeyab} was built with AVX")
    results = {}
    for name in LAYERS | HEADS | PHOTOS | PJREDDIE_LAYERS:
        with tempfile.TemporaryDirectory() as folder:
            found = run_case(pjreddie if name in PJREDDIE_LAYERS else alexeyab, name, Path(folder))
        results |= {f"{name}: {part}": values.astype(np.float32) for part, values in found.items()}
    np.savez_compressed(RECORDED, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
