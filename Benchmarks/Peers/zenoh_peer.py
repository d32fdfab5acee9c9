"""Zenoh over mutual TLS. Usage: KEYS serve|call round-trip|messages HOST:PORT COUNT

It does the same work as earshot-bench, with the same reports. A server runs until it is stopped.
"""

import json
import signal
import sys
import time
from typing import Any

import zenoh

MESSAGE_SIZE = 64
RECEIPT = b"\x01"
_PATTERN = bytes(range(8, MESSAGE_SIZE))


def payload(number: int) -> bytes:
    return number.to_bytes(8, "little") + _PATTERN


def report(event: str, **figures: float) -> None:
    print(json.dumps({"event": event, **figures}), flush=True)


def verify(is_right: bool) -> None:
    if not is_right:
        sys.exit("What arrived is not what was sent.")


def configuration(keys: str, address: str, *, serves: bool, for_latency: bool) -> Any:
    certificate, key = f"{keys}/certificate.pem", f"{keys}/key.pem"
    tls = {
        "root_ca_certificate": certificate,
        "listen_certificate": certificate,
        "listen_private_key": key,
        "connect_certificate": certificate,
        "connect_private_key": key,
        "enable_mtls": True,
        "verify_name_on_connect": False,
    }
    endpoints = [f"tls/{address}"]
    settings = {
        "mode": "peer",
        "listen": {"endpoints": endpoints if serves else []},
        "connect": {"endpoints": [] if serves else endpoints},
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "transport": {
            # The low-latency transport writes from the caller's thread, and so cannot batch.
            "unicast": {"lowlatency": for_latency, "qos": {"enabled": not for_latency}},
            "link": {"tls": tls},
            # The hosts share a kernel, which real ones do not.
            "shared_memory": {"enabled": False},
        },
    }
    return zenoh.Config.from_json5(json.dumps(settings))


def ping(publisher: Any, subscriber: Any, count: int, is_timed: bool) -> None:
    times = []
    for number in range(count):
        message = payload(number)
        start = time.perf_counter()
        publisher.put(message)
        echo = subscriber.recv()
        times.append(time.perf_counter() - start)
        verify(echo.payload.to_bytes() == message)
    times.sort()
    if is_timed:
        report("result", median=times[count // 2], p99=times[(count - 1) * 99 // 100])


def pour(publisher: Any, subscriber: Any, count: int, is_timed: bool) -> None:
    put, first = publisher.put, payload(0)
    start = time.perf_counter()
    for number in range(count):
        put(first if is_timed else payload(number))
    verify(subscriber.recv().payload.to_bytes() == RECEIPT)
    if is_timed:
        report("result", seconds=time.perf_counter() - start)


def take(publisher: Any, subscriber: Any, count: int, is_timed: bool) -> None:
    receive = subscriber.recv
    for number in range(count):
        sample = receive()
        if not is_timed:
            verify(sample.payload.to_bytes() == payload(number))
    publisher.put(RECEIPT)


def main(keys: str, role: str, work: str, address: str, count: str) -> None:
    serves, for_latency = role == "serve", work == "round-trip"
    passes = [(int(count) // 10 + 1, False), (int(count), True)]
    settings = configuration(keys, address, serves=serves, for_latency=for_latency)
    with zenoh.open(settings) as session:
        outward, inward = ("back", "there") if serves else ("there", "back")
        publisher = session.declare_publisher(
            outward, congestion_control=zenoh.CongestionControl.BLOCK, express=for_latency or serves
        )
        if serves and for_latency:
            # A direct callback answers on Zenoh's own thread.
            echo = zenoh.handlers.Callback(lambda ping: publisher.put(ping.payload), indirect=False)
            subscriber = session.declare_subscriber(inward, echo)
            passes = []
        else:
            subscriber = session.declare_subscriber(inward, zenoh.handlers.FifoChannel(1 << 16))
        if serves:
            report("ready")
        while not serves and not publisher.matching_status.matching:
            time.sleep(0.01)
        for each in passes:
            (take if serves else ping if for_latency else pour)(publisher, subscriber, *each)
        if serves:
            signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
