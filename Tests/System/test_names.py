"""Which device a name means: the one that first answered to it."""

import json
import signal
import stat

import pytest

from steps import (
    copy_home,
    failure,
    finish,
    listen,
    open_dumb_chat,
    pair,
    peer,
    peer_id,
    ready,
    start,
    wait_until,
)
from transfers import make_file, receive


def ping(host, name, *arguments):
    """The ID of whoever answers."""
    (pong,) = finish(host, "ping", name, "--count", "1", *arguments).events("pong")
    return pong["peer"]["id"]


def stop(process):
    process.send_signal(signal.SIGTERM)
    process.wait_for_exit()


def pin_file(host):
    return host.home / ".local/share/earshot/names.json"


@pytest.fixture
def nas_id(rig, bob):
    """Bob has used the name "nas" once, and that device has gone."""
    listener = listen(rig.host("nas"))
    assert ping(bob, "nas") == peer(listener)["id"]
    stop(listener)
    return peer(listener)["id"]


@pytest.mark.parametrize(
    ("listening", "calling"),
    [
        ("receive --accept all", "send nas secret"),
        ("pipe --accept all", "pipe nas"),
        ("chat --accept all", "chat nas"),
        ("chat --accept all --ephemeral", "ping nas"),
        ("pair", "pair nas"),
    ],
)
def test_a_name_that_comes_with_another_key_is_refused(rig, bob, nas_id, listening, calling):
    make_file(bob.home / "secret", 10)
    other = start(rig.host("nas"), *listening.split())
    message = failure(bob, *calling.split())["message"]
    for part in (nas_id, peer(other)["id"], "earshot forget nas"):
        assert part in message
    assert [event.name for event in other.events()] == ["ready"]


def list_until_seen(person, name):
    def is_listed():
        person.write_line("/peers")
        return f"  {name}  " in person.stdout

    wait_until(is_listed, f"{name} is listed")


@pytest.mark.parametrize("command", ["/send @nas secret", "/pair nas", "/to nas secret"])
def test_a_chat_command_refuses_a_name_that_comes_with_another_key(rig, bob, nas_id, command):
    make_file(bob.home / "secret", 10)
    other = listen(rig.host("nas"))
    person = open_dumb_chat(bob)
    list_until_seen(person, "nas")
    person.write_line(command)
    person.wait_for_text(f"is pinned to the ID {nas_id}")
    assert [event.name for event in other.events()] == ["ready"]


def test_sending_from_a_chat_pins_the_name(rig, bob):
    make_file(bob.home / "secret", 10)
    nas = listen(rig.host("nas"))
    person = open_dumb_chat(bob)
    list_until_seen(person, "nas")
    person.write_line("/send @nas secret")
    person.wait_for_text("Sent 1 file")
    assert peer(nas)["id"] in pin_file(bob).read_text()


@pytest.mark.parametrize(("typed", "taken"), [(" NAS ", "nas"), ("Nas", "nAS"), ("nas", " nas ")])
def test_letter_case_and_stray_spaces_do_not_get_round_a_pin(rig, bob, nas_id, typed, taken):
    listen(rig.host("mallory"), "--name", taken)
    assert failure(bob, "ping", typed)["code"] == "wrongIdentity"


def test_an_id_that_starts_like_a_pinned_name_does_not_take_it(rig, alice, bob):
    other = listen(rig.host("mallory"))
    name = peer(other)["id"][:4]
    other.freeze()
    listener = listen(alice, "--name", name)
    assert ping(bob, name) == peer(listener)["id"]
    stop(listener)
    other.thaw()
    assert failure(bob, "ping", name)["code"] == "wrongIdentity"


def test_an_id_or_a_link_needs_no_pin_and_forget_clears_it(rig, bob, nas_id):
    other = listen(rig.host("nas"))
    new_id = peer(other)["id"]
    before = pin_file(bob).read_bytes()
    for name in (new_id, new_id[:8], ready(other)["link"]):
        assert ping(bob, name) == new_id
    assert pin_file(bob).read_bytes() == before
    assert finish(bob, "forget", " NAS").events("forgotten", peer={"id": nas_id})
    assert ping(bob, "nas") == new_id
    assert json.loads(pin_file(bob).read_text())["names"] == [{"id": new_id, "name": "nas"}]
    assert stat.S_IMODE(pin_file(bob).stat().st_mode) == 0o600


def test_the_pinned_device_is_chosen_though_a_namesake_answers_first(rig, alice, bob):
    listener = listen(alice)
    ping(bob, "alice")
    listen(rig.host("alice"))
    listener.freeze()
    caller = bob.earshot("ping", "alice", "--count", "1", "--json")
    caller.wait_for_text("Waiting")
    listener.thaw()
    assert caller.wait_for_event("pong")["peer"] == peer(listener)


def test_a_pin_grants_no_trust(alice, bob):
    listen(alice)
    ping(bob, "alice")
    assert finish(bob, "trusted").events() == []
    start(bob, "chat", "--accept", "paired")
    assert failure(alice, "chat", "bob")["code"] == "notPaired"


def test_a_throw_away_identity_is_not_pinned(alice, bob):
    for _ in range(2):
        listener = listen(alice, "--ephemeral")
        assert ping(bob, "alice") == peer(listener)["id"]
        stop(listener)


def test_a_device_that_refused_is_not_pinned(alice, bob):
    start(alice, "chat", "--accept", "paired")
    failure(bob, "chat", "alice")
    assert not pin_file(bob).exists()


def test_forgetting_a_paired_device_clears_its_pin_too(rig, alice, bob):
    listener = listen(alice)
    ping(bob, "alice")
    stop(listener)
    pair(alice, bob)
    finish(bob, "forget", "alice")
    other = listen(rig.host("alice"))
    assert ping(bob, "alice") == peer(other)["id"]


@pytest.mark.parametrize("text", ["", '{"format": 1, "names": [{"id": "ab', '{"format": 1}'])
def test_a_damaged_pin_file_is_named_and_left_alone(alice, bob, text):
    listener = listen(alice)
    peer_id(bob)
    pin_file(bob).write_text(text)
    for command in ("ping", "forget"):
        assert f"{pin_file(bob)} is damaged" in failure(bob, command, "alice")["message"]
    assert ping(bob, peer(listener)["id"]) == peer(listener)["id"]
    assert pin_file(bob).read_text() == text


def send_while_the_other_is_late(host, other):
    other.freeze()
    sender = host.earshot("send", "raspberrypi", make_file(host.home / "file", 10), "--json")
    sender.wait_for_text("Waiting")
    other.thaw()
    return sender


@pytest.mark.parametrize("own_home", [[], ["--home", "service"]], ids=["one home", "two homes"])
def test_a_shared_name_does_not_mean_this_host_when_the_other_is_late(rig, own_home):
    here, there = rig.host("raspberrypi"), rig.host("raspberrypi")
    own, other = receive(here, here.home / "in", *own_home), receive(there, there.home / "in")
    sender = send_while_the_other_is_late(here, other)
    assert sender.wait_for_event("error")["code"] == "ambiguous"
    assert not own.events("received")


def test_a_shared_name_means_the_other_of_two_clones(rig):
    here, there = rig.host("raspberrypi"), rig.host("raspberrypi")
    receive(here, here.home / "in")
    copy_home(here, there)
    other = receive(there, there.home / "in")
    send_while_the_other_is_late(here, other).wait_for_exit(0)
    other.wait_for_event("received")


def test_a_shared_name_is_never_pinned_to_this_host_and_once_pinned_never_means_it(rig):
    here = rig.host("raspberrypi")
    own = listen(here)
    assert ping(here, "raspberrypi") == peer(own)["id"]
    stop(own)
    other = listen(rig.host("raspberrypi"))
    assert ping(here, "raspberrypi") == peer(other)["id"]
    stop(other)
    listen(here)
    assert peer(other)["id"] in failure(here, "ping", "raspberrypi", "--timeout", "5")["message"]
