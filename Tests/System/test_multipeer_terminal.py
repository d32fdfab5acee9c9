"""MCAdvertiserAssistant's prompt and MCBrowserViewController's picker."""

import pytest

import callers

pytestmark = pytest.mark.xdist_group("callers")

QUESTION = '"alice" wants to connect. Accept? [y/n]'


@pytest.fixture
def program(tmp_path_factory):
    return callers.build(tmp_path_factory.getbasetemp()) / "Terminal"


def pick_bob(rig, program, *, bob_has_terminal=True):
    bob = rig.host("bob").start(program, terminal=bob_has_terminal)
    alice = rig.host("alice").start(program, "picker", terminal=True)
    alice.wait_for_text("1  bob")
    alice.write_line("1")
    alice.wait_for_text("1  bob (invited)")
    return alice, bob


def test_a_picked_peer_declines_and_then_accepts(rig, program):
    alice, bob = pick_bob(rig, program)
    bob.wait_for_text("[will present]")
    bob.wait_for_text(QUESTION)
    bob.write_line("perhaps")
    bob.wait_for_text(QUESTION, count=2)
    rows = alice.stdout.count("1  bob\r\n")
    bob.write_line("n")
    bob.wait_for_text("[did dismiss]")
    alice.wait_for_text("[bob notConnected]")
    alice.wait_for_text("1  bob\r\n", count=rows + 1)

    alice.write_line("1")
    bob.wait_for_text(QUESTION, count=3)
    bob.write_line("y")
    bob.wait_for_text("[alice connected]")
    alice.wait_for_text("1  bob (connected)")
    alice.write_line("d")
    alice.wait_for_text("[finished]")


@pytest.mark.parametrize("typed", ["q\n", "\x04"], ids=["q", "ctrl-d"])
def test_the_picker_cannot_finish_alone_and_can_be_cancelled(rig, program, typed):
    alice = rig.host("alice").start(program, "picker", terminal=True)
    alice.wait_for_text("q to cancel")
    alice.write_line("d")
    alice.wait_for_text("q to cancel", count=2)
    alice.write(typed)
    alice.wait_for_text("[cancelled]")
    assert "[finished]" not in alice.stdout


def test_the_prompt_goes_when_its_inviter_does(rig, program):
    alice, bob = pick_bob(rig, program)
    bob.wait_for_text(QUESTION)
    alice.kill()
    bob.wait_for_text("[did dismiss]")


def test_with_no_terminal_the_assistant_declines_and_says_why(rig, program):
    alice, bob = pick_bob(rig, program, bob_has_terminal=False)
    alice.wait_for_text("[bob notConnected]")
    bob.wait_for_text("no terminal to ask on")


def test_with_no_terminal_the_picker_is_cancelled_and_says_why(rig, program):
    alice = rig.host("alice").start(program, "picker")
    alice.wait_for_text("[cancelled]")
    alice.wait_for_text("no terminal to choose peers on")
