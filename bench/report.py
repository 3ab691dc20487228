"""The Markdown tables and the chart of docs/speed.md."""

import os
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from cases import Case
from contenders import OURS, PEERS
from timing import THREADS

Figures = dict[str, float | None]  # None where a contender failed

HEADLINE = ["heads", "api"]  # The first of these that was timed stands for darkconv.
TITLES = {
    "eager": "PyTorch, eager",
    "compiled": "Compiled",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "ncnn": "ncnn",
    "stock": "Stock Darknet",
    "heads": "darkconv",
    "all": "All outputs",
    "api": "C API",
}
JOBS = {"train": "Training", "infer": "Inference"}
CHART_TITLES = {"train": "Training: times as fast as PyTorch", "infer": "Inference: times as fast as the best runtime"}


@dataclass(frozen=True)
class Row:
    table: str
    case: Case
    figures: Figures

    @property
    def gain(self) -> float | None:
        """Over the fastest peer."""
        peers = [ms for peer in PEERS[self.case.job] if (ms := self.figures.get(peer))]
        ours = next((self.figures[name] for name in HEADLINE if name in self.figures), None)
        return min(peers) / ours if peers and ours else None

    def cell(self, column: str) -> str:
        if column not in self.figures:
            return ""
        ms = self.figures[column]
        return "failed" if ms is None else f"{ms:.{0 if ms >= 100 else 1 if ms >= 10 else 2}f}"


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def markdown(header: list[str], lines: list[list[str]]) -> str:
    rule = "|---" + "|--:" * (len(header) - 1) + "|"
    text = [f"| {' | '.join(cells)} |" for cells in [header, *lines]]
    return "\n".join([text[0], rule, *text[1:]])


def job_table(job: str, rows: list[Row]) -> str:
    columns = [name for name in [*PEERS[job], "stock", *OURS] if any(name in row.figures for row in rows)]
    lines = []
    for held_out, title in (False, "tuned on"), (True, "held out"):
        group = [row for row in rows if row.case.held_out == held_out]
        lines += [[str(row.case), *map(row.cell, columns), times(row.gain)] for row in group]
        if gains := [row.gain for row in group if row.gain]:
            mean = f"**{times(geometric_mean(gains))}**"
            lines.append([f"**Geometric mean, {title}**", *[""] * len(columns), mean])
    return markdown(["Network", *(TITLES[name] for name in columns), "Gain"], lines)


def threads_table(rows: list[Row]) -> str:
    """Only the ratios: the times on two threads stand in the other tables."""
    gains: dict[str, dict[str, float]] = {}
    for row in rows:
        one, two = row.figures["one"], row.figures["two"]
        if one and two:
            gains.setdefault(row.case.network, {})[row.case.job] = one / two
    lines = [[network, *(times(by_job.get(job)) for job in JOBS)] for network, by_job in gains.items()]
    return markdown(["Two threads over one", *JOBS.values()], lines)


def growth_table(rows: list[Row]) -> str:
    lines = [[str(row.case), *(f"{row.figures[key]:.1f}x" for key in ("work", "time", "memory"))] for row in rows]
    return markdown(["Training", "Pixels in a batch", "Time", "Peak memory"], lines)


def losses(rows: list[Row]) -> str:
    lines = []
    for job, title in JOBS.items():
        gains = sorted((row.gain, str(row.case)) for row in rows if row.table == job and row.gain)
        if slower := [name for gain, name in gains if gain < 1]:
            lines.append(f"- {title}: a peer is faster on {'; '.join(slower)}.")
        elif gains:
            lines.append(f"- {title}: no peer is faster. The closest case is {gains[0][1]}.")
    return "\n".join(lines)


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", facts)
    widest = (
        "AVX-512" if "avx512vl" in facts else "AVX2" if "avx2" in facts else "NEON" if "asimd" in facts else "scalar"
    )
    isa = os.environ.get("DARKCONV_ISA", widest).upper()
    names = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ncnn": "ncnn"}
    peers = ", ".join(f"{name} {version(package)}" for package, name in names.items())
    return f"Measured on {THREADS} threads of {model[1] if model else 'this CPU'} ({isa}).\nThe peers are {peers}."


def blocks(rows: list[Row]) -> dict[str, str]:
    """The parts of the page that these rows fill, by name."""
    by_table: dict[str, list[Row]] = {}
    for row in rows:
        by_table.setdefault(row.table, []).append(row)
    parts = {"machine": machine()}
    parts |= {job: job_table(job, by_table[job]) for job in JOBS if job in by_table}
    if text := losses(rows):
        parts["losses"] = text
    if "threads" in by_table:
        parts["threads"] = threads_table(by_table["threads"])
    if "growth" in by_table:
        parts["growth"] = growth_table(by_table["growth"])
    return parts


def fill_page(page: Path, parts: dict[str, str]) -> None:
    text = page.read_text()
    for name, part in parts.items():
        before, opening, rest = text.partition(f"<!-- bench/run: {name} -->\n")
        if not opening:
            raise ValueError(f"{page} has no place for '{name}'")
        text = f"{before}{opening}\n{part}\n\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)


def draw(rows: list[Row], path: Path) -> None:
    import matplotlib.pyplot as plt

    by_job = {job: found for job in JOBS if (found := [row for row in rows if row.table == job and row.gain])}
    if not by_job:
        return
    heights = [len(found) + 2 for found in by_job.values()]
    size = (8, 0.25 * sum(heights) + 0.8)
    figure, axes = plt.subplots(len(by_job), sharex=True, squeeze=False, figsize=size, height_ratios=heights)
    for (job, found), (ax,) in zip(by_job.items(), axes, strict=True):
        for held_out, label, colour in (False, "tuned on", "#3572a5"), (True, "held out", "#e39b3b"):
            group = [row for row in found if row.case.held_out == held_out]
            if not group:
                continue
            bars = ax.barh([str(row.case) for row in group], [row.gain for row in group], color=colour, label=label)
            ax.bar_label(bars, fmt="%.1fx", padding=3)
        ax.axvline(1, color="black", linewidth=1)
        ax.set_title(CHART_TITLES[job], loc="left")
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    axes[-1][0].legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, frameon=False)
    figure.tight_layout()
    figure.savefig(path, dpi=110)
    plt.close(figure)
