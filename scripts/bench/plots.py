"""The time and memory of `qpcliff plot`, on made-up samples in the form of a stored run."""

import csv
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .process import Failure, Setup
from .table import Table

EXAMPLE = Path(__file__).resolve().parents[2] / "results/softroce-quick/samples.csv"
FEW, MANY = 10_000, 100_000

# The connections and the size of the n-th row.
Shape = Callable[[int], tuple[int, int]]
SHAPES: dict[str, Shape] = {
    "160 points, many repeats": lambda n: (1 << n % 16, 16 << n // 16 % 10),
    "10 long curves": lambda n: (1 + n // 10, 16 << n % 10),
    "curves of 10 points": lambda n: (1 << n % 10, 1 + n // 10),
    "a series for each row": lambda n: (4, 1 + n),
}


def write(path: Path, rows: int, shape: Shape) -> None:
    noise = random.Random(1)
    with EXAMPLE.open(newline="") as file:
        example = next(csv.DictReader(file))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(example))
        writer.writeheader()
        for connections, size in map(shape, range(rows)):
            mops = (40 if connections < 300 else 10) * noise.gauss(1, 0.03)
            writer.writerow({**example, "connections": connections, "size": size, "mops": f"{mops:.4f}"})


def plot(binary: str, path: Path) -> tuple[float, float]:
    """Seconds, and the peak resident size in MB."""
    start = time.monotonic()
    with subprocess.Popen([binary, "plot", str(path), "--out", str(path.parent)], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise Failure(f"qpcliff could not plot {path}")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def suite(setup: Setup) -> Table:
    caption = f"`qpcliff plot` on {MANY:,} rows, and its time over that for {FEW:,}. Medians of {setup.rounds} round(s)."
    table = Table("Plotting", caption, ["rows", "seconds", "MB", "ratio"])
    with tempfile.TemporaryDirectory(prefix="qpcliff-benchmark.") as folder:
        few, many = Path(folder, "few.csv"), Path(folder, "many.csv")
        for name, shape in SHAPES.items():
            write(few, FEW, shape)
            write(many, MANY, shape)
            rounds = [(plot(setup.binary, few), plot(setup.binary, many)) for _ in range(setup.rounds)]
            seconds, megabytes = median(large[0] for _, large in rounds), median(large[1] for _, large in rounds)
            ratio = median(large[0] / small[0] for small, large in rounds)
            cells = [name, f"{seconds:.1f}", f"{megabytes:.0f}", f"{ratio:.1f}"]
            table.add(cells, "5 s, 200 MB, 12", seconds < 5 and megabytes < 200 and ratio <= 12)
    return table
