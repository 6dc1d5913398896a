"""The whole command's rate and memory, on every core. Start it with `run`."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import workloads
from cells import Job
from ours import median_seconds, through_rust
from pyarrow import csv, parquet

BINARY = workloads.ROOT / "target/release/treeshap"


def run(*arguments: object) -> tuple[float, float]:
    """The seconds, and the peak memory in MB, which GNU time reports."""
    start = time.perf_counter()
    command = ["/usr/bin/time", "-f", "%M", BINARY, *arguments]
    report = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    return time.perf_counter() - start, int(report.stderr.split()[-1]) / 1e3


def write_rows(name: str, path: Path, copies: int) -> Path:
    """Writes 100,000 rows for each copy, and gives the model."""
    workload = workloads.load(name)
    table = pa.table({f"x{at}": column for at, column in enumerate(workload.rows.T)})
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(
        path, table.schema
    ) as writer:
        for _ in range(copies):
            writer.write_table(table)
    return workload.model_file


def main(scratch: Path) -> None:
    for kind in ("parquet", "csv"):
        rows = scratch / f"rows.{kind}"
        model = write_rows("xgb6", rows, 3)
        (kernel,) = through_rust(
            model.parent, [Job("path", 0, 20_000)], RAYON_NUM_THREADS=str(os.cpu_count())
        )
        seconds, _ = run("explain", model, rows, "-o", scratch / f"values.{kind}")
        print(
            f"xgb6, {kind} to {kind}: {3e5 / seconds:,.0f} rows/s, {0.3 * kernel['median'] / seconds:.0%} of the kernel's rate",
            flush=True,
        )
        for copies in (10, 100):
            seconds, peak = run("explain", write_rows("gb3", rows, copies), rows, "--format", kind)
            print(
                f"gb3, {copies / 10:.0f} million rows of {kind}: {seconds:.1f} s, {peak:.0f} MB",
                flush=True,
            )
        rows.unlink()

    credit = workloads.ROOT / "fixtures/credit"
    (scratch / "one.csv").write_text(
        "".join((credit / "applicants.csv").read_text().splitlines(True)[:2])
    )
    small: list[str | Path] = [BINARY, "explain", credit / "model.json", scratch / "one.csv"]
    print(
        f"The credit model, one row: {1e3 * median_seconds(lambda: subprocess.check_output(small)):.1f} ms"
    )

    model = write_rows("xgb6", rows, 1)
    (scratch / "background.csv").write_text("".join(rows.read_text().splitlines(True)[:101]))
    job = [model, rows, "--background", scratch / "background.csv"]
    explained = run("explain", *job, "--top", 1)[0]
    reported = run("report", *job, "-o", scratch / "report.html")[0]
    size = (scratch / "report.html").stat().st_size / 1e6
    print(
        f"xgb6, 100,000 rows: explain {explained:.1f} s, report {reported:.1f} s and {size:.2f} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=workloads.ROOT / "target") as folder:
        main(Path(folder))
