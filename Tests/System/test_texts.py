"""`send --text`, and text as people paste and type it."""

import pytest

from rig.tmux import Tmux
from rig.tools import earshot_binary
from steps import failure, finish, join, listen, say, start, texts
from web import serve


@pytest.mark.parametrize("command", ["receive", "chat", "serve"])
def test_a_text_is_one_private_message_at_any_listener(alice, bob, command):
    listener = start(bob, command, "--accept", "all")
    text = "https://example.org/?a=1&b=2\n\n/quit\r\n"
    assert len(finish(alice, "send", "bob", "--text", "-", typed=text).events("sent")) == 1
    assert listener.wait_for_event("message", text=text)["private"] is True


def test_a_text_reaches_no_other_member_of_the_chat(rig, alice, bob):
    listener = listen(bob)
    member = join(rig.host("carol"), listener)
    finish(alice, "send", "bob", "--text", "for bob")
    say(listener, "for all", member)
    assert texts(member) == ["for all"]


def test_a_strangers_text_needs_consent_and_is_not_shown_before(alice, bob):
    receiver = bob.earshot("receive", "--once", terminal=True)
    receiver.wait_for_text("Receiving into")
    sender = alice.earshot("send", "bob", "--text", "hello \x1b[2J")
    receiver.wait_for_text("wants to send a text")
    assert "hello" not in receiver.stdout
    receiver.write_line("y")
    sender.wait_for_exit(0)
    receiver.wait_for_exit(0)
    assert "hello" in receiver.stdout
    assert "\x1b[2J" not in receiver.stdout
    start(bob, "receive")
    assert failure(alice, "send", "bob", "--text", "hello")["code"] == "declined"


def test_a_link_in_place_of_a_path_says_what_to_type(alice):
    assert "--text" in failure(alice, "send", "bob", "https://example.org/")["message"]


def test_pasted_lines_are_one_message_and_run_no_command(alice, bob):
    listener = listen(bob)
    screen = Tmux(alice)
    screen.enter(f"{earshot_binary()} chat bob")
    screen.wait_for("joined")
    screen.paste("/quit\n\tindented\n/disconnect bob\n")
    screen.wait_for("/disconnect bob")
    screen.press("Enter")
    screen.enter("typed")
    listener.wait_for_event("message", text="typed")
    assert [text.rstrip("\n") for text in texts(listener)] == [
        "/quit\n\tindented\n/disconnect bob",
        "typed",
    ]


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("desktop", "Desktop.local"),
        ("desktop", "desktop.local."),
        ("Zoë\u2019s Mac", " zoë's  mac "),
        ("Zoë's Mac", "Zoë\u2019s Mac"),
    ],
)
def test_a_name_is_found_as_people_type_it(alice, bob, name, typed):
    start(bob, "receive", "--name", name)
    assert finish(alice, "ping", typed, "--count", "1", "--timeout", "1h").events("pong")


def test_an_address_with_no_port_means_the_listener_there(alice, bob):
    _, page = serve(bob, "--accept", "all")
    for address in (bob.ipv4, bob.ipv6, f"[{bob.ipv6}]"):
        finish(alice, "send", address, "--text", address)
    assert len(page.get("api/search?words=").json["entries"]) == 3
