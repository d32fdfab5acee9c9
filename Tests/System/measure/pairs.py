"""Measurements with one or two devices. Each sample has fresh hosts, so no cache is warm."""

import signal
import time
from collections.abc import Callable, Iterator

from rig import Host, Process, Rig, faults
from steps import join, listen, peer_id

from .figure import Figure

# Long enough for a new node to finish probing and announcing.
SETTLING_SECONDS = 4
IDLE_SECONDS = 20
CUT_SECONDS = 5

_Meeting = tuple[Host, Host, Process]


def find() -> Iterator[Figure]:
    def sample(alice: Host, bob: Host, listener: Process) -> float:
        start = time.monotonic()
        return bob.earshot("peers", "--json").wait_for_event("found").time - start

    yield Figure.of_seconds("Start of peers until an advertiser is listed", _repeat(15, sample))


def first_message() -> Iterator[Figure]:
    def sample(alice: Host, bob: Host, listener: Process) -> float:
        start = time.monotonic()
        bob.earshot("chat", "alice").write_line("hello")
        return listener.wait_for_event("message").time - start

    yield Figure.of_seconds("Start of chat NAME until a message is delivered", _repeat(15, sample))


def idle() -> Iterator[Figure]:
    with Rig() as rig:
        alone = [listener for _, _, listener in _set_up(rig, 3)]
        meetings = _set_up(rig, 3)
        for _, bob, listener in meetings:
            join(bob, listener)
        groups = {"alone": alone, "with one member": [listener for _, _, listener in meetings]}
        time.sleep(SETTLING_SECONDS)
        before = {each: each.usage() for group in groups.values() for each in group}
        time.sleep(IDLE_SECONDS)
        after = {each: each.usage() for each in before}
    for company, group in groups.items():
        label = f"Idle listener {company}"
        yield Figure.of_bytes(f"{label}: resident", [after[each].resident_bytes for each in group])
        switches = [after[each].context_switches - before[each].context_switches for each in group]
        yield Figure(f"{label}: context switches in {IDLE_SECONDS} s", "", switches)


def cut() -> Iterator[Figure]:
    def sample(alice: Host, bob: Host, listener: Process) -> float:
        caller = join(bob, listener)
        with faults.cut(bob):
            caller.write_line("during the cut")
            time.sleep(CUT_SECONDS)
            start = time.monotonic()
        return listener.wait_for_event("message").time - start

    label = f"End of a {CUT_SECONDS} s cut until a waiting line arrives"
    yield Figure.of_seconds(label, _repeat(5, sample))


def clean_exit() -> Iterator[Figure]:
    yield from _departure("Clean exit", "left", lambda _, chat: chat.send_signal(signal.SIGTERM))


def pulled_cable() -> Iterator[Figure]:
    yield from _departure("Pulled cable", "interrupted", lambda host, _: faults.pull_cable(host))


def _departure(
    label: str, member_event: str, depart: Callable[[Host, Process], object]
) -> Iterator[Figure]:
    to_member, to_watcher = [], []
    with Rig() as rig:
        departures = []
        for alice, bob, listener in _set_up(rig, 5):
            watcher = bob.earshot("peers", "--watch", "--json")
            member = join(bob, listener, "--hidden")
            watcher.wait_for_event("found")
            departures.append((time.monotonic(), member, watcher))
            depart(alice, listener)
        for start, member, watcher in departures:
            to_member.append(member.wait_for_event(member_event).time - start)
            to_watcher.append(watcher.wait_for_event("lost").time - start)
    yield Figure.of_seconds(f"{label} until a member sees {member_event}", to_member)
    yield Figure.of_seconds(f"{label} until peers --watch sees lost", to_watcher)


def _repeat(count: int, sample: Callable[[Host, Host, Process], float]) -> list[float]:
    with Rig() as rig:
        return [sample(*meeting) for meeting in _set_up(rig, count)]


def _set_up(rig: Rig, count: int) -> list[_Meeting]:
    """Separate networks, each with a settled listener on alice, and bob, who has an identity."""
    meetings = []
    for _ in range(count):
        network = rig.network()
        alice, bob = rig.host("alice", network), rig.host("bob", network)
        peer_id(bob)
        meetings.append((alice, bob, listen(alice)))
    time.sleep(SETTLING_SECONDS)
    return meetings
