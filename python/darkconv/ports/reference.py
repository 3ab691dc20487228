"""The cfg's side of a comparison: its exported model, run one step at a time."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from darkconv.network import Layer, Network, TorchStep

_NO_STEP_OF_THEIR_OWN = {"pad", "flatten", "unflatten", "dropout"}
_HEADS = {"yolo", "Gaussian_yolo", "region", "detection", "softmax"}


@dataclass(eq=False, repr=False)
class Step:
    """One module of a layer, such as its convolution, its batch norm or its activation; or the images."""

    index: int
    layer: Layer
    torch: TorchStep
    value: Tensor
    inputs: list["Step"] = field(default_factory=list)
    users: list["Step"] = field(default_factory=list)
    arrays: dict[str, Tensor] = field(default_factory=dict)
    """Its parameters, by their names in its module."""
    returned: bool = False
    head: str = ""
    """The type of the head that takes it, if one does."""

    @property
    def kind(self) -> str:
        return self.torch.name

    @property
    def is_product(self) -> bool:
        """Whether it multiplies its input by a matrix of weights, as a convolution or a linear layer."""
        return self.kind in ("conv", "linear") and bool(self.arrays)

    @property
    def norm(self) -> "Step | None":
        """The batch norm that follows it within its layer."""
        return next((user for user in self.users if user.kind == "norm" and user.layer is self.layer), None)

    @property
    def origin(self) -> "Step":
        """The step that computed its value: another one, for a route that only passes one on."""
        step = self
        while len(step.inputs) == 1 and step.kind == "route" and step.torch.args["groups"] == 1:
            step = step.inputs[0]
        return step

    def key(self, array: str) -> str:
        """An array's name in the state of the exported model."""
        return f"layer{self.layer.index}.{self.kind}.{array}"


def _centre_and_spread(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean, where the map has enough values for one, and the spread of all values about them."""
    maps = x.reshape(x.shape[1], -1)
    centre = maps.mean(1) if maps.shape[1] >= 16 else torch.zeros(len(maps))
    return centre, (maps - centre[:, None]).square().mean().sqrt().clamp_min(1e-6)


def _seed_product(module: Any, output: Tensor) -> None:
    """Scales the weights to suit what follows.

    Before a batch norm the output is small, so that the epsilon matters. Otherwise it is wide enough to reach every
    part of an activation.
    """
    if module.bias is None:
        module.weight *= 0.03 / _centre_and_spread(output)[1]
        return
    centre, spread = _centre_and_spread(output)
    module.weight *= 2.5 / spread
    bias = module.bias.view(len(centre), -1)
    bias.copy_(torch.randn_like(bias) + (bias - centre[:, None]) * 2.5 / spread)


def _seed_norm(module: Any, x: Tensor) -> None:
    centre, spread = _centre_and_spread(x)
    module.running_mean.normal_(0, 0.3 * float(spread)).add_(centre)
    module.running_var.uniform_(0.5, 1.5).mul_(spread**2)
    module.weight.uniform_(1.5, 3.5)
    module.bias.normal_()


def _seed(kind: str, module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """Gives a step parameters that expose differences, and returns its output with them."""
    if kind in ("conv", "linear"):
        _seed_product(module, output)
    elif kind == "norm":
        _seed_norm(module, inputs[0])
    else:
        module.weight.uniform_(0.5, 1.5)
    seeded: Tensor = module.forward(*inputs)
    return seeded


def run_steps(model: nn.Module, network: Network, images: Tensor, *, seed: bool) -> list[Step]:
    """Runs an exported model. With `seed`, it first replaces the parameters of each step that it comes to."""
    start = TorchStep("images", "", custom=False, args={}, python="")
    steps = [Step(0, network[0], start, images)]
    makers = {id(images): steps[0]}
    kept = []  # so that no other tensor takes an id in `makers`

    def note(layer: Layer, mapped: TorchStep, module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> Tensor:
        if id(inputs[0]) not in makers:
            return output  # a batch norm that runs again, inside a layer that shares it
        sources = [makers[id(x)] for x in inputs if isinstance(x, Tensor)]
        arrays = {name: x for name, x in module.state_dict().items() if x.is_floating_point()}
        if seed and arrays:
            output = _seed(mapped.name, module, inputs, output)
        output = output.view_as(output)
        kept.append(output)
        if mapped.name in _NO_STEP_OF_THEIR_OWN or mapped.module == "Identity":
            makers[id(output)] = sources[0]
            return output
        step = makers[id(output)] = Step(len(steps), layer, mapped, output, sources, arrays=arrays)
        steps.append(step)
        for source in sources:
            source.users.append(step)
        return output

    hooks = []
    for layer in network:
        for mapped in layer.torch.steps:
            whole = model.get_submodule(f"layer{layer.index}")
            module = whole.get_submodule(mapped.name) if type(whole).__name__ == "Layer" else whole
            hooks.append(module.register_forward_hook(partial(note, layer, mapped)))
    heads = iter([layer.type for layer in network if layer.type in _HEADS])
    for output in model(images):
        makers[id(output)].returned = True
        makers[id(output)].head = next(heads, "")
    for hook in hooks:
        hook.remove()
    return steps
