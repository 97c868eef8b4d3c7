"""One run of qpcliff, and what it found."""

import csv
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .process import REQUESTER_CPU, RESPONDER_CPU, Failure, run, started

Keys = Mapping[str, str | float]

EXPERIMENT = f"""\
name = "benchmark"

[workload]
verb = "write"
size = 32
workers = 1
window = 32

[measure]
warmup = "1s"
duration = "2s"
repeats = 1
refine = false
latency = true

[cluster]
cores = "{REQUESTER_CPU},{RESPONDER_CPU}"
"""


@contextmanager
def finished_run(command: Sequence[str], keys: Keys, options: Sequence[str] = (),
                 watch: Callable[[int], None] = lambda _pid: None) -> Iterator[Path]:
    """Gives the run's folder. `watch` is called with qpcliff's process id while it runs."""
    with tempfile.TemporaryDirectory(prefix="qpcliff-benchmark.") as folder:
        experiment, out = Path(folder, "benchmark.toml"), Path(folder, "run")
        experiment.write_text(EXPERIMENT)
        overrides = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
        with started([*command, "run", str(experiment), "--out", str(out), "--no-plots", *overrides, *options]) as child:

            def keep_watching() -> bool:
                watch(child.process.pid)
                return False

            child.wait_until(keep_watching)
            child.finish()
        yield out


def report(command: Sequence[str]) -> list[dict[str, Any]]:
    """What a command says of each series, with --json."""
    series: list[dict[str, Any]] = json.loads(run([*command, "--json"]))
    return series


def sample(command: Sequence[str], keys: Keys, watch: Callable[[int], None] = lambda _pid: None) -> dict[str, str]:
    """Returns the row of a single point."""
    with finished_run(command, keys, watch=watch) as out, (out / "samples.csv").open(newline="") as file:
        samples = list(csv.DictReader(file))
    if len(samples) != 1 or samples[0]["status"] != "ok" or float(samples[0]["mops"]) == 0:
        raise Failure(f"qpcliff did not give one good sample for {dict(keys)}: {samples}")
    return samples[0]


def measure(command: Sequence[str], keys: Keys, column: str, watch: Callable[[int], None] = lambda _pid: None) -> float:
    return float(sample(command, keys, watch)[column])
