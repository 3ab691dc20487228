"""The public calls: compare a port with a cfg, and move weights between the two."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from darkconv.errors import Error
from darkconv.library import FileName
from darkconv.modules import to_torch, write_weights
from darkconv.network import Network, describe
from darkconv.ports.binding import slots_of
from darkconv.ports.borrow import named_tensors
from darkconv.ports.causes import Cause
from darkconv.ports.difference import Difference, MismatchError
from darkconv.ports.matching import Matching, match
from darkconv.ports.reference import run_steps
from darkconv.ports.replay import Replay, distance
from darkconv.ports.trace import Call, Node, record

_WHOLE_NETWORK_TOLERANCE = 1e-3


@contextmanager
def _plain_pytorch() -> Iterator[None]:
    """Sets aside the caller's modes, and leaves the caller's random numbers as they are."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            torch.random.fork_rng(devices=[]),
        ):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_default_dtype(dtype)


def _match(module: nn.Module, cfg: FileName, network: Network, call: Call | None, as_darknet: bool) -> Matching:
    if not isinstance(module, nn.Module):
        raise TypeError(f"expected an nn.Module, not {module!r}")
    images = torch.rand(1, *network.input)
    model = to_torch(cfg, as_darknet=as_darknet, quiet=True)
    trace = record(module, images, call or (lambda port, x: port(x)))
    if trace.error and not trace.finished and not any(node.from_images for node in trace.nodes[1:]):
        advice = "if it takes other arguments, pass call=lambda module, images: module(images, ...)"
        raise Error(f"the module cannot run on a batch of shape {tuple(images.shape)}; {advice}") from trace.error
    return match(run_steps(model, network, images, seed=True), trace)


def _difference(cause: Cause, network: Network) -> Difference:
    slots, layer = slots_of(cause.node), cause.step.layer
    owners = [node.parameter.rpartition(".")[0] for node in slots.arrays.values()] if slots else []
    module = next(filter(None, owners), cause.node.module)
    return Difference(layer.line, module, cause.message, cause.name, layer.index, network.file, cause.node.source)


def _differences(matching: Matching, network: Network) -> list[Difference]:
    return [_difference(cause, network) for cause in sorted(matching.causes, key=lambda cause: cause.step.index)]


def _port_values(matching: Matching, model: nn.Module) -> dict[Node, Tensor]:
    state = model.state_dict()
    return {node: value for binding in matching.bindings for node, value in binding.to_port(state).items()}


def _first_to_part(matching: Matching, model: nn.Module, network: Network) -> Cause | None:
    """Runs both sides from end to end with the model's parameters."""
    images, values = matching.steps[0].value, _port_values(matching, model)
    replay = Replay(matching.trace, images, values)
    replay.assign(values)
    fused = {binding.step for binding in matching.bindings if binding.fused}
    for seeded, step in zip(matching.steps, run_steps(model, network, images, seed=False), strict=True):
        node = matching.found.get(seeded)
        if node in replay.values and seeded not in fused:
            apart = distance(replay.values[node].nan_to_num(0, 0, 0), step.value.nan_to_num(0, 0, 0))
            if apart > _WHOLE_NETWORK_TOLERANCE:
                return Cause(step, node, "values", f"with these weights the values differ by {apart:.2%} here.")
    return None


def compare(
    module: nn.Module,
    cfg: FileName,
    weights: FileName | None = None,
    *,
    width: int = 0,
    height: int = 0,
    call: Call | None = None,
    as_darknet: bool = False,
) -> list[Difference]:
    """The differences between a module and a cfg, first cause first; empty if they agree.

    Both sides get the same seeded parameters, made to expose differences, and then those of `weights`. The module is
    left as it was. `call(module, images)` runs it, if `module(images)` does not. The input has the cfg's size, unless
    `width` and `height` give another.
    """
    with _plain_pytorch():
        trained = None if weights is None else to_torch(cfg, weights, as_darknet=as_darknet)
        network = describe(cfg, width=width, height=height, as_darknet=as_darknet)
        matching = _match(module, cfg, network, call, as_darknet)
        if trained is not None and not matching.causes and (cause := _first_to_part(matching, trained, network)):
            matching.causes.append(cause)
        return _differences(matching, network)


def _exported_tensors(module: nn.Module, model: nn.Module) -> dict[str, Tensor] | None:
    """The state of a module that `export` wrote for this cfg, wrapped or not; None for any other module."""
    wanted = {name: x.shape for name, x in model.state_dict().items()}
    for part in module.modules():
        if isinstance(vars(part).get("metadata"), dict):
            state = part.state_dict()
            return state if {name: x.shape for name, x in state.items()} == wanted else None
    return None


def _match_for_weights(module: nn.Module, cfg: FileName, strict: bool, call: Call | None, as_darknet: bool) -> Matching:
    network = describe(cfg, as_darknet=as_darknet)
    matching = _match(module, cfg, network, call, as_darknet)
    bound = {binding.step.key(name) for binding in matching.bindings for name in binding.arrays}
    fused = [norm for binding in matching.bindings if binding.fused and (norm := binding.step.norm)]
    bound |= {norm.key(name) for norm in fused for name in norm.arrays}
    if matching.causes and (strict or not bound >= set(matching.state)):
        raise MismatchError(_differences(matching, network))
    for binding in matching.bindings:
        for name, node in binding.arrays.items():
            if not node.parameter:
                place = f"{network.file}:{binding.step.layer.line}"
                raise Error(f"{place}: the module's {name} for this layer is not one registered parameter or buffer")
    return matching


def load_weights(
    module: nn.Module,
    cfg: FileName,
    weights: FileName,
    *,
    strict: bool = True,
    call: Call | None = None,
    as_darknet: bool = False,
) -> list[Difference]:
    """Loads Darknet's weights into any module that is the cfg's network.

    If the two differ it raises MismatchError and changes nothing. With strict=False, differences that leave every
    array a place, such as a wrong slope, are returned instead.
    """
    with _plain_pytorch():
        model = to_torch(cfg, weights, as_darknet=as_darknet)
        matching = _match_for_weights(module, cfg, strict, call, as_darknet)
        changed = {}
        for node, value in _port_values(matching, model).items():
            changed[node.parameter] = matching.trace.parameters[node.parameter]
            node.view.into(changed[node.parameter]).copy_(value)
        tensors = named_tensors(module)
        for name, value in changed.items():
            tensors[name].copy_(value)
        return _differences(matching, describe(cfg, as_darknet=as_darknet)) if matching.causes else []


def save_weights(
    module: nn.Module,
    cfg: FileName,
    path: FileName,
    *,
    seen: int | None = None,
    strict: bool = True,
    call: Call | None = None,
    as_darknet: bool = False,
) -> list[Difference]:
    """Saves the parameters of any module that is the cfg's network as a .weights file. Differences are as in loading.

    `seen` is the count of images for the file's header. By default an exported model keeps its own, and others get 0.
    """
    if seen is not None and not 0 <= seen < 2**64:
        raise ValueError(f"seen={seen} is not a count of images")
    with _plain_pytorch():
        differences: list[Difference] = []
        metadata: dict[str, str] = {}
        state = _exported_tensors(module, to_torch(cfg, as_darknet=as_darknet, quiet=True))
        if state is None:
            matching = _match_for_weights(module, cfg, strict, call, as_darknet)
            state = {}
            for binding in reversed(matching.bindings):
                binding.from_port(lambda node: node.view.into(matching.trace.parameters[node.parameter]), state)
            differences = _differences(matching, describe(cfg, as_darknet=as_darknet))
        else:
            metadata = next(dict(vars(part)["metadata"]) for part in module.modules() if "metadata" in vars(part))
        if seen is not None:
            metadata |= {"darknet_version": "0.2.5", "darknet_seen": str(seen)}
        write_weights(
            cfg, {k: x for k, x in state.items() if x.is_floating_point()}, metadata, path, as_darknet=as_darknet
        )
        return differences
