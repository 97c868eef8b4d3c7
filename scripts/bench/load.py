"""The suite that holds open loops against queueing theory, and mixes against the planted times."""

import math
from collections.abc import Callable
from statistics import median

from . import qpcliff
from .process import Setup
from .table import Table

SERVICE_US = 20
GBPS = 1
MIX = [(0.7, "read", 64), (0.3, "write", 16384)]


def waiting_share(load: float, time: float) -> float:
    """The share of an M/D/1 queue's requests that wait no longer than a time, in service times (Erlang, 1909)."""
    terms = ((load * (k - time)) ** k / math.factorial(k) * math.exp(load * (time - k)) for k in range(int(time) + 1))
    return (1 - load) * sum(terms)


def median_latency(load: float) -> float:
    """Waiting and service together, in service times."""
    return 1 + next(step / 1000 for step in range(20_000) if waiting_share(load, step / 1000) >= 0.5)


def suite(setup: Setup) -> Table:
    device = {"STANDIN_CACHE": 1000, "STANDIN_DATA": 0, "STANDIN_HIT_NS": 1000 * SERVICE_US, "STANDIN_GBPS": GBPS}
    command = [*setup.on_standin(device), setup.binary]
    caption = (f"On a stand-in that serves one request at a time, in {SERVICE_US} µs, over a link of {GBPS} Gb/s. "
               f"Medians of {setup.rounds} round(s).")
    table = Table("Open loops and mixes", caption, ["load", "figure", "measured", "expected", "ratio"])

    def measured(keys: qpcliff.Keys) -> Callable[[str], float]:
        rows = [qpcliff.sample(command, {"verify": "false", "connections": 8, **keys}) for _ in range(setup.rounds)]
        return lambda column: median(float(row[column]) for row in rows)

    def add(load: str, figure: str, value: float, expected: float, tolerance: float) -> None:
        cells = [load, figure, f"{value:.4g}", f"{expected:.4g}", f"{value / expected:.3f}"]
        table.add(cells, f"within {tolerance:.0%}", abs(value / expected - 1) <= tolerance)

    for load in (0.3, 0.6, 0.9):
        of = measured({"rate": f"{load:.0%}"})
        add(f"Poisson, {load:.0%}", "Mops", of("mops"), load / SERVICE_US, 0.03)
        add(f"Poisson, {load:.0%}", "median µs", of("p50_us"), SERVICE_US * median_latency(load), 0.15)

    mix = " + ".join(f"{share:.0%} {verb} {size}" for share, verb, size in MIX)
    of = measured({"mix": mix})
    # The link and the processing unit work at the same time, so the busier of the two sets the rate.
    link_us = sum(share * size * 8 / (1000 * GBPS) for share, _, size in MIX)
    add(mix, "Mops", of("mops"), 1 / max(SERVICE_US, link_us), 0.05)
    for number, (share, verb, _) in enumerate(MIX, 1):
        add(mix, f"share of {verb.upper()}s", of(f"part{number}_mops") / of("mops"), share, 0.01)
    return table
