"""Chooses the rows to time, times them, and reports. Started by bench/run."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import report
from cases import BASELINES, GROWTH, HERE, Case
from contenders import IN_DARKNET, OURS, PEERS, Failure, export, measure, prepare, record_of_preparing
from held_out import HELD_OUT
from report import Figures, Row

# ONNX Runtime and ncnn have no such setting.
HELD_TO_AVX2 = {
    "DARKCONV_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
CONTENDERS = [*PEERS["train"], *PEERS["infer"], "stock", *OURS]


@dataclass(frozen=True)
class Task:
    """One row of one table. Its figures are taken one straight after another."""

    table: str
    case: Case
    take: Callable[[], Figures]

    @property
    def label(self) -> str:
        return f"{self.table} {'held-out' if self.case.held_out else 'baseline'} {self.case}"

    def matches(self, words: str) -> bool:
        return set(words.replace(",", " ").split()) <= set(self.label.replace(",", " ").split())


def side_by_side(case: Case, contenders: list[str], may_compile: bool) -> Figures:
    if not may_compile and not record_of_preparing(case).exists():
        contenders = [contender for contender in contenders if contender != "compiled"]
    figures: Figures = {}
    for contender in [*PEERS[case.job], "stock", *OURS]:
        if contender in contenders:
            try:
                figures[contender] = measure(contender, case).ms
            except Failure as failure:
                print(f"{contender} failed: {failure}", file=sys.stderr)
                figures[contender] = None
    return figures


def one_and_two_threads(case: Case, ours: str) -> Figures:
    return {"one": measure(ours, case, threads=1).ms, "two": measure(ours, case, threads=2).ms}


def growth(small: Case, large: Case, ours: str) -> Figures:
    before = measure(ours, small)
    after = measure(ours, large)
    work = large.batch * large.size**2 / (small.batch * small.size**2)
    return {"work": work, "time": after.ms / before.ms, "memory": after.peak_mb / before.peak_mb}


def list_tasks(options: argparse.Namespace, contenders: list[str]) -> list[Task]:
    cases = options.case or BASELINES + HELD_OUT
    tasks = [Task(case.job, case, partial(side_by_side, case, contenders, not options.no_compile)) for case in cases]
    ours = next((contender for contender in report.HEADLINE if contender in contenders), None)
    if ours and not options.case:
        tasks += [Task("threads", case, partial(one_and_two_threads, case, ours)) for case in BASELINES]
        tasks += [Task("growth", large, partial(growth, GROWTH[0], large, ours)) for large in GROWTH[1:]]
    return tasks


def parse_case(text: str) -> Case:
    job, network, size, batch = text.split(":")
    if job == "train":
        return Case("train", network, int(size), int(batch))
    if job == "infer" and batch == "1":
        return Case("infer", network, int(size))
    raise ValueError(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times darkconv beside its peers and stock Darknet.")
    add = parser.add_argument
    add("--only", action="append", metavar="WORDS", help="the rows whose label has all these words; may be repeated")
    add("--case", action="append", type=parse_case, metavar="train|infer:FILE.cfg:SIZE:BATCH", help="time this instead")
    add("--without", nargs="+", default=[], choices=CONTENDERS, metavar="NAME", help=f"of: {', '.join(CONTENDERS)}")
    add("--no-compile", action="store_true", help="time compiled PyTorch only where --prepare has been run")
    add("--avx2", action="store_true", help="hold darkconv, PyTorch and OpenVINO to AVX2")
    add("--seconds", type=float, default=2, help="how long each figure is timed for (default: 2)")
    add("--results", type=Path, metavar="FILE.json", help="keep the rows here, and time only those that it lacks")
    add("--write-docs", action="store_true", help="put the tables and the chart into docs/")
    add("--list", action="store_true", help="only print the rows' labels")
    add("--prepare", action="store_true", help="only convert and compile for the peers, which is slow but kept")
    return parser.parse_args()


def choose_tasks(options: argparse.Namespace, contenders: list[str]) -> list[Task]:
    tasks = list_tasks(options, contenders)
    tasks = [task for task in tasks if any(task.matches(words) for words in options.only or [""])]
    for task in tasks:
        if not task.case.find_cfg():
            print(f"skipped {task.label}: its cfg was not found (see DARKCONV_CORPUS)", file=sys.stderr)
    return [task for task in tasks if task.case.find_cfg()]


def prepare_all(tasks: list[Task]) -> bool:
    prepared = True
    for task in tasks:
        if task.table in PEERS:
            try:
                export(task.case)
                prepare(task.case)
            except Failure as failure:
                print(f"{task.label} failed: {failure}", file=sys.stderr)
                prepared = False
    return prepared


def run_all(tasks: list[Task], results: Path | None) -> list[Row]:
    taken: dict[str, Figures] = json.loads(results.read_text()) if results and results.exists() else {}
    for number, task in enumerate(tasks, 1):
        if task.label in taken:
            continue
        print(f"[{number}/{len(tasks)}] {task.label}", file=sys.stderr)
        taken[task.label] = task.take()
        if results:
            results.write_text(json.dumps(taken, indent=1))
    return [Row(task.table, task.case, taken[task.label]) for task in tasks]


def main() -> None:
    options = parse_options()
    os.environ.pop("OMP_WAIT_POLICY", None)  # Everyone waits as they do by default.
    os.environ["BENCH_SECONDS"] = str(options.seconds)
    if options.avx2:
        os.environ.update(HELD_TO_AVX2)
    left_out = options.without + ([] if os.environ.get("DARKNET_ROOT") else IN_DARKNET)
    tasks = choose_tasks(options, [contender for contender in CONTENDERS if contender not in left_out])
    if not tasks:
        sys.exit("bench/run: there is no row to time; --list shows the labels")
    if options.list:
        print("\n".join(task.label for task in tasks))
        return
    if options.prepare:
        sys.exit(0 if prepare_all(tasks) else 1)

    try:
        rows = run_all(tasks, options.results)
    except Failure as failure:
        sys.exit(f"bench/run: darkconv failed: {failure}")
    blocks = report.blocks(rows)
    print("\n\n".join(blocks.values()))
    if options.write_docs:
        report.fill_page(HERE.parent / "docs" / "speed.md", blocks)
        report.draw(rows, HERE.parent / "docs" / "speed.png")


if __name__ == "__main__":
    main()
