"""Explains why a step of the cfg has no equal in the port."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from darkconv.ports import pairing
from darkconv.ports.binding import EPSILON, NORM_ARRAYS, Slots
from darkconv.ports.progress import Progress, is_padding, reachable, unpadded
from darkconv.ports.reference import Step
from darkconv.ports.replay import distance, same, same_shape
from darkconv.ports.trace import Node

SIZE_FREE = {"conv", "norm", "act", "pool"}
"""Kinds of step that a port computes without asking for its input's size, which an earlier difference may change."""

_NEARBY = 8
"""How many operations an extra layer may take."""
_MOVES = {
    *("view", "unsafe_view", "permute", "transpose", "t", "clone", "expand", "repeat", "squeeze", "unsqueeze"),
    *("slice", "select", "split", "split_with_sizes", "unbind", "index", "index_select", "gather", "cat", "stack"),
    *("slice_assignment", "copy", "to_copy", "detach", "alias", "pixel_shuffle", "pixel_unshuffle", "im2col"),
}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "ReLU6": F.relu6,
    "Mish": F.mish,
    "SiLU": F.silu,
    "Hardswish": F.hardswish,
    "Sigmoid": torch.sigmoid,
    "Tanh": torch.tanh,
    "ELU": F.elu,
    "the exact GELU": F.gelu,
}
_NOUNS = {
    "images": "the images",
    "conv": "convolution",
    "linear": "linear layer",
    "norm": "batch norm",
    "act": "activation",
    "add": "shortcut",
    "blur": "antialiasing blur",
    "multiply": "product",
}


class Cause(NamedTuple):
    step: Step
    node: Node
    """Where to point in the port."""
    name: str
    message: str
    repair: Node | None = None
    """The node that would have had the step's value. With it, the comparison can go on."""
    resizes: bool = False


def _shape(value: Tensor) -> str:
    return "x".join(map(str, value.shape[1:]))


def _noun(step: Step) -> str:
    return _NOUNS.get(step.kind, step.kind)


def _operation(node: Node) -> str:
    """An operation as its caller would name it."""
    if "batch_norm" in node.name:
        return "batch norm"
    return {"addmm": "linear layer", "mm": "linear layer"}.get(node.name, node.name.removesuffix("_with_indices"))


def _fix(step: Step) -> str:
    """The modules that compute the step, as `darkconv torch` gives them."""
    parts = [each for each in step.layer.torch.steps if each is step.torch or (each.name, step.kind) == ("pad", "pool")]
    code = ", then ".join(each.python for each in parts)
    return f"Use {code}" + (", which `darkconv export` writes out." if step.torch.custom else ".")


def _repairable(at: Progress, step: Step, node: Node, name: str, why: str, fix: str = "") -> Cause:
    """A cause that lies in one node. The message starts with how that node's value differs."""
    value = at.value(node)
    resizes = value is None or not same_shape(value, step.value)
    if value is None:
        symptom = f"the module's {_noun(step)} cannot take its inputs"
    elif resizes:
        symptom = f"the module gives {_shape(value)} where Darknet gives {_shape(step.value)}"
    else:
        symptom = f"the values differ by {distance(value, step.value):.2%} after the {_noun(step)}"
    return Cause(step, node, name, f"{symptom}: {why}. {fix or _fix(step)}", node, resizes)


def _is_elementwise(at: Progress, node: Node) -> bool:
    """Whether it keeps its input's shape and mixes no positions."""
    value, sources = at.value(node), [each for each in node.inputs if each.from_images]
    mixes = node.name in _MOVES - {"clone", "to_copy", "detach"} or any(
        x in node.name for x in ("pool", "conv", "norm")
    )
    shapes = {each.view.size for each in sources}
    return value is not None and not mixes and shapes == {node.view.size}


def _missing(at: Progress, step: Step, instead: Node | None = None) -> Cause:
    followers = at.followers(step.inputs[0])
    node = instead or (followers[0] if followers else at.found.get(step.inputs[0], at.trace.nodes[0]))
    if not at.trace.finished and not followers:
        return Cause(step, node, "raised", f"the forward pass raised {at.trace.error!r} before this {_noun(step)}")
    what = f"{step.layer.activation} activation" if step.kind == "act" else _noun(step)
    if step.kind in ("act", "norm"):  # the layer is there, so point at it
        node = at.found.get(step.inputs[0], node)
    return Cause(step, node, "missing-layer", f"this {what} is missing from the module. {_fix(step)}")


def _extra(at: Progress, node: Node, before: Step, after: Step | None) -> Cause:
    """`node` takes the value of `before`, which the cfg gives straight to `after` or returns."""
    if any(each.name == "bernoulli" for each in [node, *node.users]):
        message = "the module drops values in eval mode. Give F.dropout training=self.training."
        return Cause(after or before, node, "extra-layer", message)
    finishes_layer = _is_elementwise(at, node) or "batch_norm" in node.name
    if after and (not finishes_layer or before.kind == "images"):
        message = f"the module has an extra {_operation(node)} before this {_noun(after)}. Remove it."
        return Cause(after, node, "extra-layer", message)
    linear = ", whose activation is linear" if before.layer.activation == "linear" else ""
    message = f"the module has an extra {_operation(node)} after this layer{linear}. Remove it."
    return Cause(before, node, "extra-layer", message)


def _missing_or_extra(at: Progress, step: Step, is_it: Callable[[Node], bool]) -> Cause:
    """For a step that no operation on its input stands for. One a little later means that something comes between."""
    surplus = at.surplus()

    def comes_between(node: Node) -> bool:
        is_product = node in at.open and not at.open[node].is_norm
        return not is_it(node) and (surplus > 0 or not is_product)

    for source in step.inputs:
        for follower in at.followers(source):
            if not is_it(follower) and any(map(is_it, reachable([follower], comes_between)[:_NEARBY])):
                return _extra(at, follower, source, step)
    for node in filter(is_it, list(at.replay.values) if len(step.inputs) == 1 else []):
        data = node.inputs[0]
        while (data.name in _MOVES or is_padding(data)) and not at.step_of(data):
            data = data.inputs[0]
        if node.from_images and not at.step_of(node) and at.step_of(data) not in (None, step.inputs[0].origin):
            return _miswired(at, step, node, data)
    return _missing(at, step)


def _miswired(at: Progress, step: Step, node: Node, data: Node) -> Cause:
    """`node` stands for the step, but takes `data`, which is not the step's input."""
    source, taken = step.inputs[0], at.step_of(data)
    if source.kind == "route" and source.torch.args["groups"] > 1:
        return _of_groups(at, source, data)
    skipped = source
    while skipped.inputs and skipped.kind != "route" and not skipped.is_product:
        if skipped.inputs[0].origin is taken:
            return _missing(at, skipped, node)
        skipped = skipped.inputs[0]
    takes = f"takes {_layer_name(taken)}, where Darknet's takes {_layer_name(source.origin)}"
    return Cause(source if source.kind == "route" else step, node, "sources", f"the module's {_noun(step)} {takes}.")


def _padding(node: Node, data: Node) -> tuple[list[int], list[Node]]:
    """The pixels at the left, right, top and bottom, with those of the pads before the operation; and those pads."""
    down, across = _pair(node.arguments.get("padding") or [0])
    sides, pads = [across, across, down, down], []
    while is_padding(data):
        pads.append(data)
        amounts = [*(data.arguments.get("pad") or data.arguments["padding"]), 0, 0]
        sides = [side + amount for side, amount in zip(sides, amounts, strict=False)]
        data = data.inputs[0]
    return sides, pads


def _pair(values: Sequence[int]) -> tuple[int, int]:
    return values[0], values[-1]


def _sides(sides: Sequence[int]) -> str:
    return f"{sides[0]} on each side" if len(set(sides)) == 1 else f"{tuple(sides)} (left, right, top, bottom)"


def _surplus_layer(
    at: Progress,
    step: Step,
    slots: Slots,
    is_missing: Callable[[Slots, Step], bool],
    is_extra: Callable[[Step, Slots], bool],
) -> Cause | None:
    """Where one side has more layers than the other, the two tests say whether this is the place."""
    surplus = at.surplus()
    if surplus < 0 and is_missing(slots, step):
        return _missing(at, step, slots.node)
    if surplus > 0 and is_extra(step, slots):
        return _extra(at, slots.node, step.inputs[0], step)
    return None


def _other_layer(at: Progress, step: Step, slots: Slots) -> Cause | None:
    """A layer that is unlike the step may be the cfg's next one, or one that the cfg lacks."""
    return _surplus_layer(at, step, slots, pairing.comes_later_in_cfg, pairing.comes_later_in_port)


def of_lookalike(at: Progress, step: Step, slots: Slots) -> Cause | None:
    """A layer with the step's shape may still be its neighbour, where one side has a layer more than the other."""
    return _surplus_layer(at, step, slots, pairing.is_more_like_next_step, pairing.is_more_like_next_layer)


def of_product(at: Progress, step: Step, slots: Slots) -> Cause:
    """For a convolution or a linear layer that takes the right input."""
    node, window = slots.node, step.layer.window
    if not slots.fits(step):
        shapes = f"weights have the shape {slots.weight_shape}, and Darknet's {tuple(step.arrays['weight'].shape)}"
        return _other_layer(at, step, slots) or Cause(
            step, node, "weights-shape", f"the module's {shapes}. {_fix(step)}"
        )
    cause = partial(_repairable, at, step, node)
    if window and not slots.is_linear:
        for name in "stride", "dilation":
            ours, theirs = tuple(step.torch.args.get(name, ())), _pair(node.arguments[name])
            if ours and ours != theirs:
                return _other_layer(at, step, slots) or cause(name, f"its {name} is {theirs}, and Darknet's {ours}")
        sides, pads = _padding(node, slots.data)
        if sides != [window.pad_before] * 4:
            return cause(*_convolution_padding(step, sides))
        if any(pad.arguments.get("value") != 0 for pad in pads):
            return cause("conv-padding", "Darknet pads with zeros, and the module does not")
    if "bias" in step.arrays and "bias" not in slots.arrays:
        norm = next((user for user in node.users if "batch_norm" in user.name), None)
        if norm:
            return _extra(at, norm, step, None)
        return cause("bias", "it has no bias, which every layer without batch_normalize=1 has")
    return cause("values", "the cause is not a known one")


def _convolution_padding(step: Step, sides: list[int]) -> tuple[str, str]:
    window = step.layer.window
    assert window
    pads = f"the module pads {_sides(sides)}"
    is_half = window.pad_before == window.size // 2 * window.dilation
    if is_half and window.size % 2 == 0:
        rule = f"with an even kernel, Darknet's pad=1 is size/2 = {window.pad_before} on every side"
        return "even-kernel", f"{rule}, which neither (size - 1) // 2 nor padding='same' gives; {pads}"
    if is_half and sides == [1] * 4:
        rule = f"pad=1 is a flag, not a number of pixels: it means size/2, so padding={window.pad_before} here"
        return "pad-flag", f"{rule}; {pads}"
    return "conv-padding", f"Darknet's padding is {window.pad_before} on each side, and {pads}"


def of_norm(at: Progress, step: Step, slots: Slots) -> Cause:
    """For a batch norm that takes the right input."""
    cause, arguments = partial(_repairable, at, step, slots.node), slots.node.arguments
    if arguments.get("training"):
        return cause("norm-statistics", "it uses the statistics of its input, where Darknet uses the stored ones")
    if len(slots.arrays) < len(NORM_ARRAYS):
        return cause("norm-affine", "it lacks the scale and the shift that Darknet's has")
    why = f"the module's epsilon is {arguments['eps']:g}, and Darknet's is 1e-05"
    return cause("norm-epsilon", why, "Use eps=1e-5.")


def of_written_norm(at: Progress, step: Step) -> Cause:
    """For a batch norm that is not PyTorch's, or is not there."""
    x = step.inputs[0].value
    scale, shift, mean, variance = (step.arrays[name].view(1, -1, *[1] * (x.dim() - 2)) for name in NORM_ARRAYS)
    for epsilon in 1e-2, 1e-3, 1e-4, EPSILON, 1e-6, 0:
        for place, spread in ("inside", (variance + epsilon).sqrt()), ("outside", variance.sqrt() + epsilon):
            if node := at.replay.find((x - mean) / spread * scale + shift):
                why = f"the module's epsilon is {epsilon:g}, {place} the root, and Darknet's is 1e-05, inside it"
                return _repairable(at, step, node, "norm-epsilon", why, "Divide by sqrt(var + 1e-5).")
    for node in reachable(at.followers(step.inputs[0]), partial(_is_elementwise, at)):
        if node in at.open and at.open[node].is_norm:
            message = "the module's batch norm comes after its activation. Darknet's comes before."
            return Cause(step, node, "norm-order", message)
    return _missing(at, step)


def _of_activation(at: Progress, step: Step) -> Cause:
    source = step.inputs[0]
    followers = at.followers(source)
    inside, last = set(at.copies(source)), None
    for node in reachable(followers, partial(_is_elementwise, at)):
        if _is_elementwise(at, node) and all(each in inside for each in node.inputs if each.from_images):
            inside.add(node)
            is_copy = last is not None and same(at.value(node), at.replay.values[last])
            last = last if is_copy else node
    y = at.value(last) if last else None
    if last is None or y is None:
        norm = next((node for node in followers if node in at.open and at.open[node].is_norm), None)
        return _extra(at, norm, source, step) if norm else _missing(at, step)
    x = source.value.reshape(y.shape)
    slope = float(y.flatten()[x.argmin()] / x.min())
    ours = f"Darknet's {step.layer.activation}"
    if slope and same(y, F.leaky_relu(x, slope)) and step.torch.module == "LeakyReLU":
        default = " (PyTorch's default)" if abs(slope - 0.01) < 1e-6 else ""
        wanted = step.torch.args["negative_slope"]
        why = f"the module's LeakyReLU has the slope {slope:.4g}{default}, and {ours} has {wanted:.4g}"
        return _repairable(at, step, last, "leaky-slope", why)
    known: dict[str, Callable[[Tensor], Tensor]] = {"ReLU": F.relu, **_ACTIVATIONS}
    known[f"LeakyReLU({slope:.4g})"] = partial(F.leaky_relu, negative_slope=slope)
    theirs = next((name for name, function in known.items() if same(y, function(x))), "another function")
    return _repairable(at, step, last, "activation", f"the module applies {theirs} in place of {ours}")


def _is_pool(node: Node) -> bool:
    return "pool" in node.name or node.name in ("mean", "amax")


def _of_pool(at: Progress, step: Step) -> Cause:
    pools = [node for node in reachable(at.followers(step.inputs[0]), is_padding) if _is_pool(node)]
    pools = [node for node in pools if not at.step_of(node)]
    window = step.layer.window
    if not pools:
        return _missing_or_extra(at, step, _is_pool)
    size = (window.size, window.size) if window else None
    node = next((each for each in pools if _pair(each.arguments.get("kernel_size", [0])) == size), pools[0])
    cause = partial(_repairable, at, step, node)
    if not window or "kernel_size" not in node.arguments or ("max" in node.name) != (step.layer.type == "maxpool"):
        return cause("pool", f"the module has a {_operation(node)} that is not this [{step.layer.type}]")
    kernel = _pair(node.arguments["kernel_size"])
    theirs = kernel, _pair(node.arguments["stride"] or kernel)
    ours = size, tuple(step.torch.args.get("stride", window.stride))
    if theirs != ours:
        return cause("pool", "its size and stride are {} and {}, and Darknet's {} and {}".format(*theirs, *ours))
    sides, pads = _padding(node, node.inputs[0])
    wanted = [window.pad_before, window.pad_after] * 2
    if sides != wanted:
        rule = "a pool's padding is size-1 in all unless the cfg says otherwise, with the odd pixel at the far side"
        return cause("pool-padding", f"{rule}, so Darknet pads {_sides(wanted)}; the module pads {_sides(sides)}")
    filling = "zeros" if not pads or pads[0].arguments.get("value") == 0 else "other values"
    return cause("pool-padding", f"Darknet leaves a pool's padding out, and the module counts it as {filling}")


def _is_upsampling(node: Node) -> bool:
    return (
        "upsample" in node.name
        or node.name in ("pixel_shuffle", "expand", "repeat")
        or bool(node.arguments.get("transposed"))
    )


def _of_upsampling(at: Progress, step: Step) -> Cause:
    node = next(filter(_is_upsampling, at.followers(step.inputs[0])), None)
    if not node or node.name in ("expand", "repeat"):
        return _of_movement(at, step, "upsample-mode", "Darknet repeats each pixel", _is_upsampling)
    if "nearest" in node.name:
        return _repairable(at, step, node, "upsample-size", f"Darknet enlarges by {step.torch.args['scale_factor']}")
    mode = node.name.removeprefix("upsample_").removesuffix("2d")
    return _repairable(at, step, node, "upsample-mode", f"the module upsamples by {mode}, and Darknet by nearest")


def _of_movement(at: Progress, step: Step, name: str, why: str, is_it: Callable[[Node], bool]) -> Cause:
    """For a step that a port builds from reshapes: the first of them with the step's shape stands for it."""
    for node in reachable(at.followers(step.inputs[0]), lambda each: each.name in _MOVES):
        value = at.value(node)
        if node.name in _MOVES and value is not None and value.shape == step.value.shape:
            return _repairable(at, step, node, name, why)
    return _missing_or_extra(at, step, is_it)


def _of_reorg(at: Progress, step: Step) -> Cause:
    why = f"[{step.layer.type}] puts the values in another order, which is not pixel_unshuffle's either"
    if step.layer.type == "reorg":
        why += ": it also reads its input as if that had stride^2 times fewer channels"
    return _of_movement(at, step, "reorg-order", why, lambda node: node.name in ("pixel_unshuffle", "permute"))


def _layer_name(step: Step | None) -> str:
    if step is None:
        return "another tensor"
    if step.kind == "images":
        return "the images"
    later = next((user for user in step.users if user.layer is step.layer), None)
    return f"layer {step.layer.index}" + (f" before its {_noun(later)}" if later else "")


def _layer_names(steps: Sequence[Step | None]) -> str:
    return ", ".join(map(_layer_name, steps))


def _of_groups(at: Progress, step: Step, node: Node) -> Cause:
    groups, wanted = step.torch.args["groups"], step.torch.args["group_id"]
    rule = f"groups={groups} splits the channels of each source, and group_id={wanted} counts from 0"
    fix = f"Use x.chunk({groups}, 1)[{wanted}] of each source."
    value = at.value(node)
    if value is None or value.shape != step.value.shape:
        return Cause(step, node, "route-groups", f"{rule}; the module does not take that {_shape(step.value)}. {fix}")
    parts = [torch.cat([each.value.chunk(groups, 1)[i] for each in step.inputs], 1) for i in range(groups)]
    taken = next((f"group {i}" for i, part in enumerate(parts) if same(value, part)), "other channels")
    cause = _repairable(at, step, node, "route-groups", f"{rule}; the module takes {taken}", fix)
    return cause._replace(repair=None) if at.step_of(node) else cause


def _of_join(at: Progress, step: Step, operation: str) -> Cause:
    """For a route, a shortcut or a product, whose inputs the port has."""
    wanted = [each.origin for each in step.inputs]

    def is_join(node: Node) -> bool:
        return node.name == operation and sum(each.from_images for each in node.inputs) > 1

    def sources(node: Node) -> list[Step | None]:
        return [at.step_of(each) for each in node.inputs]

    joins = [node for source in wanted for node in at.followers(source) if is_join(node)]
    if not joins:
        return _missing_or_extra(at, step, is_join)
    node = max(joins, key=lambda each: (len(set(sources(each)) & set(wanted)), -each.index))
    theirs, ours = sources(node), [at.step_of(at.found[each]) or each for each in step.inputs]
    if operation == "cat" and theirs != ours and sorted(theirs, key=id) == sorted(ours, key=id):
        why = f"the route joins {_layer_names(ours)} in that order, and the module joins {_layer_names(theirs)}"
        order = [theirs.index(each) + 1 for each in ours]
        return _repairable(at, step, node, "route-order", why, f"Give torch.cat its tensors in the order {order}.")
    for source in [each for each in ours if each not in theirs and None in theirs]:
        for follower in at.followers(source):
            may_be_extra = at.surplus() > 0 or follower not in at.open or at.open[follower].is_norm
            if may_be_extra and node in reachable([follower], lambda each: not is_join(each))[1:_NEARBY]:
                return _extra(at, follower, source, step)
    why = f"Darknet takes {_layer_names(ours)}, and the module takes {_layer_names(theirs)}"
    return Cause(step, node, "sources", f"the module's {_noun(step)} differs: {why}.")


def _of_route(at: Progress, step: Step) -> Cause:
    if step.torch.args["groups"] == 1:
        return _of_join(at, step, "cat")
    followers = at.followers(step.inputs[0])
    moved = [node for node in reachable(followers, lambda each: each.name in _MOVES) if node.name in _MOVES]
    fitting = [node for node in moved if node.view.size == tuple(step.value.shape)]
    return _of_groups(at, step, next(iter(fitting + moved + followers), at.found[step.inputs[0]]))


def _of_shortcut(at: Progress, step: Step) -> Cause:
    x, *sources = (each.value for each in step.inputs)
    unequal = next((source for source in sources if source.shape != x.shape), None)
    if unequal is None:
        return _of_join(at, step, "add")
    after = reachable(at.followers(step.inputs[0]), lambda each: each.name in _MOVES or is_padding(each))
    node = next((each for each in after if each.name == "add"), after[0] if after else at.found[step.inputs[0]])
    sampling = "samples the source at a stride, " if unequal.shape[2:] != x.shape[2:] else ""
    message = (
        f"this shortcut adds {_shape(unequal)} to {_shape(x)}, and the module treats the unequal shapes otherwise: "
        f"Darknet {sampling}adds the first {min(x.shape[1], unequal.shape[1])} channels and keeps {_shape(x)}. "
        "Crop the source's last channels, or pad it with zeros after them, and use no projection."
    )
    return Cause(step, node, "shortcut-unequal", message)


def of_step(at: Progress, step: Step) -> Cause:
    """For a step with no parameters of PyTorch's usual kinds, whose inputs the port has."""
    explainers: dict[str, Callable[[Progress, Step], Cause]] = {
        "act": _of_activation,
        "pool": _of_pool,
        "upsample": _of_upsampling,
        "reorg": _of_reorg,
        "route": _of_route,
        "add": _of_shortcut,
        "multiply": partial(_of_join, operation="mul"),
    }
    if step.kind in explainers and not step.arrays:
        return explainers[step.kind](at, step)
    followers = at.followers(step.inputs[0])
    node = followers[0] if followers else at.found.get(step.inputs[0], at.trace.nodes[0])
    return Cause(step, node, "values", f"nothing in the module gives the values of this {_noun(step)}. {_fix(step)}")


def of_wiring(at: Progress, step: Step) -> Cause:
    """For a convolution or a linear layer whose input the port computes, but gives to no such layer."""
    source, ready = step.inputs[0], at.strangers(step)
    followers = [node for node in at.followers(source) if not is_padding(node)]
    norm = next((node for node in followers if node in at.open and at.open[node].is_norm), None)
    if norm:
        return _extra(at, norm, source, step)
    if at.surplus() < 0 or not ready:
        return _missing(at, step)
    slots = max(ready, key=partial(pairing.likeness, step))
    data = unpadded(slots.data)
    between = [node for node in followers if data in reachable([node], at.replay.values.__contains__)]
    if between and not at.step_of(data):
        return _extra(at, between[0], source, step)
    return _miswired(at, step, slots.node, data)


def _starts_decoding(head: str, followers: Sequence[Node], outputs: Sequence[Node]) -> bool:
    """Decoding begins by taking a head's input apart, or with the head's own function. An activation does neither."""
    if any(node.name in _MOVES for node in followers):
        return True
    if head == "softmax":
        return any("softmax" in node.name or node.name in ("div", "exp") for node in followers)
    return bool(followers) and all(node.name == "sigmoid" and node not in outputs for node in followers)


def of_output(at: Progress, step: Step) -> Cause | None:
    """Checks that a value which the cfg returns, or gives to a head, leaves the port or is decoded as it is."""
    copies, followers = at.copies(step), at.followers(step)
    outputs = [node for node in at.trace.outputs if node.from_images]
    if set(copies) & set(outputs):
        return None
    if not step.head:
        wanted = step.value.flatten().sort().values
        values = [value for value in map(at.value, outputs) if value is not None]
        if any(same(value.flatten().sort().values, wanted) for value in values):
            return None
    elif _starts_decoding(step.head, followers, outputs):
        return None
    if followers:
        return _extra(at, followers[0], step, None)
    if not outputs:
        return None
    return Cause(step, at.found[step], "output", "the module computes this layer's output, but does not return it.")


def left_over(at: Progress) -> Cause | None:
    """What is still wrong once every step has its equal."""
    last = at.steps[-1]
    extra = [slots for slots in at.open.values() if slots.node.matters]
    for slots in extra:
        if before := at.step_of(unpadded(slots.data)):
            return _extra(at, slots.node, before, None)
    if extra:
        return _extra(at, extra[0].node, last, None)
    if at.trace.error:
        message = f"every layer agrees, but the forward pass raised {at.trace.error!r}"
        return Cause(last, at.trace.nodes[-1], "raised", message)
    return None
