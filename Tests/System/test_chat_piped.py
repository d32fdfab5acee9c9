"""Chat in scripts: when lines are read, when it ends, and with what status."""

import json
import signal

import pytest

from rig import Capture
from steps import finish, join, listen, peer, say, start, talk, texts


def test_piped_lines_arrive_as_they_are_and_then_the_sender_leaves(rig):
    listener = listen(rig.host("alice"))
    lines = ["/quit", "//two", "", "  spaced  ", "grüße 👋", "x" * 200_000, "no newline"]
    sender = finish(rig.host("bob"), "chat", "alice", typed="\n".join(lines))
    listener.wait_for_event("left", peer=peer(sender), reason="left", unconfirmed=0)
    assert texts(listener) == lines
    names = [json.loads(line)["event"] for line in listener.stdout.splitlines()]
    assert names == ["ready", "joined", *["message"] * len(lines), "left"]


def test_without_json_only_messages_go_to_standard_output(rig):
    listener = rig.host("alice").earshot("chat", "--accept", "all")
    finish(rig.host("bob"), "chat", "alice", typed="hello\n")
    listener.wait_for_text("bob left")
    listener.close_input()
    listener.wait_for_exit(0)
    assert listener.stdout == "bob: hello\n"


def test_with_no_peer_named_lines_wait_for_the_first_member(rig):
    listener = listen(rig.host("alice"))
    listener.write_line("welcome")
    listener.close_input()
    join(rig.host("bob"), listener).wait_for_event("message", text="welcome")
    listener.wait_for_exit(0)


def test_wait_for_holds_lines_until_enough_have_joined(rig):
    listener = listen(rig.host("alice"), "--wait-for", "2")
    listener.write_line("all here")
    bob = join(rig.host("bob"), listener)
    say(bob, "anyone?", listener)
    assert texts(bob) == []
    carol = join(rig.host("carol"), listener)
    for member in (bob, carol):
        member.wait_for_event("message", text="all here")


def test_lines_wait_until_every_peer_has_answered(rig):
    alice = listen(rig.host("alice"))
    sender = start(rig.host("bob"), "chat", "alice", "carol")
    sender.write_line("to both")
    sender.close_input()
    alice.wait_for_event("joined")
    carol = listen(rig.host("carol"))
    for member in (alice, carol):
        member.wait_for_event("message", text="to both")
    sender.wait_for_exit(0)


def test_stay_keeps_receiving_after_the_end_of_input(rig):
    listener = listen(rig.host("alice"))
    caller = join(rig.host("bob"), listener, "--stay")
    caller.write_line("my last")
    caller.close_input()
    listener.wait_for_event("message", text="my last")
    finish(rig.host("carol"), "chat", "alice")
    say(listener, "still there?", caller)


def test_one_failed_peer_gives_status_1_and_the_others_get_the_lines(rig):
    listener = listen(rig.host("alice"))
    start(rig.host("carol"), "chat")
    sender = finish(rig.host("bob"), "chat", "alice", "carol", typed="hello\n", status=1)
    assert [error["code"] for error in sender.events("error")] == ["declined"]
    listener.wait_for_event("message", text="hello")


def test_an_unconfirmed_line_gives_status_1(rig):
    alice = rig.host("alice")
    listener, witness = listen(alice), listen(rig.host("carol"))
    sender = join(rig.host("bob"), listener, "carol")
    sender.wait_for_event("joined", peer=peer(witness))
    listener.kill()
    say(sender, "lost on alice", witness)
    sender.close_input()
    listen(alice)
    sender.wait_for_event("left", peer=peer(listener), unconfirmed=1)
    sender.wait_for_event("error", code="unconfirmed")
    sender.wait_for_exit(1)


def test_a_line_that_is_not_text_is_reported_and_the_rest_are_sent(rig):
    listener = listen(rig.host("alice"))
    sender = join(rig.host("bob"), listener)
    sender.write(b"one\n\xff\xfe\nthree\n")
    sender.close_input()
    sender.wait_for_exit(1)
    assert "Line 2" in sender.stderr
    listener.wait_for_event("left")
    assert texts(listener) == ["one", "three"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_a_signal_says_goodbye(rig, number):
    listener = listen(rig.host("alice"))
    caller = join(rig.host("bob"), listener)
    caller.send_signal(number)
    listener.wait_for_event("left", peer=peer(caller), reason="left")
    caller.wait_for_exit(0)
    assert listener.events("interrupted") == []


def test_a_capture_does_not_contain_the_text(rig):
    with Capture(rig.lan) as capture:
        listener = listen(rig.host("alice"))
        caller = join(rig.host("bob"), listener)
        say(caller, "the secret word " * 20, listener)
        talk(caller, listener)
    assert capture.contains(b"earshot/1"), "The capture should hold the start of the handshake."
    assert not capture.contains(b"secret word")
