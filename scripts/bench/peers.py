"""One run of perftest or of iperf3."""

import json
import os
import re
import socket
from collections.abc import Sequence

from .process import REQUESTER_CPU, RESPONDER_CPU, Failure, pinned, run, started

LOOPBACK = "127.0.0.1"
# perftest leaves out the first and the last second of these.
PERFTEST_FLAGS = "-x 3 -F -s 32 -D 4 -f 1".split()
PERFTEST_PORT = 18515
# Bytes, iterations, peak and mean bandwidth, and then Mops.
PERFTEST_RESULT = re.compile(r"^\s*32\s+\d+\s+[\d.]+\s+[\d.]+\s+([\d.]+)\s*$", re.MULTILINE)


def perftest_mops(standin: Sequence[str], arguments: Sequence[str]) -> float:
    """perftest's server listens on every address, so both ends get a network namespace to themselves."""
    is_root = os.geteuid() == 0
    isolate = ["unshare", "--net", *([] if is_root else ["--map-root-user"])]
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    # qpcliff posts with ibv_post_send too, except on DC, which that call cannot address.
    posting = [] if "DC" in arguments else ["--use_old_post_send"]
    command = [*standin, *arguments, *PERFTEST_FLAGS, *posting, "-p", str(PERFTEST_PORT)]
    with started([*isolate, *with_loopback, *pinned(RESPONDER_CPU), *command]) as server:
        pid = server.process.pid
        server.wait_until(lambda: has_own_network(pid))
        server.wait_for_port(PERFTEST_PORT)
        join = ["nsenter", "--target", str(pid), "--net", *([] if is_root else ["--user", "--preserve-credentials"])]
        output = run([*join, *pinned(REQUESTER_CPU), *command, LOOPBACK])
        server.finish()
    result = PERFTEST_RESULT.search(output)
    if not result or float(result[1]) == 0:
        raise Failure(f"{arguments[0]} printed no rate:\n{output}")
    return float(result[1])


def has_own_network(pid: int) -> bool:
    try:
        return not os.path.samefile(f"/proc/{pid}/ns/net", "/proc/self/ns/net")
    except OSError:
        return False


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def iperf3_gbps() -> float:
    port = free_port()
    with started([*pinned(RESPONDER_CPU), "iperf3", "--server", "--one-off", "--bind", LOOPBACK, "--port", str(port)]) as server:
        server.wait_for_port(port)
        client = ["iperf3", "--client", LOOPBACK, "--port", str(port), "--length", "128K", "--omit", "1", "--time", "2"]
        output = run([*pinned(REQUESTER_CPU), *client, "--json"])
        server.finish()
    try:
        return float(json.loads(output)["end"]["sum_received"]["bits_per_second"]) / 1e9
    except (ValueError, KeyError) as error:
        raise Failure(f"iperf3 printed no rate:\n{output}") from error
