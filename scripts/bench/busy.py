"""Whether a planted knee is found while another program takes the worker's core for a quarter of the time."""

import os
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .process import REQUESTER_CPU, Setup
from .qpcliff import Keys, finished_run, report
from .table import Table

RUNS_PER_ROUND = 2
LEAST_FOUND_SHARE = 0.9
TOLERANCE = 0.10
BUSY_SHARE = 0.25
# The mean length of a busy spell, in seconds: shorter than a sample, as long, and much longer.
SPELLS = [0.03, 0.3, 3.0]
# With misses five times as slow as hits, the rate is down by a tenth at this many times the cache.
KNEE_OVER_CACHE = 1.03

KEYS: Keys = {"connections": "64..8192 x2", "warmup": "100ms", "duration": "200ms", "repeats": 3, "refine": "true"}


@contextmanager
def busy_loop(rng: random.Random, spell: float) -> Iterator[None]:
    stop = threading.Event()

    def come_and_go() -> None:
        os.sched_setaffinity(threading.get_native_id(), {REQUESTER_CPU})
        while not stop.wait(rng.expovariate(BUSY_SHARE / (1 - BUSY_SHARE) / spell)):
            end = time.monotonic() + rng.expovariate(1 / spell)
            while time.monotonic() < end and not stop.is_set():
                pass

    thread = threading.Thread(target=come_and_go)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def suite(setup: Setup) -> Table:
    rng = random.Random(setup.seed)
    table = Table("A busy host", f"A busy loop has the worker's core for a random {BUSY_SHARE:.0%} of the time.",
                  ["mean busy spell, s", "planted knee", "found", "interval"])
    runs = RUNS_PER_ROUND * setup.rounds
    found = 0
    for run in range(runs):
        cache, spell = rng.randrange(200, 3000), SPELLS[run % len(SPELLS)]
        command = [*setup.on_standin({"STANDIN_CACHE": cache}), setup.binary]
        with busy_loop(random.Random(rng.random()), spell), finished_run(command, KEYS) as folder:
            cliff = report([setup.binary, "cliff", str(folder)])[0]
        planted = KNEE_OVER_CACHE * cache
        found += abs((cliff["knee"] or 0) / planted - 1) <= TOLERANCE
        table.add([str(spell), f"{planted:.0f}", str(cliff["knee"]), str(cliff["knee_interval"])])
    table.add(["all", "", f"{found} of {runs} within {TOLERANCE:.0%}", ""], "9 in 10", found >= LEAST_FOUND_SHARE * runs)
    return table
