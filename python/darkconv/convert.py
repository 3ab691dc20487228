"""`darkconv export` and `darkconv import`, which need no PyTorch."""

from darkconv.library import FileName, c_path, ffi, lib, load_network, reporting


def export(
    cfg: FileName,
    weights: FileName | None = None,
    *,
    out: FileName,
    code_only: bool = False,
    force: bool = False,
    for_training: bool = False,
    as_darknet: bool = False,
    quiet: bool = False,
) -> None:
    """Writes model.py and model.safetensors into the folder `out`.

    With `for_training`, the weights may be for another number of classes. `quiet` drops the warnings.
    """
    weights_path = c_path(weights)
    options = ffi.new("dc_export_options *", {"weights": weights_path, "code_only": code_only, "force": force})
    options.for_training = for_training
    with reporting(quiet=quiet) as diagnostics:
        network = load_network(cfg, diagnostics, as_darknet=as_darknet, lenient_anchors=True)
        diagnostics.check(lib.dc_torch_export(network, c_path(out), options, diagnostics.pointer))


def import_tensors(cfg: FileName, safetensors: FileName, out: FileName, *, as_darknet: bool = False) -> None:
    """Writes an exported model's tensors as a .weights file."""
    with reporting(quiet=True) as diagnostics:
        network = load_network(cfg, diagnostics, as_darknet=as_darknet, lenient_anchors=True)
    with reporting() as diagnostics:
        diagnostics.check(lib.dc_torch_import(network, c_path(safetensors), c_path(out), diagnostics.pointer))
