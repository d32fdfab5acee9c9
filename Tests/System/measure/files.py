"""Transfers, against scp and rsync. The files lie in the temporary folder, which TMPDIR names."""

import contextlib
import os
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rig import Host, Process, Rig, RigError, faults
from rig.meters import PeakMemory
from rig.ssh import Ssh
from steps import finish, pair, start
from transfers import GIB, KIB, MIB, differences, make_file, make_folder, send, wait_for_progress

from .figure import Figure
from .pairs import SETTLING_SECONDS

RUNS = 5
PINGS = 100
_COPY_TIMEOUT = 600

# Takes ssh's options, the source and the destination, and gives a command.
_Rival = Callable[[list[str], str, str], list[str]]


def large_file() -> Iterator[Figure]:
    def scp(options: list[str], source: str, destination: str) -> list[str]:
        return ["scp", *options, source, destination]

    yield from _compare("1 GiB", lambda path: make_file(path, GIB), "scp", scp)


def small_files() -> Iterator[Figure]:
    def make(path: Path) -> Path:
        return make_folder(path, files=10_000, size=4 * KIB)

    def rsync(options: list[str], source: str, destination: str) -> list[str]:
        return ["rsync", "--archive", "--rsh", shlex.join(["ssh", *options]), source, destination]

    yield from _compare("10,000 files of 4 KiB", make, "rsync", rsync)


def ping_under_load() -> Iterator[Figure]:
    def round_trips(host: Host, target: Host) -> list[float]:
        ping = finish(host, "ping", target.name, "--count", str(PINGS), "--interval", "0.05")
        return [event["milliseconds"] for event in ping.events("pong")]

    with _paired_hosts() as (alice, bob, folder):
        source = make_file(folder / "source", 512 * MIB)
        receiver = start(bob, "receive", "--to", folder / "inbox")
        faults.limit_rate(alice, megabits_per_second=100)
        idle = round_trips(alice, bob)
        send(alice, bob, source)
        wait_for_progress(receiver, 8 * MIB)
        loaded = round_trips(alice, bob)
        if receiver.events("received") or receiver.events("error"):
            raise RigError(f"The transfer ended before the pings.\n{receiver.transcript()}")
    first, *_, last = receiver.events("progress")
    megabits = (last["bytes"] - first["bytes"]) * 8 / 1e6 / (last.time - first.time)
    yield Figure("Ping at 100 Mbit/s, idle", "ms", idle, decimals=1)
    yield Figure("Ping at 100 Mbit/s, during a transfer", "ms", loaded, decimals=1)
    yield Figure("That transfer's rate", "Mbit/s", [megabits])


def _compare(
    label: str, make: Callable[[Path], Path], rival_name: str, rival: _Rival
) -> Iterator[Figure]:
    """Whole commands, in turns. Only earshot waits until the copy is on the disk."""
    ours, theirs, sender_peaks, receiver_peaks = [], [], [], []
    with _paired_hosts() as (alice, bob, folder):
        source, inbox = make(folder / "source"), folder / "inbox"
        command = rival(Ssh(client=alice, server=bob).options, str(source), f"{bob.name}:{inbox}/")
        receiver = start(bob, "receive", "--to", inbox)
        time.sleep(SETTLING_SECONDS)
        for run in range(RUNS):
            os.sync()  # Or one command would pay for what the last one left unwritten.
            began = time.monotonic()
            sender = alice.earshot("send", bob.name, source)
            peak = PeakMemory(sender)
            ours.append(_seconds_until_done(sender, began))
            sender_peaks.append(peak.stop())
            receiver_peaks.append(receiver.usage().peak_resident_bytes)
            _check_and_clear(source, inbox, folder / f"ours{run}")

            os.sync()
            began = time.monotonic()
            theirs.append(_seconds_until_done(alice.start(*command), began))
            _check_and_clear(source, inbox, folder / f"theirs{run}")
    yield Figure.of_seconds(f"{label}: earshot send", ours)
    yield Figure.of_seconds(f"{label}: {rival_name}, with AES-GCM", theirs)
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    yield Figure(f"{label}: earshot's time over {rival_name}'s", "", ratios, decimals=2)
    yield Figure.of_bytes(f"{label}: sender's peak memory", sender_peaks)
    yield Figure.of_bytes(f"{label}: receiver's peak memory", receiver_peaks)


def _seconds_until_done(process: Process, began: float) -> float:
    process.wait_for_exit(0, timeout=_COPY_TIMEOUT)
    return time.monotonic() - began


def _check_and_clear(source: Path, inbox: Path, aside: Path) -> None:
    copy = inbox / source.name
    if found := differences(source, copy):
        raise RigError(f"The copy differs: {found[:5]}")
    if copy.is_dir():
        # Not deleted, since ext4 is slow to make files where many have just been removed.
        copy.rename(aside)
    else:
        copy.unlink()


@contextlib.contextmanager
def _paired_hosts() -> Iterator[tuple[Host, Host, Path]]:
    with tempfile.TemporaryDirectory(prefix="earshot-measure-") as folder, Rig() as rig:
        alice, bob = rig.host("alice"), rig.host("bob")
        pair(bob, alice)
        yield alice, bob, Path(folder)
