"""Which of a port's tensors hold a step's parameters, and how values go each way."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from darkconv.ports.reference import Step
from darkconv.ports.trace import Node

EPSILON = 1e-5
"""Darknet's, in batch norm."""
NORM_ARRAYS = "weight", "bias", "running_mean", "running_var"


def parameters_of(node: Node) -> list[Node]:
    """The views of parameters that a node is computed from, if the images have no part in it."""
    found, stack, seen = [], [node], {node}
    while stack and not node.from_images:
        each = stack.pop()
        if each.parameter:
            found.append(each)
        stack += [source for source in each.inputs if source not in seen]
        seen.update(each.inputs)
    return found


def _holder(argument: Node) -> Node:
    """The parameter behind a copy or a cast. A tensor made from several has to be set itself."""
    found = parameters_of(argument)
    return found[0] if len(found) == 1 and found[0].view.size == argument.view.size else argument


@dataclass(eq=False)
class Slots:
    """A port's convolution, linear layer or batch norm, with the places for its parameters."""

    node: Node
    data: Node
    arrays: dict[str, Node]

    @property
    def is_norm(self) -> bool:
        return "batch_norm" in self.node.name

    @property
    def is_linear(self) -> bool:
        return self.node.name in ("addmm", "mm")

    @property
    def weight_shape(self) -> tuple[int, ...]:
        size = self.arrays["weight"].view.size
        return size[::-1] if self.is_linear else size

    def fits(self, step: Step) -> bool:
        """Whether it can hold the step's weights. A convolution and a linear layer may stand for each other."""
        shape = tuple(step.arrays["weight"].shape)
        if self.is_linear or step.kind == "linear":
            return (self.weight_shape[0], math.prod(self.weight_shape)) == (shape[0], math.prod(shape))
        return self.weight_shape == shape


def slots_of(node: Node) -> Slots | None:
    """None for an operation with no parameters that a .weights file would fill."""
    if node.name == "convolution" and not node.is_blur and not node.arguments["transposed"]:
        data, names = "input", {"weight": "weight", "bias": "bias"}
    elif node.name == "addmm":
        data, names = "mat1", {"weight": "mat2", "bias": "self"}
    elif node.name == "mm" and parameters_of(node.arguments["mat2"]):
        data, names = "self", {"weight": "mat2"}
    elif "batch_norm" in node.name:
        data, names = "input", {name: name for name in NORM_ARRAYS}
    else:
        return None
    given = {array: node.arguments[name] for array, name in names.items() if node.arguments.get(name)}
    if not node.arguments[data].from_images or any(each.from_images for each in given.values()):
        return None
    return Slots(node, node.arguments[data], {array: _holder(each) for array, each in given.items()})


@dataclass
class Binding:
    """A step's arrays, by name, in a port. A bias is there even if the step leaves it to its batch norm."""

    step: Step
    arrays: dict[str, Node]
    transposed: bool = False
    """The port holds the weights as [inputs, outputs]."""
    fused: bool = False
    """The weights and the bias include the batch norm that follows."""

    def to_port(self, state: Mapping[str, Tensor]) -> dict[Node, Tensor]:
        """The port's values, given the state of the exported model."""
        step, norm = self.step, self.step.norm
        values = {name: state[step.key(name)] for name in step.arrays}
        if norm and self.fused:
            scale, shift, mean, variance = (state[norm.key(name)] for name in NORM_ARRAYS)
            factor = scale / (variance + EPSILON).sqrt()
            values = {"weight": values["weight"].flatten(1) * factor[:, None], "bias": shift - mean * factor}
        elif norm:
            values["bias"] = torch.zeros(len(values["weight"]))
        if self.transposed:
            values["weight"] = values["weight"].flatten(1).T
        return {node: values[name].reshape(node.view.size) for name, node in self.arrays.items()}

    def from_port(self, read: Callable[[Node], Tensor], state: dict[str, Tensor]) -> None:
        """The reverse. A step's batch norm must be in `state` already."""
        step, norm = self.step, self.step.norm
        values = {name: read(node) for name, node in self.arrays.items()}
        if self.transposed:
            values["weight"] = values["weight"].T
        if norm and "bias" in values:
            bias = values.pop("bias").flatten()
            if self.fused:
                ones = torch.ones_like(bias)
                unchanging = ones, bias, torch.zeros_like(bias), ones - EPSILON
                state.update(zip(map(norm.key, NORM_ARRAYS), unchanging, strict=True))
            else:
                state[norm.key("running_mean")] = state[norm.key("running_mean")] - bias
        state.update({step.key(name): value.reshape(step.arrays[name].shape) for name, value in values.items()})
