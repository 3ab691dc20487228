"""Records a forward pass as a graph of PyTorch's lowest-level operations.

At that level a module, a functional call and a tensor's method look the same, and names and order of definition play
no part. A tensor is known by its place in its storage, so that a write through one view reaches the others.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from darkconv.ports.borrow import borrowed, named_tensors

Call = Callable[[Any, Tensor], object]
"""Runs a module on a batch of images."""

_NOT_THE_USERS = os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep


class View(NamedTuple):
    """Where a tensor lies in its storage."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int

    @staticmethod
    def of(tensor: Tensor) -> "View":
        return View(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @property
    def end(self) -> int:
        return self.offset + 1 + sum((n - 1) * step for n, step in zip(self.size, self.stride, strict=True))

    def overlaps(self, other: "View") -> bool:
        return self.offset < other.end and other.offset < self.end

    def into(self, storage: Tensor) -> Tensor:
        return storage.as_strided(self.size, self.stride, self.offset)


@dataclass(eq=False, repr=False)
class Node:
    """One tensor of the forward pass: the images, a view of a parameter, a constant or an operation's result."""

    index: int
    name: str
    """"images", "parameter", "constant", or an operation such as "convolution"."""
    view: View
    inputs: list["Node"] = field(default_factory=list)
    users: list["Node"] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)
    """The operation's arguments by name, with a Node for each tensor."""
    compute: Callable[..., Tensor] | None = None
    """Takes the values of `inputs`."""
    parameter: str = ""
    from_images: bool = False
    matters: bool = True
    """It has a part in what the forward pass returns."""
    is_one_of_several: bool = False
    is_blur: bool = False
    """A convolution with antialiasing's fixed filter, and not with weights that are trained."""
    module: str = ""
    source: str = ""


@dataclass
class Trace:
    nodes: list[Node] = field(default_factory=list)
    """In the order of execution, from the images."""
    parameters: dict[str, Tensor] = field(default_factory=dict)
    """The module's own values of its parameters and buffers."""
    outputs: list[Node] = field(default_factory=list)
    error: Exception | None = None
    """The first that an operation or the forward pass raised."""
    finished: bool = False


@dataclass
class _Storage:
    parameter: str = ""
    views: dict[View, tuple[Node, int]] = field(default_factory=dict)
    """Each view's latest node, and how many of the writes it includes."""
    writes: list[Node] = field(default_factory=list)


def _overwrite(view: View, written: View, old: Tensor, new: Tensor) -> Tensor:
    """What `view` holds after a write through another view of its storage."""
    storage = old.new_zeros(max(view.end, written.end))
    view.into(storage).copy_(old)
    written.into(storage).copy_(new)
    return view.into(storage)


def _run_again(operation: Any, arguments: dict[str, Any], result: int, *values: Tensor) -> Tensor:
    """Computes one of an operation's results from new inputs, which it leaves as they are."""
    remaining = iter(values)
    given = tree_map_only(Node, lambda _: next(remaining), arguments)
    if operation.overloadpacket in (torch.ops.aten.view, torch.ops.aten._unsafe_view) and "size" in given:
        return torch.reshape(given["self"], given["size"])  # the new input may have other strides
    for name in _written_arguments(operation):
        given[name] = given[name].clone()
    schema = operation._schema.arguments
    positional = [given[each.name] for each in schema if not each.kwarg_only]
    named = {each.name: given[each.name] for each in schema if each.kwarg_only}
    output: Tensor = tree_leaves(operation(*positional, **named))[result]
    return output


def _written_arguments(operation: Any) -> list[str]:
    return [each.name for each in operation._schema.arguments if each.alias_info and each.alias_info.is_write]


def _stand_in(name: str, arguments: dict[str, Any]) -> object:
    """A result for an operation whose inputs do not fit, so that the rest of the pass is still seen; or None."""
    if name == "cat":
        parts, dim = arguments["tensors"], arguments["dim"]
        shape = list(parts[0].shape)
        shape[dim] = sum(part.shape[dim] for part in parts)
        return parts[0].new_zeros(shape)
    if name in ("add", "mul"):
        return torch.zeros_like(arguments["self"])
    if name == "convolution":
        x, weight = arguments["input"], arguments["weight"]
        return x.new_zeros(x.shape[0], weight.shape[0], *x.shape[2:])
    if name == "addmm":
        return arguments["mat1"].new_zeros(arguments["mat1"].shape[0], arguments["mat2"].shape[1])
    if name == "native_batch_norm":
        return torch.zeros_like(arguments["input"]), torch.empty(0), torch.empty(0)
    return None


def _is_blur(weight: Tensor) -> bool:
    alike = weight.shape[1] == 1 and weight[0].numel() > 1 and bool((weight == weight[0]).all())
    return alike and abs(float(weight[0].sum()) - 1) < 1e-5


def _tensors_in(result: object) -> Iterator[Tensor]:
    if isinstance(result, Tensor):
        yield result
    elif isinstance(result, dict):
        yield from _tensors_in(list(result.values()))
    elif isinstance(result, list | tuple):
        for part in result:
            yield from _tensors_in(part)
    elif is_dataclass(result) or hasattr(result, "__dict__"):
        yield from (part for part in getattr(result, "__dict__", {}).values() if isinstance(part, Tensor))


class _Recorder(TorchDispatchMode):
    def __init__(self, module: nn.Module, images: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        self.trace = Trace()
        self.storages: Any = WeakIdKeyDictionary()  # type: ignore[no-untyped-call, unused-ignore]
        self.module_names = {id(part): name for name, part in module.named_modules()}
        self.remember(images, self.add("images", View.of(images)))
        self.trace.nodes[0].from_images = True
        for name, tensor in named_tensors(module).items():
            self.trace.parameters[name] = tensor.detach().clone()
            self.storage(tensor).parameter = name
            self.node_of(tensor)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled during a trace, and guarding against it would import the compiler

    def storage(self, tensor: Tensor) -> _Storage:
        found: _Storage = self.storages.setdefault(tensor.untyped_storage(), _Storage())
        return found

    def add(self, name: str, view: View, inputs: Sequence[Node] = ()) -> Node:
        node = Node(len(self.trace.nodes), name, view, list(inputs))
        node.from_images = any(each.from_images for each in inputs)
        self.trace.nodes.append(node)
        if inputs:
            node.module, node.source = self.caller()
        return node

    def remember(self, tensor: Tensor, node: Node) -> None:
        storage = self.storage(tensor)
        storage.views[node.view] = node, len(storage.writes)

    def node_of(self, tensor: Tensor) -> Node:
        storage, view = self.storage(tensor), View.of(tensor)
        if view in storage.views:
            node, seen = storage.views[view]
        elif storage.parameter:
            node, seen = self.add("parameter", view), 0
            node.parameter = storage.parameter
        else:
            node, seen = self.add("constant", view), len(storage.writes)
            node.compute = tensor.detach().clone().detach
        for write in storage.writes[seen:]:
            if write.view.overlaps(view):
                node = self.add("slice_assignment", view, [node, write])
                node.compute = partial(_overwrite, view, write.view)
        self.remember(tensor, node)
        return node

    def caller(self) -> tuple[str, str]:
        """The innermost of the user's modules on the stack, and the innermost line of the user's code."""
        module, source = None, ""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not record.__code__ and (module is None or not source):
            code = frame.f_code
            if not source and not code.co_filename.startswith(_NOT_THE_USERS):
                source = f"{code.co_filename}:{frame.f_lineno}"
            if module is None and code.co_varnames[:1] == ("self",):
                module = self.module_names.get(id(frame.f_locals.get("self")))
            frame = frame.f_back
        return module or "", source

    def __torch_dispatch__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> object:
        name, schema = func.overloadpacket.__name__.strip("_"), func._schema.arguments
        given = {each.name: each.default_value for each in schema}
        given |= dict(zip(given, args, strict=False)) | (kwargs or {})
        arguments = tree_map_only(Tensor, self.node_of, given)
        written = [given[each] for each in _written_arguments(func)]
        try:
            result = func(*args, **kwargs or {})
        except RuntimeError as error:
            self.trace.error = self.trace.error or error
            result = _stand_in(name, given)
            if result is None:
                raise
            result = written[0] if written else result
        inputs = [each for each in tree_leaves(arguments) if isinstance(each, Node)]
        for position, tensor in enumerate(tree_leaves(result)):
            if not isinstance(tensor, Tensor):
                continue
            is_write = any(tensor is each for each in written) and torch.Tag.inplace_view not in func.tags
            if self.storage(tensor).parameter and not is_write:
                continue  # a view of a parameter, which node_of makes when it is used
            node = self.add(name, View.of(tensor), inputs)
            node.arguments = arguments
            node.compute = partial(_run_again, func, arguments, position)
            node.is_one_of_several = position > 0 or isinstance(result, list)
            node.is_blur = name == "convolution" and _is_blur(given["weight"])
            if is_write:
                self.storage(tensor).writes.append(node)
            self.remember(tensor, node)
        return result


def _link(trace: Trace) -> None:
    """Fills in the users and `matters`. Drops the spare results of an operation, such as a pool's indices."""
    outputs = set(trace.outputs)
    kept = []
    for node in reversed(trace.nodes):
        leaves_pytorch = not node.users and node.name in ("detach", "to_copy")  # as for .numpy()
        if leaves_pytorch:
            trace.outputs.append(node)
        is_end = node in outputs or leaves_pytorch or not trace.finished
        node.matters = is_end or any(user.matters for user in node.users)
        if node.is_one_of_several and not node.users and node not in outputs:
            continue
        kept.append(node)
        for each in dict.fromkeys(node.inputs):
            each.users.insert(0, node)
    trace.nodes = kept[::-1]


def record(module: nn.Module, images: Tensor, call: Call) -> Trace:
    """One forward pass. If it raises, the trace has the error and all that came before it."""
    with borrowed(module):
        images = images.clone()
        recorder = _Recorder(module, images)
        trace = recorder.trace
        try:
            with recorder:
                result = call(module, images)
        except Exception as error:  # noqa: BLE001 (it is reported, or raised again)
            trace.error = trace.error or error
        else:
            trace.outputs = [recorder.node_of(tensor) for tensor in _tensors_in(result)]
            trace.finished = True
    _link(trace)
    return trace
