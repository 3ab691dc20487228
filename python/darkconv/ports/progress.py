"""How far a port has been matched with the steps of a cfg, and questions about what lies around that point."""

from collections.abc import Callable, Iterable, Sequence

from torch import Tensor

from darkconv.ports.binding import Slots, slots_of
from darkconv.ports.reference import Step
from darkconv.ports.replay import Replay, same
from darkconv.ports.trace import Node, Trace


def is_padding(node: Node) -> bool:
    return node.name in ("constant_pad_nd", "reflection_pad2d", "replication_pad2d")


def unpadded(node: Node) -> Node:
    while is_padding(node):
        node = node.inputs[0]
    return node


class Progress:
    def __init__(self, steps: Sequence[Step], trace: Trace) -> None:
        self.steps, self.trace = steps, trace
        self.open = {node: slots for node in trace.nodes if (slots := slots_of(node))}
        """The port's layers with parameters that no step has claimed."""
        waiting = [node for slots in self.open.values() for node in slots.arrays.values()]
        self.replay = Replay(trace, steps[0].value, waiting)
        self.found = {steps[0]: trace.nodes[0]}
        self.unclaimed_steps = [step for step in steps if step.is_product]

    def value(self, node: Node) -> Tensor | None:
        return self.replay.values.get(node)

    def look_for(self, step: Step) -> bool:
        """Whether the port computes the step's value."""
        if step not in self.found and (node := self.replay.find(step.value)):
            self.found[step] = node
        return step in self.found

    def ready(self, *, norms: bool) -> list[Slots]:
        """The open batch norms, or else the other open layers, whose input is known."""
        return [each for each in self.open.values() if each.is_norm == norms and each.data in self.replay.values]

    def readers(self, step: Step) -> list[Slots]:
        """The open layers that could be this step, since they take its input."""
        ready = self.ready(norms=step.kind == "norm")
        return [each for each in ready if same(self.value(unpadded(each.data)), step.inputs[0].value)]

    def strangers(self, step: Step) -> list[Slots]:
        """The open convolutions and linear layers whose input is known, and is not this step's."""
        readers = self.readers(step)
        return [each for each in self.ready(norms=False) if each not in readers]

    def surplus(self) -> int:
        """How many more convolutions and linear layers the port has left than the cfg; 0 if that is not known."""
        layers = [each for each in self.open.values() if not each.is_norm]
        most = len({each.arrays["weight"] for each in layers}) - len(self.unclaimed_steps)
        least = len({each.arrays["weight"] for each in layers if each.node.matters}) - len(self.unclaimed_steps)
        return min(most, 0) + max(least, 0) if self.trace.finished else 0

    def step_of(self, node: Node) -> Step | None:
        """The first step with this node's value."""
        return next((step for step in self.steps if same(self.value(node), step.value)), None)

    def copies(self, step: Step) -> list[Node]:
        """Every node with this step's value."""
        return [node for node, value in self.replay.values.items() if same(value, step.value)]

    def followers(self, step: Step) -> list[Node]:
        """What the port does with this step's value, other than what the cfg is known to do."""
        users = {user for node in self.copies(step) for user in node.users if user.matters}
        return sorted((user for user in users if not self.step_of(user)), key=lambda node: node.index)


def reachable(starts: Iterable[Node], passes: Callable[[Node], bool]) -> list[Node]:
    """The starts, and what follows from them through nodes that pass, in the order of execution."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        node = stack.pop()
        if passes(node):
            stack += [user for user in node.users if user not in seen]
            seen.update(node.users)
    return sorted(seen, key=lambda node: node.index)
