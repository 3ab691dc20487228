"""A photo gives stock Darknet's recorded boxes in the package, in model.py and in ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import torch
from cases import PHOTOS, RECORDED, prepare_photo
from helpers import error, random_weights, write_cfg
from test_model import DETECTOR

import darkconv

pytestmark = pytest.mark.filterwarnings("ignore::darkconv.errors.CfgWarning")
DETECTORS = [name for name in PHOTOS if "classified" not in name]
stock = np.load(RECORDED)


def assert_stocks(name, rows):
    assert len(rows) > 1
    np.testing.assert_allclose(np.array(rows), stock[f"{name}: photo"], rtol=1e-4, atol=1e-5)


def rows(objects):
    return torch.column_stack(tuple(objects)).numpy()


@pytest.mark.parametrize("name", DETECTORS)
def test_boxes(tmp_path, name):
    cfg, weights, path, pixels = prepare_photo(tmp_path, name)
    engine = darkconv.Engine(cfg, weights)
    assert_stocks(name, engine.detect(path))
    assert_stocks(name, engine.detect(pixels))
    assert_stocks(name, engine.detect(pixels[..., ::-1], bgr=True))
    assert_stocks(name, rows(darkconv.to_torch(cfg, weights).detect(pixels)))


def test_classes(tmp_path):
    cfg, weights, path, pixels = prepare_photo(tmp_path, "photo classified")
    model, expected = darkconv.to_torch(cfg, weights), stock["photo classified: photo"]
    assert error(darkconv.Engine(cfg, weights).classify(path), expected) < 1e-5
    assert error(model(model.prepare(pixels))[0].flatten().softmax(0), expected) < 1e-5


def run_onnx(model, folder):
    model.to_onnx(folder / "net.onnx")
    session = onnxruntime.InferenceSession(folder / "net.onnx")
    return lambda x: [torch.from_numpy(each) for each in session.run(None, {"images": x.numpy()})]


def test_boxes_in_onnx_runtime(tmp_path):
    cfg, weights, _, pixels = prepare_photo(tmp_path, "photo wide")
    model = darkconv.to_torch(cfg, weights)
    x = model.prepare(pixels)
    found = model.decode(model(x), x.shape[2:])._make(run_onnx(model, tmp_path)(x))
    assert_stocks("photo wide", rows(model.suppress(model.unletterbox(found, pixels.shape[:2], x.shape[2:]))[0]))


def test_onnx_takes_any_batch_and_size(tmp_path):
    cfg = write_cfg(tmp_path, DETECTOR)
    model = darkconv.to_torch(cfg, random_weights(cfg))
    run = run_onnx(model, tmp_path)
    for shape in (1, 4, 10, 12), (3, 4, 32, 16), (2, 4, 4, 22):
        x = torch.rand(shape)
        assert max(map(error, run(x), model.decode(model(x), x.shape[2:]))) < 1e-5


def test_forward_at_any_size_between_photos(tmp_path):
    cfg, weights, path, _ = prepare_photo(tmp_path, "photo stretched")
    engine, model = darkconv.Engine(cfg, weights), darkconv.to_torch(cfg, weights)

    def run(size):
        x = torch.rand(2, 3, size, 16)
        assert error(engine.forward(x)[0], model(x)[0]) < 1e-5
        assert error(engine.forward(x.double(), [0])[0], model.layer0(x)) < 1e-5
        assert_stocks("photo stretched", engine.detect(path))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, [8, 12, 16, 20] * 2))


def test_what_is_no_photo_is_refused(tmp_path):
    cfg, weights, path, pixels = prepare_photo(tmp_path, "photo stretched")
    engine, model = darkconv.Engine(cfg, weights), darkconv.to_torch(cfg, weights)
    for wrong in pixels / 255, pixels[..., :2], pixels.transpose(2, 0, 1):
        for detect in engine.detect, model.detect:
            with pytest.raises(ValueError, match="uint8"):
                detect(wrong)
    for wrong in cfg, tmp_path / "absent.jpg", pixels[:0]:
        with pytest.raises(darkconv.Error, match="image-unreadable"):
            engine.detect(wrong)
    with pytest.raises(ValueError, match="floats"):
        engine.forward(pixels.transpose(2, 0, 1)[None])
    with pytest.raises(darkconv.Error, match="detector"):
        engine.classify(path)
    assert engine.detect(pixels[..., 0]) == engine.detect(pixels[..., [0, 0, 0]])
