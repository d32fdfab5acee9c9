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

from .group import Group

NODES = 8
# These are never killed, so that a leak has the whole run to show.
SURVIVORS = 3
# A leak is judged between the second quarter of a run and the last, when caches are warm.
SHORTEST_RUN_FOR_LEAKS = 300
# Streams, bulk connections and the allocator's kept blocks come and go.
SLACK = Usage(
    resident_bytes=6 * MIB, peak_resident_bytes=0, descriptors=6, threads=3, context_switches=0
)


def disturb(rig: Rig, group: Group, hosts: list[Host], chance: random.Random) -> str:
    """One fault, to its end. The longer ones outlast the nodes' grace period."""
    host, other = chance.sample(hosts, 2)
    seconds = chance.choice([1, 3, 7, 7, 18])
    lasting: dict[str, Callable[[], faults.Fault]] = {
        "cuts": lambda: faults.cut(host),
        "pulled cables": lambda: faults.pull_cable(host),
        "partitions": lambda: faults.partition(host, other),
        "spells of 5% loss": lambda: faults.lose_packets(rig.lan, percent=5),
    }
    kind = chance.choice([*lasting, "freezes", "kills", "kills", "renumberings", "renumberings"])
    if kind in lasting:
        with lasting[kind]():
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
        samples: dict[Host, list[Usage]] = {host: [] for host in hosts[:SURVIVORS]}
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            counts[disturb(rig, group, hosts, chance)] += 1
            time.sleep(chance.uniform(0.5, 4))
            group.check()
            for host, usages in samples.items():
                usages.append(group.process(host).usage())
        group.wait_until_whole()
        counts.update(group.finish())
    for what, count in sorted(counts.items()):
        print(f"{count:>9,} {what}")
    for host, usages in samples.items():
        check_for_leaks(host.name, usages, is_long=seconds >= SHORTEST_RUN_FOR_LEAKS)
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
