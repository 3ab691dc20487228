"""Computes a trace again, as its parameters are given to it."""

import heapq
import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from darkconv.ports.trace import Node, Trace

TOLERANCE = 5e-5
"""The relative L2 distance that rounding may put between two ways of computing one step."""


def distance(actual: Tensor, expected: Tensor) -> float:
    """Relative L2 distance between tensors with equally many values."""
    apart = torch.linalg.vector_norm(actual.flatten() - expected.flatten())
    return float(apart / torch.linalg.vector_norm(expected).clamp_min(1e-30))


def same_shape(a: Tensor, b: Tensor) -> bool:
    """Axes of length 1 do not count, and a flat tensor fits any shape of its length."""
    first, second = a.squeeze().shape, b.squeeze().shape
    return a.numel() == b.numel() and (first == second or min(len(first), len(second)) <= 1)


def same(actual: Tensor | None, expected: Tensor) -> bool:
    if actual is None or actual.numel() != expected.numel():
        return False
    are_numbers = actual.is_floating_point() and expected.is_floating_point()
    return are_numbers and same_shape(actual, expected) and distance(actual, expected) < TOLERANCE


class Replay:
    """The value of every node that can be computed so far. Those in `waiting` have none until they are assigned."""

    def __init__(self, trace: Trace, images: Tensor, waiting: Iterable[Node]) -> None:
        self.trace = trace
        self.values: dict[Node, Tensor] = {}
        self._waiting = set(waiting)
        self._pinned = {trace.nodes[0]: images}
        self._assigned: dict[str, Tensor] = {}
        self._views: dict[str, list[Node]] = {}
        for node in trace.nodes:
            if node.parameter:
                self._views.setdefault(node.parameter, []).append(node)
        self._update(node for node in trace.nodes if not node.inputs)

    def assign(self, values: Mapping[Node, Tensor]) -> None:
        """Sets nodes, and computes what follows. A view of a parameter takes the other views along."""
        changed = []
        for node, value in values.items():
            if not node.parameter:
                self._pinned[node] = value
                changed.append(node)
                continue
            if node.parameter not in self._assigned:
                self._assigned[node.parameter] = self.trace.parameters[node.parameter].clone()
            node.view.into(self._assigned[node.parameter]).copy_(value.reshape(node.view.size))
            changed += [other for other in self._views[node.parameter] if other.view.overlaps(node.view)]
        self._waiting.difference_update(changed)
        self._update(changed)

    def withdraw(self, nodes: Iterable[Node]) -> None:
        """Makes assigned nodes wait again."""
        nodes = list(nodes)
        self._waiting.update(nodes)
        self._update(nodes)

    def find(self, expected: Tensor) -> Node | None:
        """A node that computes this value. It takes the very tensor, so that rounding does not build up."""
        found = None
        candidates: Iterable[Node] = reversed(self.values)
        while node := next((each for each in candidates if same(self.values.get(each), expected)), None):
            self.values[node] = expected.reshape(self.values[node].shape)
            found, candidates = node, node.inputs  # it may only have passed the value on
        return found

    def nearest(self, expected: Tensor) -> float:
        """How close any node comes to this value."""
        alike = [x for x in self.values.values() if x.shape == expected.shape and x.is_floating_point()]
        apart = [distance(value, expected) for value in alike]
        return min(filter(math.isfinite, apart), default=math.inf)

    def _compute(self, node: Node) -> Tensor | None:
        if node in self._waiting:
            return None
        if node in self._pinned:
            return self._pinned[node]
        if node.parameter:
            return node.view.into(self._assigned.get(node.parameter, self.trace.parameters[node.parameter]))
        if node.compute is None or not all(each in self.values for each in node.inputs):
            return None
        try:
            return node.compute(*(self.values[each] for each in node.inputs))
        except (RuntimeError, IndexError):
            return None  # its inputs do not fit, which shows as a step of the cfg with no equal

    def _update(self, changed: Iterable[Node]) -> None:
        queued = {node.index: node for node in changed}
        order = sorted(queued)
        while order:
            node = queued.pop(heapq.heappop(order))
            old, new = self.values.pop(node, None), self._compute(node)
            if new is not None:
                self.values[node] = new
            if old is None and new is None:
                continue
            for user in node.users:
                if user.index not in queued:
                    queued[user.index] = user
                    heapq.heappush(order, user.index)
