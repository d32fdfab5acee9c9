"""The rows for messages and streams."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rig import RigError, faults
from rig.meters import wire_bytes
from transfers import GIB, KIB

from .model import (
    MESSAGE_RATE,
    PING,
    PING_P99,
    ROUND_TRIP,
    ROUND_TRIP_P99,
    THROUGHPUT,
    Bound,
    Contender,
    Goal,
    Metric,
    Row,
    Sample,
)
from .programs import (
    BINARY,
    EARSHOT,
    EXECUTOR,
    MULTIPEER,
    OPENSSL,
    TCP,
    TIMEOUT,
    TYPED,
    ZENOH,
    ZEROMQ,
    Program,
    result_of,
    serving,
)
from .stage import Stage
from .text import amount

IPERF3 = Contender("iperf3", "not encrypted or checked")
BLOCK = 256 * KIB
_LOAD = Metric("load", "Mbit/s", 1e6 / 8, more_is_better=True)


def round_trip(stage: Stage) -> Row:
    executor, openssl, tcp = map(_kept_apart, (EXECUTOR, OPENSSL, TCP))
    programs = (executor, EARSHOT, ZEROMQ, ZENOH, openssl, tcp)
    return Row(
        "64-byte round trip",
        f"{stage.sizes.round_trips:,} round trips",
        [partial(_round_trips, stage, program) for program in programs],
        [
            _goal(ROUND_TRIP, executor, [openssl], Bound.AT_MOST, 1.5),
            _goal(ROUND_TRIP, EARSHOT, [ZEROMQ, ZENOH], Bound.BELOW, 1),
        ],
        charted=ROUND_TRIP,
    )


def messages(stage: Stage) -> Row:
    count = stage.sizes.messages
    ours = [partial(_messages, stage, program, count) for program in (EARSHOT, EXECUTOR)]
    theirs = [partial(_messages, stage, program, count) for program in (ZEROMQ, ZENOH)]
    return Row(
        "64-byte messages, one way",
        f"{count:,} raw, {count // 10:,} typed",
        [*ours, partial(_messages, stage, TYPED, count // 10, work="typed"), *theirs],
        [
            _goal(MESSAGE_RATE, EARSHOT, [ZENOH], Bound.AT_LEAST, 2),
            _goal(MESSAGE_RATE, TYPED, [EARSHOT], Bound.AT_LEAST, 1 / 8),
        ],
        charted=MESSAGE_RATE,
    )


def binary_messages(stage: Stage) -> Row:
    count = stage.sizes.messages
    return Row(
        "64-byte typed messages with an encoding of their own",
        f"{count:,} messages",
        [
            partial(_messages, stage, BINARY, count, "binary"),
            partial(_messages, stage, EARSHOT, count),
        ],
        [_goal(MESSAGE_RATE, BINARY, [EARSHOT], Bound.AT_LEAST, 1 / 1.3)],
    )


def stream(stage: Stage) -> Row:
    size = stage.sizes.stream_bytes

    def trial(program: Program) -> Iterator[Sample]:
        seconds = stage.exchange(program, "stream", size // BLOCK)["seconds"]
        yield program.contender, THROUGHPUT, size / seconds

    def limit() -> Iterator[Sample]:
        yield IPERF3, THROUGHPUT, stage.iperf3_rate(size)

    return Row(
        "Stream",
        f"{amount(size)} in writes of {amount(BLOCK)}",
        [*(partial(trial, program) for program in (EARSHOT, EXECUTOR, OPENSSL)), limit],
        [_goal(THROUGHPUT, EARSHOT, [OPENSSL], Bound.AT_LEAST, 0.9)],
        charted=THROUGHPUT,
    )


def multipeer_round_trip(stage: Stage) -> Row:
    return Row(
        "64-byte round trip through MultipeerConnectivity",
        f"{stage.sizes.round_trips:,} round trips",
        [partial(_round_trips, stage, program) for program in (MULTIPEER, EARSHOT)],
        [_goal(ROUND_TRIP, MULTIPEER, [EARSHOT], Bound.AT_MOST, 2.5)],
    )


def multipeer_messages(stage: Stage) -> Row:
    count = stage.sizes.messages // 4
    return Row(
        "64-byte messages through MultipeerConnectivity",
        f"{count:,} messages",
        [partial(_messages, stage, program, count) for program in (MULTIPEER, EARSHOT)],
        [_goal(MESSAGE_RATE, MULTIPEER, [EARSHOT], Bound.AT_LEAST, 1 / 2.5)],
    )


def loaded_ping(stage: Stage) -> Row:
    """Earshot's pings and the plain ones cross during the same transfer, so they meet one queue."""
    count = str(stage.sizes.loaded_pings)
    beside = Contender("TCP, beside that transfer", TCP.contender.caveat)
    source = stage.folder / "source"
    with source.open("wb") as file:
        file.truncate(GIB)  # Far more than can cross meanwhile, and it takes no room.
    faults.limit_rate(stage.alice, megabits_per_second=100)

    def ping_plainly(contender: Contender) -> list[Sample]:
        arguments = ("loaded-ping", stage.new_address(), count)
        with serving(stage.bob, TCP, *arguments):
            began, before = time.monotonic(), wire_bytes(stage.alice)
            result = result_of(stage.alice.start(*TCP.command, "call", *arguments))
            load = (wire_bytes(stage.alice) - before) / (time.monotonic() - began)
        return [*_pings(contender, result), (contender, _LOAD, load)]

    def during_earshot() -> list[Sample]:
        arguments = ("loaded-ping", stage.new_address(), count)
        with serving(stage.bob, EARSHOT, *arguments, stage.inbox):
            caller = stage.alice.start(*EARSHOT.command, "call", *arguments, source)
            caller.wait_for_event("loaded")
            plain = ping_plainly(beside)
            result = dict(caller.wait_for_event("result", timeout=TIMEOUT).fields)
            if caller.events("unloaded") or not caller.is_running:
                raise RigError(f"The transfer ended before the pings.\n{caller.transcript()}")
            caller.kill()
        return _pings(EARSHOT.contender, result) + plain

    def during_iperf3() -> list[Sample]:
        with stage.iperf3("--time", str(TIMEOUT)):
            time.sleep(0.5)  # As long as earshot-bench waits.
            return ping_plainly(Contender("TCP, beside iperf3", TCP.contender.caveat))

    return Row(
        "Ping during a transfer at 100 Mbit/s",
        f"{count} pings",
        [during_earshot, during_iperf3],
        [Goal(PING, EARSHOT.contender, [beside], Bound.AT_MOST, 1.5)],
        charted=PING,
    )


def _kept_apart(program: Program) -> Program:
    """Ends of one thread each can take half the time if they happen to share a core, since neither
    waits for one to wake. The others need their cores, and are compared only with each other."""
    caveat = ", ".join(filter(None, (program.contender.caveat, "a core for each end")))
    return replace(program, contender=replace(program.contender, caveat=caveat), is_kept_apart=True)


def _round_trips(stage: Stage, program: Program) -> Iterator[Sample]:
    result = stage.exchange(program, "round-trip", stage.sizes.round_trips)
    yield program.contender, ROUND_TRIP, result["median"]
    yield program.contender, ROUND_TRIP_P99, result["p99"]


def _messages(
    stage: Stage, program: Program, count: int, work: str = "messages"
) -> Iterator[Sample]:
    yield program.contender, MESSAGE_RATE, count / stage.exchange(program, work, count)["seconds"]


def _pings(contender: Contender, result: dict[str, float]) -> list[Sample]:
    return [(contender, PING, result["median"]), (contender, PING_P99, result["p99"])]


def _goal(metric: Metric, ours: Program, others: list[Program], bound: Bound, limit: float) -> Goal:
    return Goal(metric, ours.contender, [other.contender for other in others], bound, limit)
