"""What a group sends while it is idle. Each member is on a host of its own."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from rig import Capture, Host, Process, Rig

from .figure import Figure
from .pairs import SETTLING_SECONDS

IDLE_SECONDS = 60
_LARGEST_CAPTURE = 256 << 20


def idle_mesh(size: int) -> Iterator[Figure]:
    with Rig() as rig:
        with ThreadPoolExecutor(size) as pool:
            members = list(pool.map(_start_member, rig.hosts(size)))
        for member in members:
            for _ in members[1:]:
                member.wait_for_event("joined")
        time.sleep(SETTLING_SECONDS)
        with Capture(rig.lan, max_bytes=_LARGEST_CAPTURE) as capture:
            time.sleep(IDLE_SECONDS)
        interruptions = sum(len(member.events("interrupted")) for member in members)
    yield Figure(f"{size} members: mDNS in the first idle minute", "packets", [capture.mdns_count])
    yield Figure(f"{size} members: false interruptions", "", [interruptions])


def _start_member(host: Host) -> Process:
    return host.earshot("chat", "--auto", "--accept", "all", "--json")
