"""Darknet's losses, loader and schedule in PyTorch."""

import pickle

import pytest
import torch
from helpers import conv, error, random_weights, write_cfg
from scenes import NORM, detector, lay_out
from torch.utils.data import DataLoader

import darkconv
from darkconv.library import c_path, ffi, lib

YOLO = "num=2 classes=2 anchors=3,4,6,5 max=2"
BOXES = torch.tensor([[0.3, 0.4, 0.3, 0.4, 1, 0, 0.7, 0.7, 0.5, 0.4, 0, 0], [0.6, 0.2, 0.2, 0.3, 0, 0] + [0] * 6])
LAST = {"activation": "linear", "size": 1}
NETWORKS = {
    "two heads": f"{conv(7, **LAST)} [yolo] mask=0 {YOLO} iou_loss=ciou scale_x_y=1.1 [route] layers=0 "
    f"{conv(7, 'stride=2', **LAST)} [yolo] mask=1 {YOLO}",
    "new_coords": f"{conv(14, size=1, activation='logistic')} [yolo] {YOLO} new_coords=1 scale_x_y=2 iou_loss=giou",
    "region": f"{conv(14, **LAST)} [region] {YOLO} softmax=1",
    "softmax": f"{conv(3, **LAST)} [avgpool] [softmax]",
    "softmax and cost": f"{conv(3, **LAST)} [avgpool] [softmax] [cost]",
}


def train_on_the_engine(cfg, weights, images, truth):
    """The loss, and the updates of the first layer's weights."""
    out, loss = ffi.new("dc_engine **"), ffi.new("float *")
    assert lib.dc_engine_open(c_path(cfg), c_path(weights), ffi.NULL, ffi.NULL, out) == lib.DC_OK
    engine = ffi.gc(out[0], lib.dc_engine_destroy)
    setup = {"training": True, "batch": len(images), "height": images.shape[2], "width": images.shape[3]}
    assert lib.dc_engine_plan(engine, ffi.new("dc_engine_setup *", setup), ffi.NULL) == lib.DC_OK
    arrays = [ffi.from_buffer("float[]", x.numpy()) for x in (images, truth)]
    assert lib.dc_engine_add_gradients(engine, *arrays, loss, ffi.NULL) == lib.DC_OK
    return loss[0], torch.tensor(ffi.unpack(lib.dc_engine_array(engine, 0, b"weights", lib.DC_UPDATES), 8 * 4 * 9))


@pytest.mark.filterwarnings("ignore::darkconv.errors.CfgWarning")
@pytest.mark.parametrize("name", NETWORKS)
def test_the_loss_and_its_gradient_are_the_engines(tmp_path, name):
    cfg = write_cfg(tmp_path, conv(8, NORM) + NETWORKS[name])
    weights = random_weights(cfg)
    torch.manual_seed(0)
    images, truth = torch.rand(2, 4, 8, 14), torch.eye(3)[:2] if "[softmax]" in NETWORKS[name] else BOXES
    model = darkconv.to_torch(cfg, weights).train()
    loss = darkconv.Loss(cfg)(model(images), truth, images.shape[2:])
    (3 * loss).backward()
    expected, updates = train_on_the_engine(cfg, weights, images, truth)
    assert loss.item() == pytest.approx(expected, rel=1e-4)
    assert error(model.layer0.conv.weight.grad.flatten(), -3 * updates / len(images)) < 1e-4


def test_a_loss_refuses_what_does_not_fit(tmp_path):
    cfg = write_cfg(tmp_path, conv(8, NORM) + NETWORKS["two heads"])
    loss, outputs = darkconv.Loss(cfg), darkconv.to_torch(cfg)(torch.rand(2, 4, 10, 12))
    for given, truth, words in (
        (outputs[:1], BOXES, "none for this head"),
        (outputs[::-1], BOXES, "7x5x6"),
        (outputs, BOXES[:, :6], "12 values"),
    ):
        with pytest.raises(darkconv.Error, match=words):
            loss(given, truth)
    with pytest.raises(ValueError, match="one batch"):
        loss(outputs, BOXES[:1])
    with pytest.warns(darkconv.CfgWarning, match="left out"):
        loss(outputs, BOXES * 5)


def test_a_datasets_boxes_follow_its_augmented_images(tmp_path):
    data = darkconv.Dataset(lay_out(tmp_path, 6), detector(tmp_path, head="jitter=.1"))
    torch.manual_seed(0)
    samples = [data[3] for _ in range(4)]
    for image, truth in samples:
        x, y, _, _, kind, _ = truth[:6].tolist()
        assert kind == 1 and image[0, int(y * 32), int(x * 32)] > 0.99 and not truth[6:].any()
    assert len(data) == len(list(data)) == 6 and not torch.equal(samples[0][0], samples[1][0])
    copy = pickle.loads(pickle.dumps(data))
    torch.manual_seed(0)
    torch.testing.assert_close(copy[3], samples[0], rtol=0, atol=0)
    images, truth = next(iter(DataLoader(data, 4, num_workers=1)))
    assert images.shape == (4, 3, 32, 32) and truth[:, 4].tolist() == [0, 1, 0, 1]


def test_a_classifiers_dataset(tmp_path):
    cfg, paths = write_cfg(tmp_path, f"{conv(2, **LAST)} [avgpool] [softmax]", (3, 8, 8)), []
    for name, shade in ("bright", 255), ("dim", 0):
        paths.append(tmp_path / f"{name}.ppm")
        paths[-1].write_bytes(b"P6 8 8 255\n" + bytes([shade] * 192))
    (tmp_path / "list").write_text("".join(f"{path}\n" for path in paths))
    (tmp_path / "labels").write_text("dim.\nbright.\n")
    (tmp_path / "set.data").write_text(f"classes=2\ntrain={tmp_path}/list\nlabels={tmp_path}/labels\n")
    samples = darkconv.Dataset(tmp_path / "set.data", cfg)
    assert [(round(float(image.mean()), 3), truth.tolist()) for image, truth in samples] == [(1, [0, 1]), (0, [1, 0])]


def test_the_schedule(tmp_path):
    schedule = darkconv.Schedule(detector(tmp_path))
    assert (schedule.batch, schedule.subdivisions, schedule.max_batches) == (16, 4, 150)
    assert [schedule.rate(i) for i in (5, 50, 130)] == pytest.approx([0.01 * 0.5**4, 0.01, 0.001])


@pytest.mark.filterwarnings("ignore::darkconv.errors.CfgWarning")
def test_fine_tuning_for_other_classes(tmp_path):
    weights = random_weights(detector(tmp_path, classes=5))
    trained = darkconv.to_torch(tmp_path / "net.cfg", weights)
    cfg = detector(tmp_path)
    with pytest.raises(darkconv.Error):
        darkconv.to_torch(cfg, weights)
    model = darkconv.to_torch(cfg, weights, for_training=True)
    assert torch.equal(model.layer3.conv.weight, trained.layer3.conv.weight)
    assert torch.equal(model.layer4.conv.weight, darkconv.to_torch(cfg).layer4.conv.weight)
