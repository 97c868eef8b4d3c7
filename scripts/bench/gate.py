"""How often `compare --check` fails a run that is worse, and one that is not."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import qpcliff
from .process import Failure, Setup, run
from .table import Table

PAIRS_PER_ROUND = 8
STANDIN_PAIRS_PER_ROUND = 6
LEAST_FOUND_SHARE = 0.99
MOST_FALSE_SHARE = 0.01

TESTBED = {"cores": 40, "request_ns": 10, "round_trip_ns": 3000, "qp_cache": 1000, "qp_miss_ns": 30, "post_ns": 30,
           "doorbell_ns": 190, "qp_ns": 133, "blend": 3, "noise": 0.02, "setup_us": 1500}
TIMES = ("request_ns", "round_trip_ns", "qp_miss_ns", "post_ns", "doorbell_ns", "qp_ns")
EQUAL = "the same testbed"
CHANGES: Mapping[str, Mapping[str, float]] = {
    EQUAL: {},
    "a quarter of the cache": {"qp_cache": TESTBED["qp_cache"] / 4},
    "15% less throughput": {name: TESTBED[name] / 0.85 for name in TIMES},
}


def fails(setup: Setup, old: Path, new: Path) -> bool:
    checked = subprocess.run([setup.binary, "compare", str(old), str(new), "--check"], capture_output=True, text=True,
                             check=False)
    if checked.returncode not in (0, 1):
        raise Failure(checked.stderr)
    return checked.returncode == 1


def simulate(setup: Setup, out: Path, parameters: Mapping[str, float], keys: Sequence[str]) -> Path:
    profile = out.with_suffix(".toml")
    profile.write_text('nic = "test"\n[parameters]\n' + "".join(f"{name} = {value}\n" for name, value in parameters.items()))
    overrides = [word for key in ["verb=read", "size=16", "batch=1", *keys] for word in ("--set", key)]
    run([setup.binary, "run", "connections", "--device", f"sim:{profile}", "--out", str(out), "--no-plots", *overrides])
    return out


def simulated(setup: Setup) -> Table:
    pairs = PAIRS_PER_ROUND * setup.rounds
    caption = "Simulated testbeds with 2% noise. Each run searches for its own load, and has a seed of its own."
    table = Table("The gate on simulated testbeds", caption, ["the new run has", "repeats", "fails"])
    seeds = iter(range(setup.seed * 1_000_000, (setup.seed + 1) * 1_000_000))
    for repeats in (1, 3, 5):
        failed = dict.fromkeys(CHANGES, 0)
        for _ in range(pairs):
            with tempfile.TemporaryDirectory(prefix="qpcliff-benchmark.") as folder:
                old = simulate(setup, Path(folder, "old"), TESTBED, [f"repeats={repeats}", f"seed={next(seeds)}"])
                for number, (name, change) in enumerate(CHANGES.items()):
                    keys = [f"repeats={repeats}", f"seed={next(seeds)}"]
                    failed[name] += fails(setup, old, simulate(setup, Path(folder, f"new{number}"), {**TESTBED, **change}, keys))
        for name, count in failed.items():
            cells = [name, str(repeats), f"{count} of {pairs}"]
            if name == EQUAL:
                table.add(cells, f"at most {MOST_FALSE_SHARE:.0%}", count <= MOST_FALSE_SHARE * pairs)
            else:
                table.add(cells, f"at least {LEAST_FOUND_SHARE:.0%}", count >= LEAST_FOUND_SHARE * pairs)
    return table


def on_standin(setup: Setup) -> Table:
    """Each run is checked against the one before it."""
    pairs = STANDIN_PAIRS_PER_ROUND * setup.rounds
    command = [*setup.on_standin({"STANDIN_CACHE": 100, "STANDIN_HIT_NS": 20000, "STANDIN_MISS_NS": 60000}), setup.binary]
    short: qpcliff.Keys = {"connections": "16,256", "warmup": "20ms", "duration": "100ms", "repeats": 3}
    table = Table("The gate on the stand-in", "Equal runs of two counts, with three samples of 100 ms each.", ["load", "fails"])
    for name, keys in [("closed loop", short), ("open loop", dict(short, rate=0.01))]:
        with tempfile.TemporaryDirectory(prefix="qpcliff-benchmark.") as folder:
            runs = [Path(folder, str(number)) for number in range(pairs + 1)]
            for kept in runs:
                with qpcliff.finished_run(command, keys) as out:
                    out.rename(kept)
            count = sum(fails(setup, old, new) for old, new in zip(runs, runs[1:]))
        table.add([name, f"{count} of {pairs}"], "at most 1 of 30", count <= pairs / 30)
    return table
