"""Fifty pages on one host, with two more devices in the mesh."""

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from guests import WEB, Member
from rig import Rig
from rig.phones import Chromium

from .figure import Figure

GUESTS = 50
BROADCASTS = 30
ROUND_TRIPS = 200

_CONNECT = """
await until(() => window.earshot);
window.room = await earshot.connect({ name: args[0] });
window.arrivals = [];
room.on("message", () => arrivals.push(performance.timeOrigin + performance.now()));
"""

_FOLLOW = """
room.topic("note").subscribe(() => {});
await room.shared("notes").set(room.me.id, "here");
await room.presence("note").set({ text: "here" });
"""

# The two kinds take turns, so that both meet the same load. The bare POST does nothing on the host.
_ROUND_TRIPS = """
const { path, key } = JSON.parse(localStorage["earshot.1.pass"]);
const ways = [
  async () => (await fetch(`${path}api/here?key=${key}`, { method: "POST", body: "{}" })).json(),
  () => room.request("double", { number: 1 }),
];
const times = [[], []];
for (let turn = 0; turn < 2 * args[0]; turn++) {
  const way = Math.floor(turn / 10) % 2, start = performance.now();
  await ways[way]();
  times[way].push(performance.now() - start);
}
return times;
"""


def guests() -> Iterator[Figure]:
    program = Path(os.environ["EARSHOT_GUEST_HOST"])
    with Rig() as rig:
        host = Member(rig.host("host"), program, web=WEB, quiet=1)
        others = [Member(each, program, join=host.ready["link"], quiet=1) for each in rig.hosts(2)]
        phone = Chromium(rig.host("phones"))
        windows = [_open_guest(phone, host, number) for number in range(GUESTS)]

        def in_each(script: str) -> Iterator[Any]:
            for window in windows:
                phone.browser.driver.switch_to.window(window)
                yield phone.run(script, timeout=120)

        list(in_each(f"await until(() => room.members.length === {GUESTS + 2})"))
        # Each page follows a map, presence and a topic, as a game's would.
        list(in_each(_FOLLOW))
        list(in_each(f"await until(() => room.presence('note').values.size === {GUESTS})"))
        time.sleep(10)

        for label, sender in (("the host", host), ("another device", others[0])):
            starts = []
            for _ in range(BROADCASTS):
                starts.append(time.time() * 1000)
                sender.do("flood", number=1)
                time.sleep(0.45)
            arrivals = list(
                in_each(
                    f"return until(() => arrivals.length === {BROADCASTS} && arrivals.splice(0))"
                )
            )
            last = [max(times) - start for start, *times in zip(starts, *arrivals, strict=True)]
            yield Figure(f"{GUESTS} guests: from {label} to the last page", "ms", last)

        # All pages share this machine's clock, so their offsets from it should be equal.
        offsets = list(
            in_each("return room.clock.now() / 1e6 - performance.timeOrigin - performance.now()")
        )
        yield Figure(
            f"{GUESTS} guests: the furthest two clocks are apart by",
            "ms",
            [max(offsets) - min(offsets)],
            1,
        )

        bare, requests = phone.run(_ROUND_TRIPS, ROUND_TRIPS, timeout=300)
        yield Figure(f"{GUESTS} guests: a bare HTTPS POST", "ms", bare, 1)
        yield Figure(f"{GUESTS} guests: a request and its reply", "ms", requests, 1)
        ratio = statistics.median(requests) / statistics.median(bare)
        yield Figure(f"{GUESTS} guests: the second over the first", "times", [ratio], 2)
        peak = host.process.usage().peak_resident_bytes
        yield Figure.of_bytes(f"{GUESTS} guests: peak memory of the host", [peak])


def _open_guest(phone: Chromium, host: Member, number: int) -> str:
    """At an address of its own, a page has its own storage, connections and process."""
    machine, driver = host.host, phone.browser.driver
    address = f"{machine.ipv4.rpartition('.')[0]}.{100 + number}"
    machine.namespace.ip(f"address add {address}/32 dev {machine.interface.name}")
    driver.switch_to.new_window("window")
    phone.open(host.ready["url"].replace(machine.ipv4, address))
    phone.run(_CONNECT, f"guest {number}", timeout=120)
    return driver.current_window_handle
