"""The speedups of the jobs that have a floor, as one picture with a panel for each vector width."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from cells import FLOORS
from matplotlib.figure import Figure
from results import Result
from stopwatch import SIMD_NAMES
from workloads import MAIN

MARKERS = dict(zip(MAIN, "osDP^v<>", strict=True))
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ["#0072b2", "#56b4e9", "#009e73", "#000000", "#e69f00", "#d55e00", "#cc79a7", "#999999"]
COLOURS = dict(zip(MAIN, PALETTE, strict=True))
TICKS = [0.1, 1, 10, 100, 1000, 10_000]


def draw(results: list[Result], path: Path) -> None:
    shown = [it for it in results if it.floor and it.speedup and it.side.interface == "Rust"]
    if not shown:
        return
    jobs = [job for job in FLOORS if any(it.cell.job == job for it in shown)]
    levels = list(dict.fromkeys(it.side.simd for it in shown))
    figure = Figure(figsize=(10, 1.5 + 0.3 * len(jobs)), layout="constrained")
    panels = figure.subplots(1, len(levels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, level in zip(panels, levels, strict=True):
        for model in dict.fromkeys(it.cell.model for it in shown):
            own = [it for it in shown if it.cell.model == model and it.side.simd == level]
            axes.scatter(
                [it.speedup for it in own],
                [jobs.index(it.cell.job) for it in own],
                label=model if level == levels[0] else None,
                marker=MARKERS[model],
                color=COLOURS[model],
                s=24,
                zorder=3,
            )
        axes.set_xscale("log")
        axes.axvspan(10, 100, color="#eee")
        axes.set_xticks(TICKS, [f"{tick:,g}x" for tick in TICKS])
        axes.minorticks_off()
        axes.grid(color="#ddd")
        axes.set_title(SIMD_NAMES.get(level, level), fontsize="medium")
    speedups = [it.speedup or 1 for it in shown]
    panels[0].set_xlim(min(1, *speedups) / 1.4, max(speedups) * 1.4)
    panels[0].set_yticks(range(len(jobs)), [FLOORS[job].title for job in jobs])
    panels[0].invert_yaxis()
    figure.supxlabel(
        "the fastest peer's time over ours, through Rust, one thread each", size="medium"
    )
    figure.legend(
        loc="outside upper right", ncols=8, frameon=False, handletextpad=0, columnspacing=1
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "race"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
