"""The suite that finds what a connection costs an agent in memory."""

import re
import sys
from pathlib import Path
from statistics import median

from . import qpcliff
from .process import Failure, Setup, read_proc
from .table import Table

BASELINE, LARGER_COUNTS = 1024, (16384, 131072)
TARGET_BYTES = {"tuned": 4096, "plain": 16384}


def status_field(pid: int, name: str) -> int:
    """A number from /proc/PID/status, or 0 once the process has gone."""
    found = re.search(rf"^{name}:\s+(\d+)", read_proc(pid, "status"), re.MULTILINE)
    return int(found[1]) if found else 0


def agents_of(coordinator: int) -> list[int]:
    processes = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    children = (pid for pid in processes if status_field(pid, "PPid") == coordinator)
    return [pid for pid in children if read_proc(pid, "cmdline").split("\0")[1:2] == ["agent"]]


def peak_bytes(setup: Setup, queues: str, connections: int) -> int:
    """The peak resident size of the larger agent."""
    peaks: list[int] = []

    def watch(coordinator: int) -> None:
        peaks.extend(1024 * status_field(agent, "VmHWM") for agent in agents_of(coordinator))

    keys: qpcliff.Keys = {"queues": queues, "connections": connections, "warmup": "100ms", "duration": "500ms"}
    qpcliff.measure([*setup.on_standin({}), setup.binary], keys, "mops", watch)
    if not peaks:
        raise Failure("saw no `qpcliff agent` among the children of qpcliff")
    print(f"{connections:,} connections: {max(peaks):,} B", file=sys.stderr)
    return max(peaks)


def suite(setup: Setup) -> Table:
    caption = (
        f"Peak resident size (VmHWM) of the larger agent, and its growth over {BASELINE:,} connections. It includes "
        f"the provider's rings and state, and the emulated device's. Medians of {setup.rounds} round(s)."
    )
    table = Table("Memory", caption, ["queues", "connections", "peak MiB", "B a connection"])
    for queues, target in TARGET_BYTES.items():
        counts = (BASELINE, *LARGER_COUNTS)
        rounds = [{count: peak_bytes(setup, queues, count) for count in counts} for _ in range(setup.rounds)]
        for count in LARGER_COUNTS:
            mebibytes = median(peaks[count] for peaks in rounds) / 2**20
            growth = median((peaks[count] - peaks[BASELINE]) / (count - BASELINE) for peaks in rounds)
            table.add([queues, f"{count:,}", f"{mebibytes:.1f}", f"{growth:,.0f}"], f"under {target:,}", growth < target)
    return table
