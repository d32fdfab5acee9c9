"""A person at a terminal with no cursor control: consent, commands, and what reaches the screen."""

import pytest

from steps import failure, join, listen, open_dumb_chat, start

HARMFUL = "\x1b]0;title\a\x1b[2J\x9b31m\u202e\b"
# On any other the chat draws with control characters of its own: see test_chat_tmux.py.
DUMB = {"TERM": "dumb"}


def test_two_people_agree_and_talk(rig):
    alice = open_dumb_chat(rig.host("alice"))
    bob = open_dumb_chat(rig.host("bob"), "alice")
    alice.wait_for_text("not paired) wants to chat")
    alice.write_line("/accept")
    for person in (alice, bob):
        person.wait_for_text("joined.")
    bob.write_line("hello")
    alice.wait_for_text("bob: hello")
    alice.write_line("//slash")
    bob.wait_for_text("alice: /slash")
    bob.write_line("/quit")
    bob.wait_for_exit(0)
    alice.wait_for_text("bob left")
    alice.close_input()
    alice.wait_for_exit(0)


def test_a_declined_caller_is_told_and_its_lines_are_not_shown(rig):
    alice = open_dumb_chat(rig.host("alice"))
    bob = start(rig.host("bob"), "chat", "alice")
    bob.write_line("let me in")
    alice.wait_for_text("wants to chat")
    alice.write_line("/decline")
    bob.wait_for_event("error", code="declined")
    bob.wait_for_exit(1)
    alice.write_line("/members")
    alice.wait_for_text("Nobody is here")
    assert "let me in" not in alice.stdout


def test_with_two_waiting_an_answer_must_say_for_whom(rig):
    alice = open_dumb_chat(rig.host("alice"))
    bob, carol = (start(rig.host(name), "chat", "alice") for name in ("bob", "carol"))
    alice.wait_for_text("wants to chat", count=2)
    alice.write_line("/accept")
    alice.wait_for_text("Several are waiting")
    alice.write_line("/decline bob")
    bob.wait_for_event("error", code="declined")
    alice.write_line("/accept carol")
    carol.wait_for_event("joined", peer={"name": "alice"})


def test_with_no_terminal_a_stranger_is_declined_whatever_is_piped(rig):
    listener = start(rig.host("alice"), "chat")
    listener.write_line("/accept")
    assert failure(rig.host("bob"), "chat", "alice")["code"] == "declined"
    warning = listener.wait_for_event("warning", code="declined")
    assert f"earshot trust {warning['peer']['id']}" in warning["message"]
    assert listener.events("joined") == []


def test_a_mistyped_command_gets_a_suggestion(rig):
    alice = open_dumb_chat(rig.host("alice"))
    alice.write_line("/acept")
    alice.wait_for_text("Did you mean /accept?")


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_a_peers_control_characters_never_reach_the_terminal(rig, options):
    alice = rig.host("alice")
    sender = listen(rig.host("mallory"), "--name", f"{HARMFUL}mallory")
    chat = alice.earshot(
        "chat", "--auto", "--accept", "all", *options, terminal=True, environment=DUMB
    )
    sender.write_line(f"{HARMFUL}the end")
    chat.wait_for_text("the end")
    others = [
        alice.earshot(*arguments, *options, terminal=True)
        for arguments in (["peers"], ["doctor"], ["ping", "nobody", "--timeout", "2"])
    ]
    for process in others:
        process.wait_for_exit()
    for process in (chat, *others):
        assert "mallory" in process.stdout
        assert set(process.stdout).isdisjoint("\x1b\a\x9b\u202e\b"), process.label


def test_json_keeps_control_characters_for_programs(rig):
    listener = listen(rig.host("alice"))
    join(rig.host("bob"), listener).write_line(HARMFUL)
    assert listener.wait_for_event("message")["text"] == HARMFUL
