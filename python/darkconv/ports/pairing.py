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


def _levels(start: Vertex, outline_of: Callable[[Vertex], Outline | None]) -> list[Counter[Outline]]:
    """The convolutions that come next, then those after them, and so on."""
    levels, frontier, seen = [], [start], {start}
    for _ in _LEVEL_WEIGHTS:
        level: Counter[Outline] = Counter()
        stack, frontier = frontier, []
        while stack:
            for user in stack.pop().users:
                if user in seen:
                    continue
                seen.add(user)
                if found := outline_of(user):
                    level[found] += 1
                (frontier if found else stack).append(user)
        levels.append(level)
    return levels


def comes_later_in_cfg(slots: Slots, step: Step) -> bool:
    """Whether the port's layer looks like one that soon follows the step."""
    return any(outline(slots.weight_shape) in level for level in _levels(step, _step_outline))


def comes_later_in_port(step: Step, slots: Slots) -> bool:
    """Whether the step looks like a layer that soon follows the port's."""
    return any(_step_outline(step) in level for level in _levels(slots.node, _node_outline))


def likeness(step: Step, slots: Slots) -> float:
    score = 3.0 * slots.fits(step)
    if step.layer.window and not slots.is_linear:
        wanted = {"stride": step.layer.window.stride[0], "dilation": step.layer.window.dilation}
        score += sum(0.5 for name, value in wanted.items() if slots.node.arguments[name][0] == value)
    levels = zip(_LEVEL_WEIGHTS, _levels(step, _step_outline), _levels(slots.node, _node_outline), strict=True)
    for weight, ours, theirs in levels:
        either = (ours | theirs).total()
        score += weight * ((ours & theirs).total() / either if either else 1)
    return score


def best_for(step: Step, rivals: Iterable[Step], readers: Sequence[Slots]) -> list[Slots]:
    """The readers most like the step, in the order that they run, but for any that a rival has a better claim to."""
    waiting = [step, *rivals]
    if len(waiting) == 1 and len(readers) == 1:
        return list(readers)
    scores = {(each, reader): likeness(each, reader) for each in waiting for reader in readers}
    while scores:
        (winner, taken), best = max(scores.items(), key=lambda item: item[1])  # the first of equals, so `step`
        if winner is step:
            return [reader for (each, reader), score in scores.items() if each is step and score == best]
        scores = {pair: score for pair, score in scores.items() if pair[0] is not winner and pair[1] is not taken}
    return []
