"""The earshot command against a second implementation, written from docs/protocol.md."""

import re
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from python_peer.frames import MAX_BODY_SIZE, Reason
from python_peer.identity import Identity
from python_peer.link import OVERHEAD, WINDOW
from rig import Host, Process, faults, python_zeroconf
from steps import SERVICE_TYPE, failure, listen, ready, start, texts

either_chooses = pytest.mark.parametrize("chooser", ["earshot", "python"])


@dataclass
class Pair:
    """Alice runs earshot, and Bob the Python peer."""

    alice: Host
    bob: Host
    identity: Identity

    def python(self, *options: str) -> Process:
        process = self.bob.start(
            *(sys.executable, "-B", "-m", "python_peer"),
            *("bob", self.bob.ipv4, self.identity.folder, *options),
            environment={"PYTHONPATH": str(Path(__file__).parent)},
        )
        process.wait_for_event("ready")
        return process

    def joined(self, *options: str) -> tuple[Process, Process]:
        earshot, python = listen(self.alice), self.python(*options)
        python.write_line("invite alice")
        self.wait_until_joined(earshot, python)
        return earshot, python

    def wait_until_joined(self, earshot: Process, python: Process) -> None:
        python.wait_for_event("joined", id=ready(earshot)["id"], name="alice")
        earshot.wait_for_event("joined", peer={"id": self.identity.peer_id.hex(), "name": "bob"})


@pytest.fixture
def chooser() -> str:
    return "earshot"


@pytest.fixture
def pair(alice: Host, bob: Host, chooser: str) -> Pair:
    """Deals out two keys so that the chooser has the lower peer ID."""
    identities = [Identity(bob.home / "one"), Identity(bob.home / "other")]
    identities.sort(key=lambda identity: identity.peer_id, reverse=chooser == "python")
    for_earshot, for_python = identities
    file = Path(alice.environment["XDG_DATA_HOME"], "earshot", "identity")
    file.parent.mkdir(mode=0o700, parents=True)
    file.touch(mode=0o600)
    file.write_text("Earshot identity, format 1\n" + for_earshot.key_file.read_text())
    return Pair(alice, bob, for_python)


def exchange(earshot: Process, python: Process, text: str) -> None:
    python.write_line(f"say {text}")
    assert earshot.wait_for_event("message")["text"] == text
    earshot.write_line(text)
    assert python.wait_for_event("message", format="text")["text"] == text


def test_each_finds_the_other(pair):
    earshot, python = listen(pair.alice), pair.python()
    found = python.wait_for_event("found", port=ready(earshot)["port"])
    assert found["txt"].items() >= {"es.v": "1", "es.id": ready(earshot)["id"]}.items()
    browser = pair.alice.earshot("peers", "--watch", "--json")
    browser.wait_for_event("found", peer={"id": pair.identity.peer_id.hex(), "name": "bob"})


@either_chooses
def test_python_invites_talks_and_leaves(pair):
    earshot, python = pair.joined()
    exchange(earshot, python, "grüß dich")
    python.wait_for_event("confirmed", count=1)
    python.write_line("leave")
    earshot.wait_for_event("left", reason="left", unconfirmed=0)
    python.wait_for_event("left", reason=Reason.OTHER)


@either_chooses
def test_earshot_invites_talks_and_leaves(pair):
    python = pair.python()
    earshot = start(pair.alice, "chat", "bob")
    pair.wait_until_joined(earshot, python)
    exchange(earshot, python, "hello")
    earshot.close_input()
    # Status 0 means that its line was confirmed.
    earshot.wait_for_exit(0)
    python.wait_for_event("left", reason=Reason.LEFT)


def test_python_declines(pair):
    pair.python("--declines")
    assert failure(pair.alice, "chat", "bob")["code"] == "declined"


def test_earshot_declines(pair):
    start(pair.alice, "chat")
    python = pair.python()
    python.write_line("invite alice")
    python.wait_for_event("failed", why=f"refused with reason {Reason.DECLINED:d}")


def test_python_listens_to_one_of_several_nodes_on_a_host(pair):
    python = pair.python()
    for _ in range(2):
        python.wait_for_event("found", port=ready(listen(pair.alice))["port"])
    earshot = start(pair.alice, "chat", "bob")
    pair.wait_until_joined(earshot, python)


def test_python_checks_the_key_against_the_advertised_id(pair):
    earshot, python = listen(pair.alice), pair.python()
    txt = {"es.v": "1", "es.id": "00" * 32, "es.in": "01" * 16, "es.n": "carol"}
    python_zeroconf.publish(pair.alice, "carol", SERVICE_TYPE, ready(earshot)["port"], txt)
    python.write_line("invite carol")
    python.wait_for_event("failed", why="the key is not that of the peer ID")


def test_large_messages_cross_in_pieces_and_with_reservations(pair):
    earshot, python = pair.joined()
    largest_charged = WINDOW - OVERHEAD
    # The largest in one frame, two that overfill the window, and the smallest with a reservation.
    sizes = [MAX_BODY_SIZE - 1, 200_000, largest_charged, largest_charged + 1]
    for size in sizes:
        exchange(earshot, python, secrets.token_urlsafe(size)[:size])
    python.wait_for_event("confirmed", count=len(sizes))
    assert len(python.events("reserved")) == 1
    earshot.close_input()
    earshot.wait_for_exit(0)


@either_chooses
def test_a_link_resumes_after_a_cut(pair):
    earshot, python = pair.joined()
    exchange(earshot, python, "before")
    with faults.cut(pair.bob):
        python.write_line("say during")
        earshot.write_line("during")
        python.wait_for_event("interrupted")
    python.wait_for_event("resumed")
    python.wait_for_event("message", text="during")
    earshot.wait_for_event("message", text="during")
    exchange(earshot, python, "after")
    assert texts(earshot) == texts(python) == ["before", "during", "after"]


@either_chooses
def test_optional_frames_and_trailing_fields_are_skipped(pair):
    earshot, python = pair.joined("--trailer", "from a later revision")
    # A sequenced optional frame, and `addresses` with a trailing field.
    python.write_line("frame FF 010203")
    python.write_line("frame 46 00 010203")
    exchange(earshot, python, "hello")
    # Nothing is left over only if earshot has counted the skipped frame in its position.
    python.wait_for_event("confirmed", count=1, unacknowledged=0)


def test_an_unknown_frame_that_is_not_optional_ends_the_link(pair):
    earshot, python = pair.joined()
    python.write_line("frame 7F")
    python.wait_for_event("left", reason=Reason.VIOLATION)
    earshot.wait_for_event("left", reason="protocolViolation")


@pytest.mark.parametrize("advertised", ["1", "2"])
def test_chat_tells_its_user_that_a_peer_speaks_only_a_later_version(pair, advertised):
    pair.python("--alpn", "earshot/2", "--version", advertised)
    error = failure(pair.alice, "chat", "bob")
    assert error["code"] == "incompatible"
    assert re.match(r"bob .* speaks no version of the protocol .* Update Earshot", error["message"])
    listen(pair.alice)  # The Python peer answers only hosts that advertise.
    doctor = pair.alice.earshot("doctor", "--json")
    assert doctor.wait_for_event("diagnosis")["cause"] == "incompatibleVersion"


def test_a_dialler_that_offers_only_a_later_version_gets_an_alert(pair):
    listen(pair.alice)
    python = pair.python("--alpn", "earshot/2", "--version", "2")
    python.write_line("invite alice")
    assert "no application protocol" in python.wait_for_event("failed")["why"]


def test_a_later_version_that_still_speaks_this_one_is_joined(pair):
    python = pair.python("--version", "2")
    pair.wait_until_joined(start(pair.alice, "chat", "bob"), python)
