"""The service while nothing happens."""

import time
from collections.abc import Iterator

from rig import Rig
from steps import finish, start, trust_each_other

from .figure import Figure

RUNS = 3
_SECONDS = 20


def service() -> Iterator[Figure]:
    memory, wakes = [], []
    for _ in range(RUNS):
        with Rig() as rig:
            alice, bob = rig.host("alice"), rig.host("bob")
            trust_each_other(alice, bob)
            process = start(bob, "serve")
            finish(alice, "send", "bob", "--text", "hello")
            finish(bob, "requests")
            # Discovery announces and asks more often in its first seconds.
            time.sleep(_SECONDS)
            before = process.usage()
            time.sleep(_SECONDS)
            after = process.usage()
            memory.append(after.resident_bytes)
            wakes.append(after.context_switches - before.context_switches)
    yield Figure.of_bytes("An idle service: resident memory", memory)
    yield Figure(f"An idle service: wake-ups in {_SECONDS} s", "", wakes)
