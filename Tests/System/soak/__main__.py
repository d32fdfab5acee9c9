"""Runs eight nodes under cuts, kills and renumbering, with traffic of every kind.

The exit status is 1 if anything arrived wrong, was lost without a report, or leaked.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rig import Host, Rig, RigError, WaitError, faults
from rig.usage import Usage
from transfers import MIB

from .browser import Visit
from .group import Group

NODES = 8
EXPECTED = ("messages through a relay", "frames of a topic", "updates", "messages with a browser")
# These are never killed, so that a leak has the whole run to show.
SURVIVORS = 3
# A leak is judged between the second quarter of a run and the last, when caches are warm.
SHORTEST_RUN_FOR_LEAKS = 300
# Streams, bulk connections and the allocator's kept blocks come and go.
SLACK = Usage(
    resident_bytes=6 * MIB, peak_resident_bytes=0, descriptors=6, threads=3, context_switches=0
)


def disturb(rig: Rig, group: Group, hosts: list[Host], visit: Visit, chance: random.Random) -> str:
    """One fault, to its end. The longer ones outlast the nodes' grace period."""
    host, other = chance.sample(hosts, 2)
    seconds = chance.choice([1, 3, 7, 7, 18])
    lasting: dict[str, Callable[[], faults.Fault]] = {
        "cuts": lambda: faults.cut(host),
        "pulled cables": lambda: faults.pull_cable(host),
        "cuts of the browser": lambda: faults.cut(visit.phone.host),
        "partitions": lambda: faults.partition(host, other),
        "spells of 5% loss": lambda: faults.lose_packets(rig.lan, percent=5),
    }
    kind = chance.choice([*lasting, "freezes", "kills", "kills", "renumberings", "renumberings"])
    if kind in lasting:
        with lasting[kind]():
            visit.send()
            time.sleep(seconds)
    elif kind == "freezes":
        group.process(host).freeze()
        time.sleep(seconds)
        group.process(host).thaw()
    elif kind == "kills":
        victim = chance.choice(hosts[SURVIVORS:])
        group.process(victim).kill()
        group.start(victim)
    else:
        host.interface.change_address()
    return kind


def check_for_leaks(name: str, samples: list[Usage], *, is_long: bool) -> None:
    quarter = max(1, len(samples) // 4)
    for field, unit in (("resident_bytes", MIB), ("descriptors", 1), ("threads", 1)):
        early, late = (
            statistics.median(getattr(sample, field) for sample in part)
            for part in (samples[: 2 * quarter][-quarter:], samples[-quarter:])
        )
        print(
            f"{name}, {field.replace('_bytes', ' MiB')}: {early / unit:.1f}, then {late / unit:.1f}"
        )
        if is_long and late > early + getattr(SLACK, field):
            raise RigError(f"{name} leaks: see the line above.")


def soak(program: Path, seconds: float, seed: int) -> None:
    chance, counts = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory(prefix="earshot-soak-") as folder, Rig() as rig:
        hosts = rig.hosts(NODES)
        group = Group(hosts, program, Path(folder))
        group.wait_until_whole()
        visit = Visit(rig.host("guest-host"), rig.host("phone"))
        watched = {host.name: group.process(host) for host in hosts[:SURVIVORS]}
        watched["the browser's host"] = visit.host.process
        samples: dict[str, list[Usage]] = {name: [] for name in watched}
        # These two have only relays, all along.
        faults.partition(hosts[0], hosts[1])
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            counts[disturb(rig, group, hosts, visit, chance)] += 1
            visit.send()
            visit.perhaps_reload(chance)
            time.sleep(chance.uniform(0.5, 4))
            group.check()
            for name, usages in samples.items():
                usages.append(watched[name].usage())
        group.wait_until_whole()
        counts.update(group.finish() + visit.finish())
    for what, count in sorted(counts.items()):
        print(f"{count:>9,} {what}")
    if missing := [what for what in EXPECTED if not counts[what]]:
        raise RigError(f"This run had no {' and no '.join(missing)}.")
    for name, usages in samples.items():
        check_for_leaks(name, usages, is_long=seconds >= SHORTEST_RUN_FOR_LEAKS)
    if seconds < SHORTEST_RUN_FOR_LEAKS:
        print("This run was too short to judge leaks.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=1, help="picks the faults (default: 1)")
    parser.add_argument("minutes", type=float, nargs="?", default=20, help="default: 20")
    arguments = parser.parse_args()
    try:
        soak(arguments.program, arguments.minutes * 60, arguments.seed)
    except (RigError, WaitError) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    print("Nothing arrived wrong, and every loss was reported.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
