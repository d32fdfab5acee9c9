"""The rows for groups: `earshot chat --auto` processes that all start together."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rig import Host, Process, Rig, WaitError
from steps import peer_names
from transfers import MIB

from .files import GROWTH_LIMIT
from .model import Bound, Contender, Goal, Metric, Row, Sample
from .stage import Stage

# All namespaces share the kernel's neighbour table, so larger groups have several on a host.
_MOST_HOSTS = 16
_TIMEOUT = 90

_FORMING = Metric("until the mesh is full", "s")
_CPU_PER_LINK = Metric("CPU for each link", "ms", 1e-3)
_DELIVERY = Metric("a line from each to all", "ms", 1e-3)
_MEMORY = Metric("resident, each", "MiB", MIB)


def mesh(stage: Stage) -> Row:
    trials = [partial(_form, size) for size in stage.sizes.meshes]
    return Row("Forming a mesh", f"on up to {_MOST_HOSTS} hosts", trials)


def more_members(stage: Stage) -> Row:
    few, many = stage.sizes.base_members, 10 * stage.sizes.base_members
    return Row(
        "Ten times the members",
        f"on up to {_MOST_HOSTS} hosts, less the CPU for starting",
        [partial(_form, few), partial(_form, many)],
        [Goal(_CPU_PER_LINK, _group(many), [_group(few)], Bound.AT_MOST, GROWTH_LIMIT)],
    )


def _group(size: int) -> Contender:
    return Contender(f"Earshot, {size} members")


def _form(size: int) -> Iterator[Sample]:
    group, links = _group(size), size * (size - 1) // 2
    names = [f"member{number}" for number in range(size)]
    with Rig() as rig, ThreadPoolExecutor(size) as pool:
        hosts = rig.hosts(min(size, _MOST_HOSTS))
        starting = _cost_of_starting(hosts[0])
        began = time.monotonic()
        members = list(pool.map(partial(_start_member, size), hosts * size, names))
        forming = _time_of_last("joined", members) - began
        processor = sum(_processor_seconds(member) for member in members)
        began = time.monotonic()
        for member in members:
            member.write_line("hello")
        delivery = _time_of_last("message", members) - began
        resident = sum(member.usage().resident_bytes for member in members)
        for name, member in zip(names, members, strict=True):
            _require_one_from_each(sorted(set(names) - {name}), member)
    yield group, _FORMING, forming
    yield group, _CPU_PER_LINK, max(processor - size * starting, 1e-6) / links
    yield group, _DELIVERY, delivery
    yield group, _MEMORY, resident / size


def _cost_of_starting(host: Host) -> float:
    """It would weigh on the few links of a small group, and so hide growth."""
    alone = _start_member(2, host, "alone")
    alone.wait_for_event("ready")
    seconds = _processor_seconds(alone)
    alone.kill()
    return seconds


def _start_member(size: int, host: Host, name: str) -> Process:
    identity = ("--name", name, "--ephemeral")
    # --wait-for also lifts the limit of 64 members.
    quorum = ("--wait-for", str(size - 1))
    return host.earshot("chat", "--auto", "--accept", "all", "--json", *identity, *quorum)


def _time_of_last(event_name: str, members: list[Process]) -> float:
    """Waits until each member has had as many such events as there are others."""
    deadline = time.monotonic() + _TIMEOUT
    return max(
        member.wait_for_event(event_name, timeout=deadline - time.monotonic()).time
        for member in members
        for _ in members[1:]
    )


def _processor_seconds(process: Process) -> float:
    """Of all its threads, those that have ended too."""
    return time.clock_gettime(~process.pid << 3 | 2)  # What clock_getcpuclockid(3) gives.


def _require_one_from_each(others: list[str], member: Process) -> None:
    is_whole = peer_names(member, "joined") == peer_names(member, "message") == others
    if not is_whole or any(event["text"] != "hello" for event in member.events("message")):
        raise WaitError(f"A member or a line is missing, wrong or repeated.\n{member.transcript()}")
