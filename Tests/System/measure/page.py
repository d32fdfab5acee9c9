"""The browser page: a large upload, and a long history."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from pages import OwnerPage
from rig import Rig, RigError
from steps import ready, start
from transfers import GIB, differences, make_file, receive
from web import Client

from .figure import Figure

RUNS = 5
MESSAGES = 100_000
_LONG_TIMEOUT = 600

# The time since the navigation began, at the frame after the text is in the document.
_TIME_WHEN_SHOWN = """
new MutationObserver((_, observer) => {
  if (!document.getElementById("entries")?.textContent.includes("%s")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (document.body.dataset.shown = performance.now())));
}).observe(document, {subtree: true, childList: true});
"""


def page() -> Iterator[Figure]:
    yield from _large_upload()
    yield from _long_history()


def _large_upload() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="earshot-measure-") as name, Rig() as rig:
        folder = Path(name)
        alice, bob = rig.host("alice"), rig.host("bob")
        # The upload waits in the cache, and a host's own is in memory.
        alice.environment["XDG_CACHE_HOME"] = str(folder / "cache")
        source = make_file(folder / "source", 2 * GIB)
        receiver = receive(bob, folder / "inbox")
        sender = OwnerPage(alice)
        sender.choose("bob")
        began = time.monotonic()
        sender.pick(source)
        received = receiver.wait_for_event("received", timeout=_LONG_TIMEOUT)
        sender.wait_for_mark("source", "Delivered")
        peak = sender.process.usage().peak_resident_bytes
        if found := differences(source, folder / "inbox/source"):
            raise RigError(f"The copy differs: {found}")
    yield Figure.of_bytes("2 GiB through the page: peak memory of earshot ui", [peak])
    yield Figure.of_seconds("2 GiB through the page: until it is received", [received.time - began])


def _long_history() -> Iterator[Figure]:
    last = f"Message {MESSAGES}."
    starts, openings, searches = [], [], []
    with Rig() as rig:
        alice, bob = rig.host("alice"), rig.host("bob")
        reader = OwnerPage(alice, "--accept", "all")
        reader.open("about:blank")
        writer = start(bob, "chat", "alice")
        writer.wait_for_event("joined")
        lines = "".join(f"Message {number + 1}.\n" for number in range(MESSAGES))
        writer.write(lines, timeout=_LONG_TIMEOUT)
        writer.close_input()
        writer.wait_for_exit(0, timeout=_LONG_TIMEOUT)
        reader.open(reader.url)
        reader.choose("bob")
        reader.entry(last)
        conversation = reader.evaluate("location.hash")

        reader.devtools("Page.addScriptToEvaluateOnNewDocument", source=_TIME_WHEN_SHOWN % last)
        process = reader.process
        for _ in range(RUNS):
            reader.open("about:blank")
            process.kill()
            process = start(alice, "ui")
            starts.append(ready(process).time - process.start_time)
            reader.open(ready(process)["url"] + conversation)
            openings.append(float(reader.wait_for("document.body.dataset.shown")))
        client = Client(alice, ready(process)["url"])
        # The worst case reads every message: it is the one that finds nothing.
        for words, count in [("message+1.+1", 100), ("e+17.+absent", 0), ("%C3%BCber", 0)] * RUNS:
            began = time.monotonic()
            found = client.get(f"api/search?words={words}").json["entries"]
            searches.append(time.monotonic() - began)
            if len(found) != count:
                raise RigError(f"The search for {words} found {len(found)}.")
    yield Figure.of_seconds(f"{MESSAGES:,} messages: a search", searches)
    yield Figure.of_seconds(f"{MESSAGES:,} messages: earshot ui is ready", starts)
    yield Figure(f"{MESSAGES:,} messages: the page shows the latest", "ms", openings)
