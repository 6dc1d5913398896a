"""Writes the race's data file, its chart, and the figures in the performance page."""

from __future__ import annotations

import importlib.metadata
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import chart
import workloads
import xgboost
from cells import FLOORS, Cell, Job
from journal import Journal
from results import Result, results_of, rounded, write_csv
from timing import PeerTimes

PAGE = workloads.ROOT / "docs/performance.md"
#: The part of the page that this module writes.
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
PEER_PACKAGES = ["shap", "shapiq", "woodelf-explainer", "treeig", "lightgbm", "catboost"]
AGAINST_PREDICT = [Job("path", 0, 1000), Job("interventional", 100, 1000), Job("ig", 1, 1000)]


def peer_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in PEER_PACKAGES}
    return versions | {"xgboost": xgboost.__version__}


def progress(cell: Cell, peer_times: PeerTimes, our_times: Journal) -> str:
    """One line on a cell that has just been timed."""
    results = list(results_of(cell, peer_times, our_times))
    if results[0].skipped:
        return f"{cell}: {results[0].skipped}"
    line = f"{cell}: {' '.join(rounded(result.time) or '-' for result in results)} us a row"
    if results[0].peers:
        speedups = " ".join(ratio(result.speedup) for result in results)
        line += f"; {speedups} times {results[0].peers[0].peer}"
    if any(result.misses_floor for result in results):
        line += f"; BELOW the floor of {results[0].floor:g}"
    return line


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:,.{0 if value >= 20 else 1}f}"


def span(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    return " to ".join(dict.fromkeys([ratio(min(known)), ratio(max(known))]))


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|" + "---|" * len(header)
    head, *body = (f"| {' | '.join(line)} |" for line in [header, *lines])
    return "\n".join([head, rule, *body])


def describe(result: Result) -> str:
    job = result.cell.job
    what = f"`{job.method}` on `{result.cell.model}`, {job.rows:,} row{'s' * (job.rows > 1)}"
    if job.background:
        what += f" against {job.background:,}"
    bound = "at least " * result.is_lower_bound
    peer = result.peers[0].peer.replace("library", "the training library")
    return f"{what}{', cold' * job.cold}, through {result.side}: {bound}{ratio(result.speedup)} times {peer}"


def shortfall(result: Result) -> str:
    name = f"`{result.cell.model}`"
    if result.skipped:
        return f"{name} (not timed)"
    return f"{name} (undecided)" if result.is_lower_bound else name


def floors_table(results: list[Result]) -> str:
    sides = list(dict.fromkeys(result.side for result in results))
    lines = []
    for job, floor in FLOORS.items():
        own = [result for result in results if result.floor and result.cell.job == job]
        if not own:
            continue
        below = dict.fromkeys(shortfall(it) for it in own if it.misses_floor or it.skipped)
        spans = [span(it.speedup for it in own if it.side == side) for side in sides]
        floors = f"{floor.shallow:g}, {floor.default:g}, {floor.deep:g}"
        lines.append([floor.title, *spans, floors, ", ".join(below)])
    return table(["Job", *map(str, sides), "Floor", "Below it"], lines)


def weakest(results: list[Result]) -> str:
    raced = [result for result in results if result.speedup]
    groups = {
        "The weakest job": raced,
        "The weakest that explains rows with a warm explainer": [
            it for it in raced if not it.cell.job.cold and it.cell.job.method != "load"
        ],
        "The weakest on the other models": [
            it for it in raced if it.cell.model in workloads.OTHERS
        ],
    }
    return "\n".join(
        f"- {title} is {describe(min(group, key=lambda it: it.speedup or 0))}."
        for title, group in groups.items()
        if group
    )


def predict_table(results: list[Result]) -> str:
    models = list(dict.fromkeys(it.cell.model for it in results if it.floor))
    lines = []
    for job in AGAINST_PREDICT:
        own = [it for it in results if it.cell.job == job and it.side.interface == "Rust"]
        spans = [span(it.times_predict for it in own if it.cell.model == name) for name in models]
        lines.append([FLOORS[job].title, *spans])
    return table(["Job", *(f"`{name}`" for name in models)], lines)


def figures(results: list[Result], peer_times: PeerTimes, our_times: Journal) -> str:
    machine = our_times["machine"]
    versions = peer_times.journal.get("versions", {})
    models = dict.fromkeys(f"`{result.cell.model}`" for result in results if result.floor)
    n_skipped = sum(bool(result.skipped) for result in results)
    paragraphs = [
        f"Times faster than the fastest peer, from least to most over {', '.join(models)}.\n"
        "Jobs have 1,000 rows unless they say otherwise. Floors are for shallow, default and deep models.",
        floors_table(results),
        weakest(results),
        "![Each job's speedup on each model](race.svg)",
        "Explaining 1,000 rows through Rust takes this many times as long as the training library's own\n"
        "`predict`:",
        predict_table(results),
        f"[race.csv](race.csv) has all {len(results):,} lines, of which {n_skipped:,} were skipped or refused.\n"
        f"The processor is {machine['processor']} ({machine['cores']} cores), with Rust {machine['rust']}. The peers are\n"
        + ", ".join(f"{name} {version}" for name, version in versions.items())
        + " and hessboost.",
    ]
    return "\n" + "\n\n".join(paragraphs) + "\n\n"


def write(cells: list[Cell], peer_times: PeerTimes, our_times: Journal, folder: Path) -> None:
    results = [result for cell in cells for result in results_of(cell, peer_times, our_times)]
    if not results:
        sys.exit(f"{our_times.path} has no times for these jobs.")
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(results, folder / "race.csv")
    chart.draw(results, folder / "race.svg")
    text = figures(results, peer_times, our_times)
    (folder / PAGE.name).write_text(FIGURES.sub(lambda _: text, PAGE.read_text()))
    print(text, f"The page, its chart and its data are in {folder}.", sep="")
