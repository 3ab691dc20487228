"""Tells apart convolutions that read the same tensor, by their shapes and by those of the ones that follow."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from darkconv.ports.binding import Slots, slots_of
from darkconv.ports.reference import Step
from darkconv.ports.trace import Node

Outline = tuple[int, ...]
"""Filters and kernel size. The input's channels are left out, since a missing or extra layer changes them."""
Vertex = TypeVar("Vertex", Step, Node)

_LEVEL_WEIGHTS = 2.0, 1.5, 1.0, 0.5


def outline(weight_shape: Sequence[int]) -> Outline:
    return weight_shape[0], *(weight_shape[2:] or (1, 1))


def _step_outline(step: Step) -> Outline | None:
    return outline(step.arrays["weight"].shape) if step.is_product else None


def _node_outline(node: Node) -> Outline | None:
    slots = slots_of(node)
    return outline(slots.weight_shape) if slots and not slots.is_norm else None


def _next(starts: Iterable[Vertex], outline_of: Callable[[Vertex], Outline | None], seen: set[Vertex]) -> list[Vertex]:
    """The convolutions that come next."""
    found: list[Vertex] = []
    stack = list(starts)
    while stack:
        for user in stack.pop().users:
            if user not in seen:
                seen.add(user)
                (found if outline_of(user) else stack).append(user)
    return found


def _levels(start: Vertex, outline_of: Callable[[Vertex], Outline | None]) -> list[Counter[Outline | None]]:
    """The outlines of the convolutions that come next, then of those after them, and so on."""
    levels, layers, seen = [], [start], {start}
    for _ in _LEVEL_WEIGHTS:
        layers = _next(layers, outline_of, seen)
        levels.append(Counter(map(outline_of, layers)))
    return levels


def _future_likeness(step: Step, node: Node) -> float:
    score = 0.0
    levels = zip(_LEVEL_WEIGHTS, _levels(step, _step_outline), _levels(node, _node_outline), strict=True)
    for weight, ours, theirs in levels:
        either = (ours | theirs).total()
        score += weight * ((ours & theirs).total() / either if either else 1)
    return score


def _is_join(vertex: Step | Node) -> bool:
    if isinstance(vertex, Step):
        return len(vertex.inputs) > 1
    return vertex.name in ("cat", "add") and sum(each.from_images for each in vertex.inputs) > 1


def _next_in_line(start: Vertex, outline_of: Callable[[Vertex], Outline | None]) -> list[Vertex]:
    """The convolutions that come next with no route or shortcut on the way."""
    found = _next([start], lambda each: (0,) if _is_join(each) else outline_of(each), set())
    return [each for each in found if not _is_join(each)]


def _same_future(step: Step, node: Node) -> bool:
    return _levels(step, _step_outline) == _levels(node, _node_outline)


def is_more_like_next_step(slots: Slots, step: Step) -> bool:
    alike = [each for each in _next_in_line(step, _step_outline) if _step_outline(each) == _step_outline(step)]
    alike = [each for each in alike if _geometry_likeness(each, slots) >= _geometry_likeness(step, slots)]
    return any(_same_future(each, slots.node) for each in alike) and not _same_future(step, slots.node)


def is_more_like_next_layer(step: Step, slots: Slots) -> bool:
    alike = [each for each in map(slots_of, _next_in_line(slots.node, _node_outline)) if each and each.fits(step)]
    return any(_same_future(step, each.node) for each in alike) and not _same_future(step, slots.node)


def comes_later_in_cfg(slots: Slots, step: Step) -> bool:
    """Whether the port's layer looks like one that soon follows the step."""
    return any(outline(slots.weight_shape) in level for level in _levels(step, _step_outline))


def comes_later_in_port(step: Step, slots: Slots) -> bool:
    """Whether the step looks like a layer that soon follows the port's."""
    return any(_step_outline(step) in level for level in _levels(slots.node, _node_outline))


def _geometry_likeness(step: Step, slots: Slots) -> float:
    if not step.layer.window or slots.is_linear:
        return 0
    wanted = {"stride": step.layer.window.stride[0], "dilation": step.layer.window.dilation}
    return sum(0.5 for name, value in wanted.items() if slots.node.arguments[name][0] == value)


def likeness(step: Step, slots: Slots) -> float:
    return 3 * slots.fits(step) + _geometry_likeness(step, slots) + _future_likeness(step, slots.node)


def partners(step: Step, rivals: Iterable[Step], readers: Sequence[Slots]) -> list[Slots]:
    """The likeliest reader that no rival has a better claim to, then the others that fit; or none at all."""
    waiting = [step, *rivals]
    if len(waiting) == 1 and len(readers) == 1:
        return list(readers)
    scores = {(each, reader): likeness(each, reader) for each in waiting for reader in readers}
    while scores:
        winner, taken = max(scores, key=scores.__getitem__)  # the first of equals: `step`, and what runs first
        if winner is step:
            return [taken, *(reader for reader in readers if reader is not taken and reader.fits(step))]
        scores = {pair: score for pair, score in scores.items() if pair[0] is not winner and pair[1] is not taken}
    return []
