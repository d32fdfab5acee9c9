"""The programs that take `serve|call WORK HOST:PORT COUNT`, and how a pair of them is run."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import Host, Process, WaitError
from rig.tools import REPOSITORY

from .model import Contender

TIMEOUT = 120
_EARSHOT_BENCH = "earshot-bench"
_PEERS = REPOSITORY / ".build/bench-peers"


@dataclass(frozen=True)
class Program:
    contender: Contender
    words: tuple[str | Path, ...]
    is_kept_apart: bool = False  # Each end then has half of the cores to itself.

    @property
    def command(self) -> tuple[str | Path, ...]:
        """Which build of Earshot runs may change from trial to trial."""
        ours = os.environ.get("EARSHOT_BENCH_BINARY", _EARSHOT_BENCH)
        return tuple(ours if word == _EARSHOT_BENCH else word for word in self.words)

    def on_cores(self, cores: list[int]) -> "Program":
        return Program(self.contender, ("taskset", "-c", ",".join(map(str, cores)), *self.words))


def _earshot(name: str, api: str) -> Program:
    return Program(Contender(name), (_EARSHOT_BENCH, api))


EARSHOT = _earshot("Earshot", "task")
EXECUTOR = _earshot("Earshot, on its executor", "executor")
TYPED = _earshot("Earshot, typed as JSON", "task")
BINARY = _earshot("Earshot, typed as binary", "task")
MULTIPEER = _earshot("Earshot, Multipeer API", "multipeer")
TCP = Program(Contender("C over TCP", "not encrypted"), (_PEERS / "tcp",))
OPENSSL = Program(Contender("C over OpenSSL"), (_PEERS / "tls",))
ZEROMQ = Program(Contender("ZeroMQ, CURVE"), (_PEERS / "zeromq",))
ZENOH = Program(Contender("Zenoh, TLS"), (_PEERS / "zenoh",))
ZENOH_PACKAGE = _PEERS / "conda/lib/pkgconfig/zenohc.pc"
CROC = _PEERS / "conda/bin/croc"


@contextlib.contextmanager
def serving(
    host: Host, program: Program, *arguments: str | Path, role: str = "serve"
) -> Iterator[Process]:
    server = host.start(*program.command, role, *arguments)
    try:
        server.wait_for_event("ready")
        yield server
    except WaitError as error:
        # A server that finds wrong bytes ends, and only its own output says why.
        raise WaitError(f"{error}\n{server.transcript()}") from None
    finally:
        server.kill()


def result_of(caller: Process) -> dict[str, float]:
    caller.wait_for_exit(0, timeout=TIMEOUT)
    return dict(caller.wait_for_event("result").fields)
