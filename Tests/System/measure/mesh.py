"""Measurements of a group whose members all start together, each on a host of its own."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from rig import Capture, Host, Process, Rig, WaitError
from steps import peer_names

from .figure import Figure
from .pairs import SETTLING_SECONDS

ROUNDS = 3
IDLE_SECONDS = 60
_LARGEST_CAPTURE = 256 << 20


def mesh(size: int) -> Iterator[Figure]:
    forming, delivery = [], []
    for round_number in range(1, ROUNDS + 1):
        with Rig() as rig:
            hosts = rig.hosts(size)
            start = time.monotonic()
            with ThreadPoolExecutor(size) as pool:
                members = list(pool.map(_start_member, hosts))
            forming.append(_time_of_last("joined", members) - start)
            start = time.monotonic()
            for member in members:
                member.write_line("hello")
            delivery.append(_time_of_last("message", members) - start)
            _require_one_from_each_other(hosts, members)
            if round_number == ROUNDS:
                yield Figure.of_seconds(f"{size} members: first start until a full mesh", forming)
                yield Figure.of_seconds(f"{size} members: a line from each reaches all", delivery)
                yield from _idle(rig, members)


def _start_member(host: Host) -> Process:
    return host.earshot("chat", "--auto", "--accept", "all", "--json")


def _time_of_last(event_name: str, members: list[Process]) -> float:
    """Waits until each member has had as many such events as there are others."""
    return max(member.wait_for_event(event_name).time for member in members for _ in members[1:])


def _require_one_from_each_other(hosts: list[Host], members: list[Process]) -> None:
    for host, member in zip(hosts, members, strict=True):
        others = sorted(other.name for other in hosts if other is not host)
        if not peer_names(member, "joined") == peer_names(member, "message") == others:
            raise WaitError(f"A member or a line is missing or repeated.\n{member.transcript()}")


def _idle(rig: Rig, members: list[Process]) -> Iterator[Figure]:
    label = f"{len(members)} members"
    time.sleep(SETTLING_SECONDS)
    with Capture(rig.lan, max_bytes=_LARGEST_CAPTURE) as capture:
        time.sleep(IDLE_SECONDS)
    resident = [member.usage().resident_bytes for member in members]
    yield Figure.of_bytes(f"{label}: resident, each", resident)
    yield Figure(f"{label}: mDNS in the first idle minute", "packets", [capture.mdns_count])
    interruptions = sum(len(member.events("interrupted")) for member in members)
    yield Figure(f"{label}: false interruptions", "", [interruptions])
