"""Round trips, refusals, and what a failed run leaves behind."""

import resource
import struct
import subprocess
import time

import pytest
import torch
from helpers import BUILD, SOURCE, conv, darkconv, export, import_model, random_weights, write_cfg
from safetensors.torch import load_file, save_file

LAYERS = conv(6, "batch_normalize=1") + conv(4, "flipped=1") + "[connected] output=3"
BACKBONE_BYTES = 20 + 4 * (6 * 4 + 6 * 4 * 9)


@pytest.fixture
def cfg(tmp_path):
    return write_cfg(tmp_path, LAYERS)


@pytest.fixture
def weights(cfg):
    return random_weights(cfg)


@pytest.fixture
def tensors(cfg, weights):
    darkconv("export", cfg, weights, "--out", cfg.parent)
    return cfg.parent / "model.safetensors"


def imported(cfg, tensors):
    darkconv("import", cfg, tensors, "--out", cfg.parent / "back.weights")
    return (cfg.parent / "back.weights").read_bytes()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def fails_harmlessly(folder, *args, status=1, **options):
    before = contents(folder)
    message = darkconv(*args, status=status, **options).stderr
    assert contents(folder) == before
    return message


def import_error(cfg, tensors):
    old = cfg.with_suffix(".weights")
    return fails_harmlessly(cfg.parent, "import", cfg, tensors, "--out", old)


@pytest.mark.parametrize(
    "header",
    [
        struct.pack("<3iQ", 0, 2, 5, 2**63 + 5),
        struct.pack("<3iI", 0, 1, 0, 2**32 - 1),
        struct.pack("<3iQ", 1001, 0, 7, 1),  # connected layers are stored transposed
    ],
)
def test_round_trip_is_byte_for_byte(cfg, weights, header):
    original = header + weights.read_bytes()[20:]
    weights.write_bytes(original)
    exported = export(cfg.parent, cfg, weights)
    assert imported(cfg, cfg.parent / "model.safetensors") == original
    exported.save(exported.load(), cfg.parent / "saved")
    assert imported(cfg, cfg.parent / "saved") == original


def test_a_transposed_tensor_larger_than_the_buffer(tmp_path):
    cfg = write_cfg(tmp_path, "[connected] output=9001")
    stored = torch.randn(480, 9001)
    values = torch.cat([torch.zeros(9001), stored.flatten()]).numpy().tobytes()
    original = struct.pack("<3iQ", 0, 1001, 0, 0) + values
    (tmp_path / "old").write_bytes(original)
    model = export(tmp_path, cfg, tmp_path / "old").load()
    assert torch.equal(model.layer0.linear.weight, stored.T)
    assert imported(cfg, tmp_path / "model.safetensors") == original


def test_nan_is_named_and_kept(cfg, weights):
    original = weights.read_bytes()[:-4] + struct.pack("<I", 0x7FA00001)
    weights.write_bytes(original)
    done = darkconv("export", cfg, weights, "--out", cfg.parent)
    assert "layer2.linear.weight" in done.stderr
    assert imported(cfg, cfg.parent / "model.safetensors") == original


def test_a_backbone_comes_back_whole_only_once_trained(cfg, weights):
    complete = weights.read_bytes()
    weights.write_bytes(complete[:BACKBONE_BYTES])
    assert "fresh" in darkconv("export", cfg, weights, "--out", cfg.parent).stderr
    exported = export(cfg.parent, cfg, weights)
    assert imported(cfg, cfg.parent / "model.safetensors") == weights.read_bytes()
    model = exported.load()
    model.layer1.conv.bias.data[0] = 1
    exported.save(model, cfg.parent / "trained")
    assert len(imported(cfg, cfg.parent / "trained")) == len(complete)


def test_a_wrapped_models_state_dict_imports(cfg, weights):
    state = export(cfg.parent, cfg, weights).load().state_dict()
    wrapped = {"_orig_mod.module." + name: value for name, value in state.items()}
    save_file(wrapped, cfg.parent / "wrapped")
    assert imported(cfg, cfg.parent / "wrapped") == weights.read_bytes()


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("layer1.conv.bias", None, ["layer 1", "missing"]),
        ("layer1.norm.bias", torch.zeros(4), ["layer 1", "extra"]),
        ("head\x1b[2J", torch.zeros(4), ["head", "extra"]),
        ("layer2.linear.bias", torch.zeros(3, 1), ["layer 2", "[3, 1]", "[3]"]),
        ("layer0.norm.bias", torch.zeros(6).half(), ["layer 0", "F16"]),
    ],
)
def test_a_wrong_tensor_is_named(cfg, tensors, name, value, words):
    state = load_file(tensors) | {name: value}
    save_file({k: v for k, v in state.items() if v is not None}, cfg.parent / "wrong")
    message = import_error(cfg, cfg.parent / "wrong")
    assert all(word in message for word in words) and "\x1b" not in message
    assert message.count("error") == 1


def test_a_cut_file_names_the_layer(cfg, tensors):
    tensors.write_bytes(tensors.read_bytes()[:-1])
    message = import_error(cfg, tensors)
    assert "layer 2" in message and "cut short" in message


def test_other_formats_are_recognised(cfg, weights):
    assert "not a safetensors" in import_error(cfg, cfg.parent / "fresh/model.py")
    torch.save({}, cfg.parent / "model.pt")
    assert "torch.save" in import_error(cfg, cfg.parent / "model.pt")


def test_cut_weights_export_nothing(cfg, weights):
    weights.write_bytes(weights.read_bytes()[:-40])
    out = cfg.parent / "new" / "folder"
    message = fails_harmlessly(cfg.parent, "export", cfg, weights, "--out", out)
    assert "layer 2" in message


def test_an_input_is_never_overwritten(cfg, tensors):
    for out in cfg, tensors:
        fails_harmlessly(cfg.parent, "import", cfg, tensors, "--out", out, status=2)


@pytest.mark.parametrize("name", ["model.py", "model.safetensors"])
def test_other_contents_are_replaced_only_by_force(cfg, name):
    out = cfg.parent / "out"
    darkconv("export", cfg, "--out", out)
    exported = contents(out)
    darkconv("export", cfg, "--out", out)  # the same contents lose nothing
    for changed in exported[out / name][:-1] + b"!", exported[out / name] + b"!", b"":
        (out / name).write_bytes(changed)
        message = fails_harmlessly(cfg.parent, "export", cfg, "--out", out)
        assert name in message and "--force" in message
    darkconv("export", cfg, "--out", out, "--force")
    assert contents(out) == exported


def test_code_only_leaves_trained_tensors(cfg, tensors):
    trained = tensors.read_bytes()
    darkconv("export", cfg, "--code-only", "--out", cfg.parent)
    assert tensors.read_bytes() == trained


def test_a_version_1_file_still_opens(tmp_path):
    """darkconv 0.1.0 exported version1.safetensors from version1.weights."""
    data = SOURCE / "tests" / "torch" / "data"
    cfg, tensors = data / "version1.cfg", data / "version1.safetensors"
    darkconv("import", cfg, tensors, "--out", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == (data / "version1.weights").read_bytes()
    exported = export(tmp_path, cfg, data / "version1.weights")
    old, new = exported.load(tensors), exported.load()
    assert old.metadata == new.metadata and old.metadata["darknet_seen"] == "6400"
    torch.testing.assert_close(old.state_dict(), new.state_dict(), rtol=0, atol=0)


def test_a_full_disk_damages_nothing(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))

    cfg = write_cfg(tmp_path, "[connected] output=100")
    weights, old = random_weights(cfg), tmp_path / "fresh"
    for args in (
        ("export", cfg, "--out", old, "--force"),
        ("export", cfg, weights, "--out", tmp_path / "new" / "folder"),
        ("import", cfg, old / "model.safetensors", "--out", weights),
    ):
        message = fails_harmlessly(tmp_path, *args, status=2, preexec_fn=limit)
        assert "cannot write" in message


def test_an_interrupt_leaves_no_partial_file(tmp_path):
    cfg, out = write_cfg(tmp_path, "[connected] output=50000"), tmp_path / "out"
    process = subprocess.Popen([BUILD / "darkconv", "export", cfg, "--out", out])
    while process.poll() is None and not any(out.glob("*")):
        time.sleep(0.001)
    process.terminate()
    process.wait()
    assert sorted(path.name for path in out.iterdir()) == ["model.py", "model.safetensors"]
    assert import_model(out).load().layer0.linear.weight[-1].all()


@pytest.mark.parametrize(
    ("layers", "culprit"),
    [
        ("[gru] output=4", "[gru]"),
        (conv(4, "binary=1"), "binary=1"),
        (conv(4, "xnor=1"), "xnor=1"),
        (conv(4, "coordconv=1"), "coordconv=1"),
        (conv(4, "dontload=1"), "dontload=1"),
        (conv(4) + "[maxpool] maxpool_zero_nonmax=1", "maxpool_zero_nonmax=1"),
        ("[maxpool] size=11 stride=2 padding=0", "size=11"),
        ("[softmax] spatial=1 [connected] output=2", "spatial=1"),
        (conv(6) + "[region] classes=1 num=1 anchors=1,1 " + conv(2), "[region]"),
    ],
)
def test_what_is_not_exact_is_refused_by_line(tmp_path, layers, culprit):
    cfg = write_cfg(tmp_path, layers)
    line = cfg.read_text().split().index(culprit) + 1
    message = fails_harmlessly(tmp_path, "export", cfg, "--out", tmp_path / "out")
    errors = [text for text in message.splitlines() if "error" in text]
    assert len(errors) == 1 and f"net.cfg:{line}:" in errors[0]


def test_training_keys_draw_a_warning(tmp_path):
    cfg = write_cfg(tmp_path, conv(4, "stopbackward=1"))
    assert "torch-training" in darkconv("export", cfg, "--out", tmp_path).stderr


@pytest.mark.parametrize("head", ["[region] anchors=1,1 tree=9k.tree", "[yolo] anchors=1,1 mask=1"])
def test_a_head_that_cannot_be_decoded_stays_raw(tmp_path, head):
    cfg = write_cfg(tmp_path, conv(6, activation="linear") + head + " num=1 classes=1")
    assert "torch-raw-head" in darkconv("export", cfg, "--out", tmp_path).stderr
    model = import_model(tmp_path).load()
    assert model(torch.rand(1, 4, 5, 5))[0].shape == (1, 6, 3, 3) and not hasattr(model, "decode")


def test_a_file_name_stays_text(cfg):
    odd = cfg.rename(cfg.with_name('""";1%0;"""\\\n\udcff.cfg'))
    assert export(cfg.parent, odd).Model.__doc__.count(".cfg") == 1
