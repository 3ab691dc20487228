"""Shapes, checks and PyTorch parameters as objects. They are the command's JSON reports, so the two always agree."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from darkconv.__main__ import COMMAND
from darkconv.errors import Diagnostic, Error
from darkconv.library import FileName


class Shape(NamedTuple):
    """One image's worth."""

    c: int
    h: int
    w: int

    def __str__(self) -> str:
        return f"{self.c}x{self.h}x{self.w}"


class Window(NamedTuple):
    """The sliding window of a convolution or a pool. The padding is in real pixels."""

    size: int
    stride: tuple[int, int]
    """Down, then across."""
    dilation: int
    groups: int
    pad_before: int
    pad_after: int
    antialiasing: int


class TorchStep(NamedTuple):
    """One PyTorch module of a layer. Unless it is `custom`, `getattr(nn, module)(**args)` builds it."""

    name: str
    module: str
    custom: bool
    args: dict[str, Any]
    python: str


class TorchLayer(NamedTuple):
    """A layer in PyTorch's terms. `module` and `args` are those of the step that the section is named for."""

    module: str | None
    args: dict[str, Any]
    steps: tuple[TorchStep, ...]
    supported: bool
    note: str | None
    naive_output: Shape | None
    """What reading `pad` as pixels gives, where that differs."""


@dataclass(frozen=True)
class Layer:
    """One section of a cfg."""

    index: int
    line: int
    type: str
    input: Shape
    output: Shape
    sources: tuple[int, ...]
    window: Window | None
    activation: str | None
    batch_normalize: bool
    parameters: int
    flops: int
    torch: TorchLayer


@dataclass(frozen=True)
class Network:
    """A cfg's layers. Indexing and iterating give them; a notebook shows a table and a picture."""

    file: str
    input: Shape
    layers: tuple[Layer, ...]
    parameters: int
    flops: int
    diagnostics: tuple[Diagnostic, ...]
    _options: tuple[str, ...] = field(compare=False)
    _text: bytes = field(compare=False)

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, index: int) -> Layer:
        return self.layers[index]

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)

    def __repr__(self) -> str:
        return f"<Network {self.file!r}: {len(self)} layers, input {self.input}, {self.parameters} parameters>"

    def __str__(self) -> str:
        return self._print("table")

    def svg(self) -> str:
        """The graph of the layers. Raises Error if Graphviz is not installed."""
        document = self._print("svg")
        return document[document.index("<svg") :]

    def _print(self, form: str) -> str:
        return _run("shapes", f"--format={form}", *self._options, "-", stdin=self._text)

    def _repr_html_(self) -> str:
        rows = [
            (x.index, x.line, x.type, x.input, x.output, x.parameters, ", ".join(s.python for s in x.torch.steps))
            for x in self
        ]
        table = _html_table(("layer", "line", "section", "input", "output", "parameters", "PyTorch"), rows)
        try:
            picture = self.svg()
        except Error as error:
            picture = escape(str(error))
        return f'<div style="display: flex; flex-wrap: wrap; align-items: start; gap: 2em">{table}{picture}</div>'


@dataclass(frozen=True)
class Report:
    """What `check` found. Iterating gives the diagnostics."""

    diagnostics: tuple[Diagnostic, ...]

    @property
    def ok(self) -> bool:
        """Whether there are no errors. There may be warnings."""
        return all(found.severity != "error" for found in self)

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self.diagnostics)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "ok"

    def _repr_html_(self) -> str:
        rows = [(d.severity, d.file, d.line or "", d.message, d.fix or "", d.code) for d in self]
        return _html_table(("severity", "file", "line", "message", "fix", "code"), rows) if rows else "ok"


def shapes(cfg: FileName, *, width: int = 0, height: int = 0, as_darknet: bool = False) -> Network:
    """Every layer's shape, cost and PyTorch modules. Raises Error if the cfg has errors."""
    network = describe(cfg, width=width, height=height, as_darknet=as_darknet)
    if not Report(network.diagnostics).ok:
        raise Error(diagnostics=network.diagnostics)
    return network


def check(
    cfg: FileName, weights: FileName | None = None, data: FileName | None = None, *, as_darknet: bool = False
) -> Report:
    """Finds every mistake in a cfg, and in the weights and the .data file that go with it."""
    files = [f"--{name}={os.fspath(path)}" for name, path in (("weights", weights), ("data", data)) if path]
    return Report(_diagnostics(_report("check", cfg, *files, *_options(0, 0, as_darknet))))


def describe(cfg: FileName, *, width: int = 0, height: int = 0, as_darknet: bool = False) -> Network:
    """As `shapes`, but a cfg with errors gives what could be worked out."""
    options = _options(width, height, as_darknet)
    report = _report("torch", cfg, *options)
    if "input" not in report:
        raise Error(diagnostics=_diagnostics(report))
    return Network(
        file=report["file"],
        input=Shape(**report["input"]),
        layers=tuple(map(_layer, report["layers"])),
        parameters=report["totals"]["parameters"],
        flops=report["totals"]["flops"],
        diagnostics=_diagnostics(report),
        _options=options,
        _text=Path(cfg).read_bytes(),
    )


def _options(width: int, height: int, as_darknet: bool) -> tuple[str, ...]:
    if bool(width) != bool(height):
        raise ValueError("give both width and height, or neither")
    size = [f"--size={width}x{height}"] if width else []
    return (*size, "--as-darknet") if as_darknet else tuple(size)


def _run(*args: str, stdin: bytes = b"") -> str:
    done = subprocess.run([COMMAND, *args], input=stdin, capture_output=True, check=False)
    if not done.stdout:
        raise Error(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode()


def _report(command: str, cfg: FileName, *options: str) -> Any:
    return json.loads(_run(command, "--format=json", *options, "--", os.fspath(cfg)))


def _diagnostics(report: dict[str, Any]) -> tuple[Diagnostic, ...]:
    names = Diagnostic.__dataclass_fields__
    return tuple(Diagnostic(**{k: v for k, v in found.items() if k in names}) for found in report["diagnostics"])


def _arguments(args: dict[str, Any]) -> dict[str, Any]:
    """JSON has neither tuples nor infinities."""
    return {k: tuple(v) if isinstance(v, list) else float(v) if v == "-inf" else v for k, v in args.items()}


def _torch_layer(mapped: dict[str, Any]) -> TorchLayer:
    return TorchLayer(
        module=mapped["module"],
        args=_arguments(mapped["args"]),
        steps=tuple(TorchStep(**step | {"args": _arguments(step["args"])}) for step in mapped["steps"]),
        supported=mapped["supported"],
        note=mapped.get("note"),
        naive_output=Shape(**mapped["naive_output"]) if "naive_output" in mapped else None,
    )


def _layer(layer: dict[str, Any]) -> Layer:
    window = layer.get("window")
    return Layer(
        **{name: layer[name] for name in ("index", "line", "type", "batch_normalize", "parameters", "flops")},
        input=Shape(**layer["input"]),
        output=Shape(**layer["output"]),
        sources=tuple(layer["sources"]),
        window=Window(**window | {"stride": (window["stride"]["h"], window["stride"]["w"])}) if window else None,
        activation=layer.get("activation"),
        torch=_torch_layer(layer["torch"]),
    )


def _html_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(str(x))}</{tag}>' for x in cells) + "</tr>"

    return f"<table><thead>{row('th', headings)}</thead><tbody>{''.join(row('td', x) for x in rows)}</tbody></table>"
