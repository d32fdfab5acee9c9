"""A chat outlasts cuts, freezes, new addresses and Ctrl-Z."""

import signal
from pathlib import Path

import pytest

from rig import faults
from rig.tools import earshot_binary
from steps import finish, join, listen, pair, peer, say, start, talk, texts, wait_until


class Counting:
    """Two members that send each other numbered lines."""

    def __init__(self, rig):
        self.hosts = rig.host("alice"), rig.host("bob")
        listener = listen(self.hosts[0])
        self.members = listener, join(self.hosts[1], listener)
        self.lines = []

    def send(self):
        batch = [f"line {len(self.lines) + number}" for number in range(300)]
        self.lines += batch
        for member in self.members:
            member.write_line("\n".join(batch))

    def wait_for_both(self, event_name):
        for member in self.members:
            member.wait_for_event(event_name)

    def assert_unbroken(self):
        self.send()
        for member in self.members:
            member.wait_for_event("message", text=self.lines[-1])
            assert texts(member) == self.lines
            assert len(member.events("joined")) == 1
            assert member.events("left") == []


@pytest.mark.parametrize("fault", [faults.cut, faults.pull_cable])
def test_lines_have_no_gap_and_no_repeat_after(rig, fault):
    counting = Counting(rig)
    counting.send()
    with fault(counting.hosts[1]):
        counting.send()
        counting.wait_for_both("interrupted")
        counting.send()
    counting.wait_for_both("resumed")
    counting.assert_unbroken()


def test_a_frozen_member_catches_up(rig):
    counting = Counting(rig)
    awake, frozen = counting.members
    counting.send()
    frozen.freeze()
    counting.send()
    awake.wait_for_event("interrupted")
    frozen.thaw()
    awake.wait_for_event("resumed")
    counting.assert_unbroken()


@pytest.mark.parametrize("movers", [[0], [1], [0, 1]], ids=["listener", "caller", "both"])
def test_lines_carry_on_after_a_new_address_for(rig, movers):
    counting = Counting(rig)
    counting.send()
    for index in movers:
        counting.hosts[index].interface.change_address()
    counting.assert_unbroken()


def test_a_restarted_member_has_left_and_can_join_again(rig):
    bob = rig.host("bob")
    listener = listen(rig.host("alice"))
    first = join(bob, listener)
    first.kill()
    second = join(bob, listener)
    listener.wait_for_event("left", peer=peer(first), reason="restarted")
    talk(second, listener)


def is_stopped(process):
    return "State:\tT" in Path(f"/proc/{process.pid}/status").read_text()


def test_a_stopped_chat_frees_its_sockets_and_resumes_with_no_new_invitation(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    pair(alice, bob)
    listener = start(alice, "chat")
    caller = join(bob, listener)
    watcher = alice.earshot("peers", "--watch", "--json")
    watcher.wait_for_event("found", peer=peer(caller))
    owner = f"pid={caller.pid},"
    assert owner in bob.run("ss", "-tuanp")

    caller.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_stopped(caller), "it has stopped")
    assert owner not in bob.run("ss", "-tuanp")
    listener.wait_for_event("interrupted")
    watcher.wait_for_event("lost", peer=peer(caller))
    listener.write_line("while you were away")

    caller.send_signal(signal.SIGCONT)
    caller.wait_for_event("message", text="while you were away")
    say(caller, "back", listener)
    watcher.wait_for_event("found", peer=peer(caller))
    names = [event.name for event in listener.events()]
    assert names == ["ready", "joined", "interrupted", "resumed", "message"]


def press_ctrl_z_in_a_chat(rig):
    listener = listen(rig.host("alice"))
    # With -b, the shell reports at once when a job stops or ends.
    shell = rig.host("bob").start(
        "bash", "--norc", "-ib", terminal=True, environment={"EARSHOT": str(earshot_binary())}
    )
    shell.write_line('"$EARSHOT" chat alice')
    shell.wait_for_text("joined.")
    shell.write("\x1a")
    shell.wait_for_text("Stopped")
    listener.wait_for_event("interrupted")
    return listener, shell


def assert_fg_brings_it_back(listener, shell):
    shell.write_line("fg")
    listener.wait_for_event("resumed")
    shell.write_line("back again")
    listener.wait_for_event("message", text="back again")


def test_ctrl_z_and_fg_in_a_shell(rig):
    assert_fg_brings_it_back(*press_ctrl_z_in_a_chat(rig))


def test_a_chat_put_in_the_background_lasts_until_fg(rig):
    listener, shell = press_ctrl_z_in_a_chat(rig)
    shell.write_line("bg")
    # It may carry on, or stop again because it wants the terminal.
    wait_until(
        lambda: (
            listener.events("resumed")
            or shell.stdout.count("Stopped") > 1
            or "Exit" in shell.stdout
        ),
        "it has run in the background",
    )
    assert "Exit" not in shell.stdout
    assert_fg_brings_it_back(listener, shell)


def test_with_no_multicast_a_paired_device_is_reached_where_it_was_last(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    pair(alice, bob)
    faults.drop_multicast(rig.lan)
    for here, there in ((alice, bob), (bob, alice)):
        listener = start(there, "chat")
        finish(here, "chat", there.name, typed="found you\n")
        listener.wait_for_event("message", text="found you")
        listener.close_input()
        listener.wait_for_exit(0)


@pytest.mark.parametrize(
    "firewall", [faults.block_incoming_multicast, faults.block_incoming_connections]
)
def test_the_side_that_can_starts_the_chat_despite(rig, firewall):
    alice, bob = rig.host("alice"), rig.host("bob")
    firewall(alice)
    one, other = listen(alice, "--auto"), listen(bob, "--auto")
    talk(one, other)
