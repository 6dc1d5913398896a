"""The race's ratios as one picture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from workloads import MAIN

MARKERS = dict(zip(MAIN, "osD^vP", strict=True))
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = dict(
    zip(MAIN, ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"], strict=True)
)


def draw(results: list[dict[str, Any]], path: Path) -> None:
    jobs = list(dict.fromkeys(result["job"] for result in results))
    figure = Figure(figsize=(8.5, 1.5 + 0.33 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for name in [*MAIN, "other workloads"]:
        own = [
            it
            for it in results
            if it["peer"] and (it["workload"] == name or not {it["workload"], name} & {*MAIN})
        ]
        points = [it["peer_time"] / it["rust"] for it in own], [jobs.index(it["job"]) for it in own]
        axes.scatter(
            *points,
            label=name,
            marker=MARKERS.get(name, "|"),
            color=COLOURS.get(name, "#555"),
            zorder=3,
        )
    axes.axvspan(10, 50, color="#eee")
    axes.set_xscale("log")
    ticks = [1, 2, 5, 10, 20, 50, 100, 200, 500]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(jobs)), jobs)
    axes.invert_yaxis()
    axes.grid(axis="y", color="#ddd")
    axes.set_xlabel("the fastest peer's time over ours, through Rust, one thread each")
    figure.legend(
        loc="outside upper right", ncols=7, frameon=False, handletextpad=0, columnspacing=1
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "race"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
