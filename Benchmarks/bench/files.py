"""The rows for `earshot send` between paired devices. Each time is that of a whole command."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rig import faults
from transfers import KIB, MIB, make_file, make_folder

from .links import IPERF3
from .model import THROUGHPUT, TIME, Bound, Contender, Goal, Metric, Row, Sample, Trial
from .programs import OPENSSL
from .stage import Stage
from .text import amount

EARSHOT = Contender("Earshot")
SCP = Contender("scp, AES-GCM", "no checksum or sync")
CROC = Contender("croc", "with its receiver's start; no sync")
RSYNC = Contender("rsync over ssh", "no sync")
GROWTH_LIMIT = 1.3

_SENDER_PEAK = Metric("sender's peak", "MiB", MIB)
_RECEIVER_PEAK = Metric("receiver's peak", "MiB", MIB)
# "Does not grow", with room for the allocator's moods.
_MEMORY_GROWTH_LIMIT = 1.1

_Copy = Callable[[Path], float]


def large_file(stage: Stage) -> Row:
    goals = [
        Goal(THROUGHPUT, EARSHOT, [SCP, CROC], Bound.AT_LEAST, 1),
        Goal(THROUGHPUT, EARSHOT, [OPENSSL.contender], Bound.AT_LEAST, 1),
    ]
    return _large_file(stage, "to disk", goals)


def large_file_in_memory(stage: Stage) -> Row:
    stage.keep_files_in_memory()
    goal = Goal(THROUGHPUT, EARSHOT, [SCP], Bound.AT_LEAST, 2)
    return _large_file(stage, "memory to memory", [goal])


def _large_file(stage: Stage, where: str, goals: list[Goal]) -> Row:
    size = stage.sizes.file_bytes
    source = make_file(stage.folder / "source", size)
    stage.start_receiver()
    copies = {
        EARSHOT: stage.earshot_send,
        SCP: stage.scp,
        CROC: stage.croc,
        OPENSSL.contender: stage.openssl_send,
    }
    return Row(
        f"A file of {amount(size)}, {where}",
        "whole command",
        [partial(_rate, *each, source) for each in copies.items()],
        goals,
        charted=THROUGHPUT,
    )


def limited(megabits: int, loss: int, stage: Stage) -> Row:
    size = round(megabits * 1e6 / 8 * stage.sizes.limited_seconds)
    source = make_file(stage.folder / "source", size)
    stage.start_receiver()
    faults.limit_rate(stage.alice, megabits_per_second=megabits)
    if loss:
        stage.alice.interface.send_single_segments()
        faults.lose_packets(stage.rig.lan, percent=loss)

    def limit() -> Iterator[Sample]:
        yield IPERF3, THROUGHPUT, stage.iperf3_rate(size)

    return Row(
        f"A file at {megabits:,} Mbit/s" + (f" with {loss}% loss" if loss else ""),
        f"{amount(size)}, whole command",
        [partial(_rate, EARSHOT, stage.earshot_send, source), limit],
        [Goal(THROUGHPUT, EARSHOT, [IPERF3], Bound.AT_LEAST, 0.95)],
        charted=THROUGHPUT if megabits == 100 and loss else None,
    )


def small_files(stage: Stage) -> Row:
    count = stage.sizes.small_files
    source = make_folder(stage.folder / "source", files=count, size=4 * KIB)
    return _faster_than(stage, f"{count:,} files of 4 KiB", source, RSYNC, stage.rsync, 0.33)


def tiny_file(stage: Stage) -> Row:
    source = make_file(stage.folder / "source", 3)
    scp = Contender(SCP.name, "given the address; no sync")
    return _faster_than(stage, "Find a device and send 3 bytes", source, scp, stage.scp, 0.25)


def more_files(stage: Stage) -> Row:
    cost = Metric("for each file", "µs", 1e-6)

    def case(count: int) -> tuple[Contender, Trial]:
        contender = Contender(f"Earshot, {count:,} files")
        source = make_folder(stage.folder / f"source{count}", files=count, size=4 * KIB)
        return contender, partial(_cost, stage, contender, source, cost, count)

    (few, first), (many, second) = case(stage.sizes.base_files), case(10 * stage.sizes.base_files)
    return Row(
        "Ten times the files",
        "4 KiB each, less the time for 3 bytes",
        [first, second],
        [Goal(cost, many, [few], Bound.AT_MOST, GROWTH_LIMIT)],
    )


def more_bytes(stage: Stage) -> Row:
    cost = Metric("for each byte", "ns", 1e-9)

    def case(size: int) -> tuple[Contender, Trial]:
        contender = Contender(f"Earshot, {amount(size)}")
        source = make_file(stage.folder / f"source{size}", size)
        return contender, partial(_cost, stage, contender, source, cost, size)

    (few, first), (many, second) = case(stage.sizes.base_bytes), case(10 * stage.sizes.base_bytes)
    return Row(
        "Ten times the bytes",
        "one file, less the time for 3 bytes",
        [first, second],
        [
            Goal(cost, many, [few], Bound.AT_MOST, GROWTH_LIMIT),
            Goal(_SENDER_PEAK, many, [few], Bound.AT_MOST, _MEMORY_GROWTH_LIMIT),
            Goal(_RECEIVER_PEAK, many, [few], Bound.AT_MOST, _MEMORY_GROWTH_LIMIT),
        ],
    )


def _faster_than(
    stage: Stage, title: str, source: Path, rival: Contender, copy: _Copy, limit: float
) -> Row:
    def trial(contender: Contender, copy: _Copy) -> Iterator[Sample]:
        yield contender, TIME, copy(source)

    stage.start_receiver()
    return Row(
        title,
        "whole command",
        [partial(trial, EARSHOT, stage.earshot_send), partial(trial, rival, copy)],
        [Goal(TIME, EARSHOT, [rival], Bound.AT_MOST, limit)],
        charted=TIME,
    )


def _rate(contender: Contender, copy: _Copy, source: Path) -> Iterator[Sample]:
    yield contender, THROUGHPUT, source.stat().st_size / copy(source)


def _cost(
    stage: Stage, contender: Contender, source: Path, metric: Metric, count: int
) -> Iterator[Sample]:
    # A receiver of its own, since a process's peak never goes down.
    receiver = stage.start_receiver()
    # What any command costs would weigh on the smaller side, and so hide growth.
    fixed = stage.earshot_send(make_file(stage.folder / "tiny", 3))
    seconds, sender_peak = stage.earshot_send_with_memory(source)
    yield contender, metric, max(seconds - fixed, 1e-6) / count
    yield contender, _SENDER_PEAK, sender_peak
    yield contender, _RECEIVER_PEAK, receiver.usage().peak_resident_bytes
    receiver.kill()
