"""LocalSend's protocol between two of each implementation. Each time is that of a whole command."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from localsend.published import Daemon, cli_receive, cli_send
from rig import Process, RigError
from rig.meters import PeakMemory
from steps import wait_until
from transfers import KIB, MIB, differences, make_file, receive

from .model import TIME, Bound, Contender, Goal, Metric, Row, Sample
from .stage import Stage, seconds_until_done
from .text import amount

EARSHOT = Contender("Earshot")
DAEMON = Contender("localsendd", "no sync")
CLI = Contender("localsend-cli", "no sync; the receiver checks no checksum")
_SENDER_PEAK = Metric("sender's peak", "MiB", MIB)
_RECEIVER_PEAK = Metric("receiver's peak", "MiB", MIB)


def large_file(stage: Stage) -> Row:
    size = stage.sizes.file_bytes
    make_file(stage.folder / "source/file", size)
    return _row(stage, f"LocalSend: a file of {amount(size)}")


def small_files(stage: Stage) -> Row:
    count = max(2, stage.sizes.small_files // 10)
    for number in range(count):
        make_file(stage.folder / f"source/file{number}", 4 * KIB)
    return _row(stage, f"LocalSend: {count:,} files of 4 KiB")


def _row(stage: Stage, title: str) -> Row:
    source = stage.folder / "source"
    paths = sorted(source.iterdir())
    carol, dave, erin = (stage.rig.host(name) for name in ("carol", "dave", "erin"))
    receiver = receive(stage.bob, stage.inbox, "--localsend")
    cli_receive(carol, stage.inbox)
    Daemon(dave, inbox=stage.inbox)
    daemon = Daemon(erin)
    wait_until(lambda: any(each["alias"] == "dave" for each in daemon.devices()), "dave is seen")

    def trial(contender: Contender, send: Callable[[], Process]) -> Iterator[Sample]:
        os.sync()  # Or one command would pay for what the last one left unwritten.
        began = time.monotonic()
        sender = send()
        peak = PeakMemory(sender)
        yield contender, TIME, seconds_until_done(sender, began)
        if (sender_peak := peak.stop()) and contender.is_ours:
            yield contender, _SENDER_PEAK, sender_peak
            yield contender, _RECEIVER_PEAK, receiver.usage().peak_resident_bytes
        if found := differences(source, stage.inbox):
            raise RigError(f"The copy differs: {found[:5]}")
        _empty(stage.inbox)

    # With another service type, the two do not meet by Earshot's own protocol.
    options = ("--localsend", "--service", "other")
    senders: dict[Contender, Callable[[], Process]] = {
        EARSHOT: lambda: stage.alice.earshot("send", stage.bob.ipv4, *paths, *options),
        DAEMON: lambda: daemon.send("dave", *paths),
        CLI: lambda: cli_send(stage.alice, carol, *paths),
    }
    return Row(
        title,
        "whole command",
        [partial(trial, *each) for each in senders.items()],
        [Goal(TIME, EARSHOT, [DAEMON, CLI], Bound.AT_MOST, 1)],
    )


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()
