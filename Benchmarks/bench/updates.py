"""The rows for sending only what the receiver lacks: `send --update`, and going on after a kill."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rig import Process, RigError, faults
from rig.meters import wire_bytes
from transfers import KIB, PARTIAL_PREFIX, differences, make_file, make_folder

from .files import EARSHOT
from .model import TIME, Bound, Contender, Goal, Metric, Row, Sample
from .programs import TIMEOUT
from .stage import Stage, seconds_until_done
from .text import amount

RSYNC = Contender("rsync -c over ssh", "no sync")

_ON_WIRE = Metric("on the wire", "% of the size", 0.01)
_FIRST_NEW = Metric("until new bytes are stored", "ms", 1e-3)


def changed_file(stage: Stage) -> Row:
    size = stage.sizes.file_bytes

    def change(path: Path) -> None:
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), os.urandom(3), size // 2)

    title = f"Three bytes overwritten in {amount(size)}"
    return _update(stage, title, partial(make_file, size=size), change, size)


def unchanged_files(stage: Stage) -> Row:
    count = 10 * stage.sizes.small_files
    make = partial(make_folder, files=count, size=4 * KIB)
    title = f"An update of {count:,} unchanged files of 4 KiB"
    return _update(stage, title, make, lambda _: None, count * 4 * KIB)


def resumed_file(stage: Stage) -> Row:
    size = 4 * stage.sizes.file_bytes
    source = make_file(stage.folder / "source", size)
    receiver = stage.start_receiver()

    def send() -> Process:
        return stage.alice.earshot("send", stage.bob.name, source, "--json")

    def trial() -> Iterator[Sample]:
        kept = _leave_partial(stage, send, receiver, source, size * 9 // 10)
        began = time.monotonic()
        sender = send()
        while (event := sender.wait_for_event("progress", timeout=TIMEOUT))["bytes"] <= kept:
            pass
        seconds = seconds_until_done(sender, began)
        _require_equal(source, stage.inbox / source.name)
        (stage.inbox / source.name).unlink()
        yield EARSHOT, _FIRST_NEW, event.time - began
        yield EARSHOT, TIME, seconds

    return Row(f"Going on from 90% of {amount(size)}", "whole command", [trial])


def _leave_partial(
    stage: Stage, send: Callable[[], Process], receiver: Process, source: Path, size: int
) -> int:
    """A real try names the partial folder. Its data is then brought to just this size."""
    with faults.limit_rate(stage.alice, megabits_per_second=2):
        sender = send()
        while sender.wait_for_event("progress", timeout=TIMEOUT)["bytes"] == 0:
            pass
        sender.kill()
    receiver.wait_for_event("error")
    (partial_file,) = stage.inbox.glob(f"{PARTIAL_PREFIX}*/1")
    shutil.copyfile(source, partial_file)
    os.truncate(partial_file, size)
    os.sync()
    return size


def _update(
    stage: Stage,
    title: str,
    make: Callable[[Path], Path],
    change: Callable[[Path], None],
    size: int,
) -> Row:
    """Each has a source and a copy of its own, since an update knows its copy by the content."""
    stage.start_receiver()
    ours, theirs = make(stage.folder / "ours"), make(stage.folder / "theirs")

    def trial(contender: Contender, source: Path, start: Callable[[], Process]) -> Iterator[Sample]:
        if not (stage.inbox / source.name).exists():
            start().wait_for_exit(0, timeout=TIMEOUT)
        change(source)
        os.sync()
        before, began = wire_bytes(stage.alice), time.monotonic()
        seconds = seconds_until_done(start(), began)
        _require_equal(source, stage.inbox / source.name)
        yield contender, TIME, seconds
        yield contender, _ON_WIRE, (wire_bytes(stage.alice) - before) / size

    earshot = partial(stage.alice.earshot, "send", stage.bob.name, ours, "--update")
    rsync = partial(stage.alice.start, *stage.rsync_command(theirs, "--checksum"))
    return Row(
        title,
        "whole command",
        [partial(trial, EARSHOT, ours, earshot), partial(trial, RSYNC, theirs, rsync)],
        [Goal(TIME, EARSHOT, [RSYNC], Bound.AT_MOST, 1)],
    )


def _require_equal(source: Path, copy: Path) -> None:
    if found := differences(source, copy):
        raise RigError(f"The copy differs: {found[:5]}")
