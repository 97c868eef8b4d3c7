"""The suite that finds what a connection costs an agent in memory."""

import re
import sys
from pathlib import Path
from statistics import median

from . import qpcliff
from .process import Failure, Setup, read_proc, run
from .table import Table

BASELINE, LARGER_COUNTS = 1024, (16384, 65536, 131072)
TARGET_BYTES = 1024


def status_field(pid: int, name: str) -> int:
    """A number from /proc/PID/status, or 0 once the process has gone."""
    found = re.search(rf"^{name}:\s+(\d+)", read_proc(pid, "status"), re.MULTILINE)
    return int(found[1]) if found else 0


def agents_of(coordinator: int) -> list[int]:
    processes = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    children = (pid for pid in processes if status_field(pid, "PPid") == coordinator)
    return [pid for pid in children if read_proc(pid, "cmdline").split("\0")[1:2] == ["agent"]]


def peak_bytes(setup: Setup, connections: int) -> int:
    """The peak resident size of the larger agent."""
    peaks: list[int] = []

    def watch(coordinator: int) -> None:
        peaks.extend(1024 * status_field(agent, "VmHWM") for agent in agents_of(coordinator))

    keys: qpcliff.Keys = {"device": "standin0", "connections": connections, "warmup": "100ms", "duration": "500ms"}
    qpcliff.measure([*setup.on_standin({}), setup.binary], keys, "mops", watch)
    if not peaks:
        raise Failure("saw no `qpcliff agent` among the children of qpcliff")
    print(f"{connections:,} connections: {max(peaks):,} B", file=sys.stderr)
    return max(peaks)


def suite(setup: Setup) -> Table:
    standin_bytes = int(run([*setup.on_standin({}), sys.executable, str(Path(__file__).with_name("qp_size.py"))]))
    rounds = [{count: peak_bytes(setup, count) for count in (BASELINE, *LARGER_COUNTS)} for _ in range(setup.rounds)]

    def mebibytes(count: int) -> str:
        return f"{median(peaks[count] for peaks in rounds) / 2**20:.1f}"

    caption = (
        f"Peak resident size (VmHWM) of the larger agent, and its growth over {BASELINE:,} connections. "
        f"The stand-in's own {standin_bytes} B a QP are then subtracted; a real provider's queues would come on top. "
        f"Medians of {setup.rounds} round(s)."
    )
    table = Table("Memory", caption, ["connections", "peak MiB", "B a connection", "without the stand-in"])
    table.add([f"{BASELINE:,}", mebibytes(BASELINE), "", ""])
    for count in LARGER_COUNTS:
        growth = median((peaks[count] - peaks[BASELINE]) / (count - BASELINE) for peaks in rounds)
        ours = growth - standin_bytes
        table.add([f"{count:,}", mebibytes(count), f"{growth:.0f}", f"{ours:.0f}"], f"under {TARGET_BYTES:,}", ours < TARGET_BYTES)
    return table
