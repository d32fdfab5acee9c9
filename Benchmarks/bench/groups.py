"""The rows for relays and for `EarshotGroups`."""

from collections.abc import Iterator
from dataclasses import replace

from rig import faults

from .links import BLOCK
from .model import THROUGHPUT, Bound, Contender, Goal, Metric, Row, Sample
from .programs import EARSHOT, result_of, serving
from .stage import Stage
from .text import amount

_RELAYED = Contender("Earshot, relayed", "three processes on the same cores")
_AGE = Metric("median age", "ms", 1e-3)
_FRAME_RATE = Metric("rate", "frames/s", more_is_better=True)
_USE = Metric("link used", "%", 0.01, more_is_better=True)
_ERROR = Metric("worst error", "ms", 1e-3)
_ERROR_BOUND = Metric("widest bound", "ms", 1e-3)
_FRAME_BITS = 100_000 * 8


def relayed_stream(stage: Stage) -> Row:
    size, relay = stage.sizes.stream_bytes, stage.rig.host("relay")

    def direct() -> Iterator[Sample]:
        # A look-up that began during the partition would fail this dial too.
        for host in (stage.alice, stage.bob):
            host.run("ip", "neighbour", "flush", "all")
        seconds = stage.exchange(EARSHOT, "stream", size // BLOCK)["seconds"]
        yield EARSHOT.contender, THROUGHPUT, size / seconds

    def relayed() -> Iterator[Sample]:
        arguments = ("relayed-stream", stage.new_address(on=relay), str(size // BLOCK))
        with (
            faults.partition(stage.alice, stage.bob),
            serving(relay, EARSHOT, *arguments, role="relay"),
            serving(stage.bob, EARSHOT, *arguments),
        ):
            result = result_of(stage.alice.start(*EARSHOT.command, "call", *arguments))
        yield _RELAYED, THROUGHPUT, size / result["seconds"]

    return Row(
        "Stream through a relay",
        f"{amount(size)} in writes of {amount(BLOCK)}",
        [relayed, direct],
        [Goal(THROUGHPUT, _RELAYED, [EARSHOT.contender], Bound.AT_LEAST, 0.4)],
    )


def frames(stage: Stage, *, is_rough: bool) -> Row:
    count = max(2, round(stage.sizes.limited_seconds * 100))
    faults.limit_rate(stage.bob, megabits_per_second=10)
    if is_rough:
        for host in (stage.alice, stage.bob):
            host.interfaces[0].send_single_segments()
        faults.delay(stage.alice, milliseconds=30)
        # The delay makes each packet cross two bridges.
        faults.lose_packets(stage.alice.interfaces[0].network, percent=0.5)

    def trial() -> Iterator[Sample]:
        result = stage.exchange(EARSHOT, "frames", count)
        yield EARSHOT.contender, _AGE, result["median"]
        yield EARSHOT.contender, _FRAME_RATE, result["rate"]
        yield EARSHOT.contender, _USE, result["rate"] * _FRAME_BITS / 10e6

    conditions = ", 30 ms each way and 1% loss" if is_rough else ""
    return Row(
        f"Newest frames at 10 Mbit/s{conditions}", f"{count} of 100 kB, 30 a second", [trial]
    )


def clock(stage: Stage) -> Row:
    count = stage.sizes.loaded_pings
    days = ("--boottime", "500000", "--monotonic", "500000")
    started_earlier = replace(EARSHOT, words=("unshare", "--time", *days, *EARSHOT.words))

    def trial() -> Iterator[Sample]:
        arguments = ("clock", stage.new_address(), str(count))
        with serving(stage.bob, started_earlier, *arguments):
            result = result_of(stage.alice.start(*EARSHOT.command, "call", *arguments))
        yield EARSHOT.contender, _ERROR, result["error"]
        yield EARSHOT.contender, _ERROR_BOUND, result["bound"]

    return Row("A group's clock, on hosts whose own are days apart", f"{count} readings", [trial])
