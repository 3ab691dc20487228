"""Pairs a cfg's steps with a port's operations, in the cfg's order, by their values.

The port need not compute every step: it may join two routes in one, or fuse a batch norm. What it must compute is the
input of each step with parameters, and each output. Where one is missing, the first step before it that the port
lacks is to blame. If the cause lies in one operation, that gets the cfg's value, and the matching goes on.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, permutations, product

from darkconv.ports import causes, pairing
from darkconv.ports.binding import NORM_ARRAYS, Binding, Slots, parameters_of
from darkconv.ports.causes import Cause
from darkconv.ports.progress import Progress
from darkconv.ports.reference import Step
from darkconv.ports.trace import Node, Trace

_MOST_TRIES = 120
"""Of the ways to give a step's arrays to a layer that is written out by hand."""
_MOST_RETRIES = 24
"""Of the ways to pair convolutions of one shape that read one tensor."""
_DOUBT = 60
"""For how many steps a wrong pair could pass for right."""
_NAME_HINTS = {"weight": "weight gamma scale", "bias": "bias beta shift", "running_mean": "mean", "running_var": "var"}


class _CannotGoOn(Exception):
    pass


class Matching(Progress):
    """`choices` says, for a step with several possible partners, which to take."""

    def __init__(self, steps: Sequence[Step], trace: Trace, choices: Mapping[Step, int]) -> None:
        super().__init__(steps, trace)
        self.choices = choices
        self.ties: dict[Step, int] = {}
        self.bindings: list[Binding] = []
        self.causes: list[Cause] = []
        self.state = {step.key(name): array for step in steps for name, array in step.arrays.items()}
        self.has_norms = any(each.is_norm for each in self.open.values())
        slotted = {node.parameter for each in self.open.values() for node in each.arrays.values()}
        wholes = {node.parameter: node for node in reversed(trace.nodes) if node.parameter}
        self.loose = {name: node for name, node in wholes.items() if name not in slotted}
        """Parameters that go into plain arithmetic, as in a batch norm that is written out."""
        self.reached = 0
        try:
            for self.reached, step in enumerate(steps):
                self.match(step)
            self.report(causes.left_over(self))
            self.reached = len(steps)
        except _CannotGoOn:
            pass

    def match(self, step: Step) -> None:
        if step.arrays and step not in self.found:
            if step.kind != "constant":
                for source in step.inputs:
                    self.require(source)
            if step.is_product:
                self.match_product(step)
                self.unclaimed_steps.remove(step)
            elif step.kind == "norm":
                self.match_norm(step)
            elif not self.bind_loose(step):
                self.report(causes.of_step(self, step))
        self.look_for(step)
        if step.returned:
            self.require(step)
            self.report(causes.of_output(self, step))

    def report(self, cause: Cause | None) -> None:
        """Notes a cause and repairs it. After the first, one with no repair may only be its effect, and is dropped."""
        if cause is None:
            return
        trusted = cause.repair and (cause.step.kind in causes.SIZE_FREE or not any(c.resizes for c in self.causes))
        if trusted or not self.causes:
            self.causes.append(cause)
        if not trusted or not cause.repair:
            raise _CannotGoOn
        self.replay.assign({cause.repair: cause.step.value})
        self.found[cause.step] = cause.repair

    def require(self, wanted: Step) -> None:
        while not self.look_for(wanted):
            lacking, stack = {wanted}, [wanted]
            while stack:
                sources = [each for each in stack.pop().inputs if each not in lacking and not self.look_for(each)]
                lacking.update(sources)
                stack += sources
            self.report(causes.of_step(self, min(lacking, key=lambda step: step.index)))

    def bind(self, binding: Binding, slots: Slots | None = None) -> None:
        """Records a binding. Every layer of the port that uses the same parameters is then claimed."""
        self.bindings.append(binding)
        for node in binding.arrays.values():
            self.loose.pop(node.parameter, None)
        if slots:
            self.open = {
                node: each for node, each in self.open.items() if each.arrays != slots.arrays or not each.arrays
            }
            self.open.pop(slots.node, None)

    def fill(self, step: Step, slots: Slots) -> Binding:
        """Gives the step's parameters to a layer of the port."""
        arrays = dict(slots.arrays)
        written_out = len(self.loose_of_size([len(step.arrays["weight"])])) >= len(NORM_ARRAYS)
        fused = bool(step.norm) and "bias" in arrays and not self.has_norms and not written_out
        binding = Binding(step, arrays, transposed=slots.is_linear, fused=fused)
        self.replay.assign(binding.to_port(self.state))
        return binding

    def match_product(self, step: Step) -> None:
        source = step.inputs[0].origin
        rivals = [each for each in self.unclaimed_steps if each is not step and each.inputs[0].origin is source]
        best = pairing.partners(step, rivals, self.readers(step))
        if not best:
            if not self.try_other_inputs(step) and not self.bind_loose(step):
                self.report(causes.of_wiring(self, step))
            return
        if len(best) > 1:
            self.ties[step] = len(best)
        slots = best[self.choices.get(step, 0) % len(best)]
        if not slots.fits(step):
            self.report(causes.of_product(self, step, slots))
        self.report(causes.of_lookalike(self, step, slots))
        binding = self.fill(step, slots)
        result = step.norm if step.norm and binding.fused else step
        adds_bias_itself = "bias" in step.arrays and "bias" not in slots.arrays
        agrees = self.look_for(result) or (adds_bias_itself and self.bind_loose(step, ["bias"]))
        cause = None if agrees else causes.of_product(self, step, slots)._replace(step=result)
        self.bind(binding, slots)
        self.found.setdefault(step, slots.node)
        self.report(cause)

    def try_other_inputs(self, step: Step) -> bool:
        """A layer may take its input rearranged, or padded in a way of its own, and still give the step's value."""
        for slots in self.strangers(step):
            if not slots.fits(step):
                continue
            binding = self.fill(step, slots)
            if self.look_for(step.norm if step.norm and binding.fused else step):
                self.bind(binding, slots)
                return True
            self.replay.withdraw(slots.arrays.values())
        return False

    def match_norm(self, step: Step) -> None:
        readers = [each for each in self.readers(step) if self.holds(each.arrays.values(), step)]
        if not readers:
            if not self.bind_loose(step):
                self.report(causes.of_written_norm(self, step))
            return
        binding = Binding(step, readers[0].arrays)
        self.replay.assign(binding.to_port(self.state))
        self.bind(binding, readers[0])
        if not self.look_for(step):
            self.report(causes.of_norm(self, step, readers[0]))

    @staticmethod
    def holds(nodes: Iterable[Node], step: Step) -> bool:
        return all(math.prod(node.view.size) == len(step.arrays["weight"]) for node in nodes)

    def loose_of_size(self, sizes: Iterable[int]) -> list[Node]:
        wanted = set(sizes)
        return [node for node in self.loose.values() if math.prod(node.view.size) in wanted]

    def loose_in_reach(self, step: Step, sizes: Iterable[int]) -> list[Node]:
        """Loose parameters of these sizes that meet values which are known by now, in the order that they do."""
        fitting = {node.parameter: node for node in self.loose_of_size(sizes)}
        if not fitting:
            return []
        meetings = [
            node
            for node in self.trace.nodes
            if node.from_images and (node in self.replay.values or step.kind == "constant")
        ]
        met = [each.parameter for node in meetings for source in node.inputs for each in parameters_of(source)]
        return [fitting[name] for name in dict.fromkeys(met) if name in fitting]

    def bind_loose(self, step: Step, names: Sequence[str] = ()) -> bool:
        """Tries the step's arrays in loose parameters, likeliest names first. A failure leaves the nearest miss."""
        sizes = {name: step.arrays[name].numel() for name in names or step.arrays}
        candidates = self.loose_in_reach(step, sizes.values())[: len(sizes) + 1]
        ways = [dict(zip(sizes, nodes, strict=True)) for nodes in permutations(candidates, len(sizes))]
        ways = [way for way in ways if all(math.prod(way[name].view.size) == sizes[name] for name in way)]
        ways.sort(key=lambda way: -sum(_is_named_like(node, name) for name, node in way.items()))

        def put(way: dict[str, Node]) -> float:
            own = {node: self.trace.parameters[node.parameter] for node in candidates}
            self.replay.assign(own | Binding(step, way).to_port(self.state))
            return self.replay.nearest(step.value)

        tried = []
        for way in ways[:_MOST_TRIES]:
            tried.append((put(way), way))
            if self.look_for(step):
                self.bind(Binding(step, way))
                return True
        if tried:
            put(min(tried, key=lambda each: each[0])[1])
        return False

    @property
    def merit(self) -> tuple[int, int]:
        return self.reached, -len(self.causes)


def _is_named_like(node: Node, array: str) -> bool:
    name = node.parameter.rpartition(".")[2].lower()
    return any(hint in name for hint in _NAME_HINTS[array].split())


def match(steps: Sequence[Step], trace: Trace) -> Matching:
    """The matching with the least to report, over the ways of pairing the ties just before its first difference."""
    best = Matching(steps, trace, {})
    improved = True
    while best.causes and improved:
        improved = False
        ties = [step for step in best.ties if 0 <= best.causes[0].step.index - step.index <= _DOUBT][-3:]
        ways = product(*(range(best.ties[step]) for step in ties))
        for choices in [{**best.choices, **dict(zip(ties, way, strict=True))} for way in islice(ways, _MOST_RETRIES)]:
            if all(choices[step] == best.choices.get(step, 0) for step in ties):
                continue
            trial = Matching(steps, trace, choices)
            if trial.merit > best.merit:
                best, improved = trial, True
                break
    return best
