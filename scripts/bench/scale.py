"""The search for the load and the verdict at a ConnectX's proportions, and whether the simulated testbed is as hard."""

import csv
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import Setup, run
from .qpcliff import Keys, report
from .table import Table

RATE_TOLERANCE = 0.15
KNEE_TOLERANCE = 1.25
HIT_NS = 2000
# Ren et al., SMART (ASPLOS 2024), Fig. 4: the Mops of 8 B READs on a ConnectX-6, by the requests in flight.
SMART = {96: 33.0, 384: 81.6, 768: 111.0, 1536: 78.1}

EXPERIMENT = """\
[workload]
verb = "write"
size = 32
workers = 1
connections = "1..8192 x2"

[measure]
warmup = "60ms"
duration = "150ms"
budget = 10
verify = false
"""

Variables = Mapping[str, int]


@dataclass(frozen=True)
class Curve:
    cliff: Mapping[str, Any]
    # The median of each count's repeats.
    mops: Mapping[int, float]
    window: int

    def verdict(self) -> str:
        """The shape or its absence, whose it is, and what qualifies it."""
        is_flat = self.cliff["knee"] is None
        words = ["flat" if is_flat else f"a fall of the {self.cliff['attributed_to']}'s"]
        words += ["inconclusive"] * (is_flat and self.cliff["inconclusive"]) + ["upper bound"] * self.cliff["knee_is_upper_bound"]
        return ", ".join(words + [one for one in ("unsaturated", "window-too-large") if one in self.cliff["warnings"]])

    def in_words(self) -> str:
        knee = f", knee {self.cliff['knee']:,}" if self.cliff["knee"] else ""
        return f"{self.verdict()}{knee}, {self.cliff['peak_mops']:.3g} Mops, window {self.window}"

    def has_knee_near(self, count: float) -> bool:
        return bool(self.cliff["knee"] and 1 / KNEE_TOLERANCE <= self.cliff["knee"] / count <= KNEE_TOLERANCE)


def sweep(command: Sequence[str], keys: Keys, profile: Mapping[str, float] | None = None) -> Curve:
    with tempfile.TemporaryDirectory(prefix="qpcliff-benchmark.") as folder:
        experiment, testbed, out = Path(folder, "scale.toml"), Path(folder, "testbed.toml"), Path(folder, "run")
        experiment.write_text(EXPERIMENT)
        if profile:
            testbed.write_text('nic = "twin"\n[parameters]\n' + "".join(f"{name} = {value}\n" for name, value in profile.items()))
            keys = {**keys, "device": f"sim:{testbed}"}
        run([*command, "run", str(experiment), "--out", str(out), "--no-plots",
             *(word for key, value in keys.items() for word in ("--set", f"{key}={value}"))])
        repeats = defaultdict(list)
        with (out / "samples.csv").open(newline="") as file:
            for row in csv.DictReader(file):
                repeats[int(row["connections"])].append(float(row["mops"]))
        chosen = json.loads((out / "run.json").read_text())["chosen"]
        return Curve(report([command[-1], "cliff", str(out)])[0], {count: statistics.median(mops) for count, mops in repeats.items()},
                     int(chosen["window"] or keys.get("window", 32)))


def on_standin(setup: Setup, variables: Variables, keys: Keys) -> Curve:
    common = {"DATA": 0, "HIT_NS": HIT_NS, "GBPS": 400}
    return sweep([*setup.on_standin({f"STANDIN_{name}": value for name, value in {**common, **variables}.items()}), setup.binary], keys)


def twin_of(variables: Variables) -> dict[str, float]:
    """The profile with a stand-in's parameters. Its units share a miss, and one QP uses only one of them."""
    units = variables.get("UNITS", 1)
    profile = {"cores": 1, "post_ns": 20, "doorbell_ns": 200, "noise": 0.01, "request_ns": HIT_NS, "qp_ns": units * HIT_NS,
               "round_trip_ns": variables["LATENCY_NS"] + units * HIT_NS, "qp_miss_ns": (variables["MISS_NS"] - HIT_NS) / units}
    caches = {"qp_cache": variables.get("CACHE", 10**9), "responder_qp_cache": variables.get("RESPONDER_CACHE", 10**9)}
    return {**profile, **caches}


SIXTEEN_UNITS = {"UNITS": 16, "LATENCY_NS": 400_000, "CACHE": 1000}
OF_THE_NIC = "a fall of the nic's"

# A device, the keys that are given, and what must be said of it.
CASES: Sequence[tuple[Variables, Keys, str, Callable[[Curve], bool]]] = [
    ({**SIXTEEN_UNITS, "MISS_NS": 100_000}, {}, "the NIC's cliff at about 1,000, from 0.5 Mops",
     lambda curve: curve.verdict() == OF_THE_NIC and curve.has_knee_near(1040) and curve.cliff["peak_mops"] > 0.45),
    ({**SIXTEEN_UNITS, "MISS_NS": 20_000}, {"window": 16}, "inconclusive",
     lambda curve: curve.verdict().startswith("flat, inconclusive")),
    ({"LATENCY_NS": 230_000, "CACHE": 1000, "MISS_NS": 8000}, {}, "the NIC's fall at about 1,000",
     lambda curve: curve.verdict() == OF_THE_NIC and curve.has_knee_near(1040)),
    ({"LATENCY_NS": 300_000, "QUEUE_CACHE": 400, "CACHE": 1500, "MISS_NS": 8000}, {"window": 1024}, "window-too-large",
     lambda curve: "window-too-large" in curve.verdict()),
    ({"LATENCY_NS": 300_000, "QUEUE_CACHE": 230, "CACHE": 1500, "MISS_NS": 8000}, {}, "the NIC's fall at about 1,500, from 0.5 Mops",
     lambda curve: curve.verdict() == OF_THE_NIC and curve.has_knee_near(1560) and curve.cliff["peak_mops"] > 0.45),
]

TWINS: Sequence[tuple[Variables, Keys]] = [
    ({"LATENCY_NS": 230_000, "CACHE": 1000, "MISS_NS": 8000}, {}),
    ({"LATENCY_NS": 100_000, "CACHE": 2000, "RESPONDER_CACHE": 400, "MISS_NS": 8000}, {}),
    ({"LATENCY_NS": 200_000, "CACHE": 600, "MISS_NS": 10_000}, {"verb": "read", "window": 256}),
    ({"LATENCY_NS": 300_000, "CACHE": 500, "MISS_NS": 20_000}, {"window": 48}),
    ({"LATENCY_NS": 400_000, "CACHE": 1000, "MISS_NS": 20_000}, {"window": 16}),
]


def listed(variables: Variables, keys: Keys) -> str:
    return f"`{' '.join(f'{name}={value}' for name, value in [*variables.items(), *keys.items()])}`"


def cases(setup: Setup) -> Table:
    table = Table("The load and the verdict", f"One worker on a stand-in that takes {HIT_NS} ns for a request.", ["device", "answer"])
    for variables, keys, wanted, is_right in CASES:
        curve = on_standin(setup, variables, keys)
        table.add([listed(variables, keys), curve.in_words()], wanted, is_right(curve))
    return table


def twins(setup: Setup) -> Table:
    table = Table("The simulated testbed beside the stand-in and SMART", "The difference is the largest at any count that both have.",
                  ["set-up", "stand-in or SMART", "simulated", "difference"])
    for variables, keys in TWINS:
        emulated, simulated = on_standin(setup, variables, keys), sweep([setup.binary], keys, twin_of(variables))
        gap = max(abs(simulated.mops[count] / mops - 1) for count, mops in emulated.mops.items() if count in simulated.mops)
        table.add([listed(variables, keys), emulated.in_words(), simulated.in_words(), f"{gap:.0%}"],
                  f"{RATE_TOLERANCE:.0%}, and one verdict", gap <= RATE_TOLERANCE and emulated.verdict() == simulated.verdict())
    for in_flight, published in SMART.items():
        load: Keys = {"device": "sim:cx6", "verb": "read", "size": 8, "connections": 96, "workers": 96, "window": in_flight // 96}
        mops = sweep([setup.binary], load).mops[96]
        gap = abs(mops / published - 1)
        table.add([f"`sim:cx6`, {in_flight:,} in flight", f"{published} Mops", f"{mops:.1f} Mops", f"{gap:.0%}"],
                  f"{RATE_TOLERANCE:.0%}", gap <= RATE_TOLERANCE)
    return table
