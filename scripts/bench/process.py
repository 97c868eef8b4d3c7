"""Child processes with deadlines, which never outlive the block that started them."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

DEADLINE_SECONDS = 300
REQUESTER_CPU, RESPONDER_CPU = 0, 1


class Failure(Exception):
    """A run that gave no figure."""


@dataclass(frozen=True)
class Setup:
    binary: str
    standin: str
    rounds: int
    seed: int

    def on_standin(self, variables: Mapping[str, int]) -> list[str]:
        """The words that go before a command to run it on a stand-in with these variables."""
        return ["env", *(f"{name}={value}" for name, value in variables.items()), self.standin]


@dataclass(frozen=True)
class Child:
    command: Sequence[str]
    process: "subprocess.Popen[bytes]"
    log: IO[bytes]

    def output(self) -> str:
        file = self.log.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def failure(self, what: str) -> Failure:
        return Failure(f"`{' '.join(self.command)}` {what}:\n{self.output()[-2000:]}")

    def wait_until(self, done: Callable[[], bool]) -> None:
        """Returns when `done` holds or the process has ended."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while self.process.poll() is None and not done():
            if time.monotonic() > deadline:
                raise self.failure(f"took over {DEADLINE_SECONDS} s")
            time.sleep(0.05)

    def wait_for_port(self, port: int) -> None:
        def listens() -> bool:
            sockets = [line.split() for line in read_proc(self.process.pid, "net/tcp").splitlines()]
            return any(fields[1].endswith(f":{port:04X}") and fields[3] == "0A" for fields in sockets)

        self.wait_until(listens)
        if self.process.returncode is not None:
            raise self.failure("ended before it listened")

    def finish(self) -> str:
        """Waits for success, and returns both output streams."""
        self.wait_until(lambda: False)
        if self.process.returncode != 0:
            raise self.failure(f"exited with {self.process.returncode}")
        return self.output()


@contextmanager
def started(command: Sequence[str]) -> Iterator[Child]:
    # The caller's own stand-in settings would change what is measured.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STANDIN_")}
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
        try:
            yield Child(command, process, log)
        finally:
            process.terminate()
            try:
                process.wait(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def run(command: Sequence[str]) -> str:
    with started(command) as child:
        return child.finish()


def pinned(cpu: int) -> list[str]:
    return ["taskset", "-c", str(cpu)]


def read_proc(pid: int, name: str) -> str:
    """A file of /proc/PID, or nothing once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""
