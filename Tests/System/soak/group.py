"""The nodes of a soak, and the checks on what they report."""

import itertools
import shutil
from collections import Counter
from pathlib import Path

from rig import Host, Process, RigError
from steps import wait_until
from transfers import differences

# Left to itself, glibc raises this threshold, and then each thread's arena keeps the room of the
# largest messages that it has held. That looks like a leak for minutes, and would hide a real one.
_RETURN_FREED_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": str(128 << 10)}


class Group:
    """One process on each host. Each run of a process has a name of its own."""

    def __init__(self, hosts: list[Host], program: Path, folder: Path) -> None:
        self._program, self._folder = program, folder
        self._serials = itertools.count()
        self._checked_transfers: set[str] = set()
        self.running: dict[Host, tuple[str, Process]] = {}
        for host in hosts:
            self.start(host)

    def start(self, host: Host) -> None:
        name = f"{host.name}-{next(self._serials)}"
        process = host.start(self._program, name, self._folder, environment=_RETURN_FREED_BLOCKS)
        process.wait_for_event("ready")
        self.running[host] = (name, process)

    def process(self, host: Host) -> Process:
        return self.running[host][1]

    def check(self) -> None:
        """A node ends itself when anything arrives wrong. Files are compared here."""
        for _, process in self.running.values():
            if not process.is_running:
                raise RigError(f"A node has ended.\n{process.transcript()[-4000:]}")
            names = {event["name"] for event in process.events("transferred")}
            for name in names - self._checked_transfers:
                copies = [self._folder / side / name for side in ("sent", "received")]
                if found := differences(copies[0], copies[1]):
                    raise RigError(f"A transfer was reported, and its copy differs: {found}")
                for copy in copies:
                    shutil.rmtree(copy)
                self._checked_transfers.add(name)

    def wait_until_whole(self) -> None:
        """Each has all the others as members, and none that is gone."""
        names = {name for name, _ in self.running.values()}
        wait_until(
            lambda: all(_members(each) == names - {name} for name, each in self.running.values()),
            "the mesh is whole",
        )

    def finish(self) -> Counter[str]:
        """Checks that each message which did not arrive was reported, and gives the counts."""
        for _, process in self.running.values():
            process.write_line("")
        for _, process in self.running.values():
            process.wait_for_event("quiet")
        self.check()
        totals = {}
        for name, process in self.running.values():
            process.close_input()
            process.wait_for_exit(0)
            totals[name] = process.wait_for_event("totals")
        counts: Counter[str] = Counter()
        for sender, receiver in itertools.permutations(totals, 2):
            ours, theirs = totals[sender]["peers"][receiver], totals[receiver]["peers"][sender]
            missing = ours["sent"] - theirs["received"]
            if not 0 <= missing <= ours["unconfirmed"]:
                raise RigError(f"From {sender} to {receiver}: {ours}, but there {theirs}.")
            counts["messages lost, and reported so"] += missing
        for each in totals.values():
            counts.update(each["counts"])
        counts["transfers compared, of killed nodes too"] = len(self._checked_transfers)
        return counts


def _members(process: Process) -> set[str]:
    joined, left = (Counter(e["peer"] for e in process.events(kind)) for kind in ("joined", "left"))
    return set(joined - left)
