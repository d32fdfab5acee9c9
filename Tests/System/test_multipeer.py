"""The two apps under Examples, which use only Apple's MultipeerConnectivity API."""

import itertools
import re
import shlex
import signal
import time
from pathlib import Path

import pytest

from rig import Host, Process, Rig, faults
from rig.tools import REPOSITORY
from steps import wait_until

EXAMPLES = REPOSITORY / ".build/examples/debug"


class Device:
    """NoRoles, running on a host."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.process = host.start(EXAMPLES / "NoRoles")
        self.process.wait_for_text("Type a line")
        (self.peer_id,) = re.findall(r"This is (\S+ #\w+)\.", self.process.stdout)

    def states_of(self, other: "Device") -> list[str]:
        return re.findall(rf"^(.+): {other.peer_id}$", self.process.stdout, re.MULTILINE)

    def wait_for(self, state: str, other: "Device", *, count: int = 1) -> None:
        self.process.wait_for_text(f"{state}: {other.peer_id}\n", count=count)

    def is_stopped(self) -> bool:
        return "State:\tT" in Path(f"/proc/{self.process.pid}/status").read_text()


def connect(hosts: list[Host]) -> list[Device]:
    devices = [Device(host) for host in hosts]
    for one, other in itertools.permutations(devices, 2):
        one.wait_for("Connected", other)
    return devices


def everyone_says(text: str, devices: list[Device]) -> None:
    for device in devices:
        device.process.write_line(text)
    for sender, receiver in itertools.permutations(devices, 2):
        receiver.process.wait_for_text(f"<{sender.host.name}> {text}\n")


def test_four_devices_connect_once_each_though_invitations_cross(rig):
    devices = connect(rig.hosts(4))
    everyone_says("héllo", devices)
    everyone_says("goodbye", devices)
    for one, other in itertools.permutations(devices, 2):
        assert one.states_of(other) == ["Connecting", "Connected"]
        assert one.process.stdout.count(f"<{other.host.name}> héllo") == 1
    assert [device.process.stderr for device in devices] == [""] * 4


@pytest.mark.parametrize("is_killed", [False, True], ids=["quit", "killed"])
def test_a_restarted_device_has_the_same_peer_id_and_connects_again(rig, is_killed):
    first, *others = connect(rig.hosts(4))
    if is_killed:
        first.process.kill()
    else:
        first.process.close_input()
        first.process.wait_for_exit(0)

    again = Device(first.host)
    assert again.peer_id == first.peer_id
    for other in others:
        again.wait_for("Connected", other)
        other.wait_for("Connected", again, count=2)
    everyone_says("back", [again, *others])
    for other in others:
        assert other.states_of(again) == [
            *("Connecting", "Connected", "Not connected"),
            *("Connecting", "Connected"),
        ]


def test_a_peer_id_survives_a_kill_just_after_the_first_launch(rig):
    host = rig.host("alice")
    first = Device(host)
    first.process.kill()
    assert Device(host).peer_id == first.peer_id


def test_the_peer_id_is_kept_in_the_home_folder(rig):
    one, namesake = Device(rig.host("alice")), Device(rig.host("alice"))
    assert one.peer_id != namesake.peer_id
    assert list(one.host.home.rglob("NoRoles.plist"))


def test_the_background_disconnects_and_the_foreground_rebuilds(rig):
    sleeper, *others = devices = connect(rig.hosts(4))
    for turn in (1, 2):
        sleeper.process.send_signal(signal.SIGTSTP)
        wait_until(sleeper.is_stopped, "it has stopped")
        for other in others:
            other.wait_for("Not connected", sleeper, count=turn)
        everyone_says(f"asleep {turn}", others)

        sleeper.process.send_signal(signal.SIGCONT)
        for other in others:
            other.wait_for("Connected", sleeper, count=turn + 1)
            sleeper.wait_for("Connected", other, count=turn + 1)
        everyone_says(f"awake {turn}", devices)

    visit = ["Connecting", "Connected", "Not connected"]
    for other in others:
        assert sleeper.states_of(other) == other.states_of(sleeper) == (visit * 3)[:-1]
    assert "asleep" not in sleeper.process.stdout


def test_ctrl_z_and_fg_in_a_shell(rig):
    bob = Device(rig.host("bob"))
    shell = rig.host("alice").start("bash", "--norc", "-i", terminal=True)
    shell.write_line(shlex.quote(str(EXAMPLES / "NoRoles")))
    shell.wait_for_text("Connected: bob")
    shell.write("\x1a")
    shell.wait_for_text("Stopped")
    bob.process.wait_for_text("Not connected: alice")
    shell.write_line("fg")
    shell.wait_for_text("Connected: bob", count=2)
    shell.write_line("back")
    bob.process.wait_for_text("<alice> back")


def test_a_killed_device_becomes_not_connected_and_the_rest_go_on(rig):
    victim, *others = connect(rig.hosts(4))
    victim.process.kill()
    killed_at = time.monotonic()
    for other in others:
        other.wait_for("Not connected", victim)
    assert time.monotonic() - killed_at < 20
    everyone_says("still here", others)
    for one, other in itertools.permutations(others, 2):
        assert one.states_of(other) == ["Connecting", "Connected"]


def test_devices_meet_again_after_an_outage_that_disconnected_them(rig):
    alice, bob = devices = connect(rig.hosts(2))
    with faults.cut(bob.host):
        alice.wait_for("Not connected", bob)
        bob.wait_for("Not connected", alice)
    alice.wait_for("Connected", bob, count=2)
    bob.wait_for("Connected", alice, count=2)
    everyone_says("back", devices)


def start_by_consent(rig: Rig) -> tuple[Process, Process]:
    """Alice and Bob, once Alice has found Bob."""
    alice, bob = (rig.host(name).start(EXAMPLES / "ByConsent") for name in ("alice", "bob"))
    bob.write_line("/show")
    alice.wait_for_text("Found: bob")
    return alice, bob


def test_the_list_follows_the_switch(rig):
    alice, bob = start_by_consent(rig)
    bob.write_line("/hide")
    alice.wait_for_text("Lost: bob")
    alice.write_line("/list")
    alice.wait_for_text("Nearby: nobody")

    bob.write_line("/show")
    alice.wait_for_text("Found: bob", count=2)
    alice.write_line("/list")
    alice.wait_for_text("Nearby: bob\n")
    assert "Found" not in bob.stdout


def test_an_invitation_is_declined_and_the_next_is_accepted_later(rig):
    alice, bob = start_by_consent(rig)
    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice")
    bob.write_line("/decline alice")
    alice.wait_for_text("Not connected: bob")

    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice", count=2)
    alice.write_line("too early")
    alice.wait_for_text("Nobody is connected.")
    assert "Connecting" not in alice.stdout + bob.stdout

    bob.write_line("/accept alice")
    alice.wait_for_text("Connected: bob")
    bob.wait_for_text("Connected: alice")
    alice.write_line("hello")
    bob.wait_for_text("<alice> hello")

    bob.write_line("/hide")
    alice.wait_for_text("Lost: bob")
    bob.write_line("hidden, and still here")
    alice.wait_for_text("<bob> hidden, and still here")

    bob.close_input()
    bob.wait_for_exit(0)
    alice.wait_for_text("Not connected: bob", count=2)


def test_an_invitation_can_be_accepted_after_hiding(rig):
    alice, bob = start_by_consent(rig)
    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice")
    bob.write_line("/hide")
    alice.wait_for_text("Lost: bob")
    bob.write_line("/accept alice")
    alice.wait_for_text("Connected: bob")
    bob.wait_for_text("Connected: alice")


def test_accepting_an_inviter_that_has_quit_gives_not_connected(rig):
    alice, bob = start_by_consent(rig)
    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice")
    alice.close_input()
    alice.wait_for_exit(0)
    bob.write_line("/accept alice")
    bob.wait_for_text("Not connected: alice")


def test_an_app_that_ignores_the_background_can_chat_again_after_it(rig):
    alice, bob = start_by_consent(rig)
    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice")
    bob.write_line("/accept alice")
    alice.wait_for_text("Connected: bob")

    bob.send_signal(signal.SIGTSTP)
    alice.wait_for_text("Lost: bob")
    alice.wait_for_text("Not connected: bob")
    bob.send_signal(signal.SIGCONT)
    bob.wait_for_text("Not connected: alice")
    alice.wait_for_text("Found: bob", count=2)

    alice.write_line("/invite bob")
    bob.wait_for_text("Invited by alice", count=2)
    bob.write_line("/accept alice")
    alice.wait_for_text("Connected: bob", count=2)
    alice.write_line("hello")
    bob.wait_for_text("<alice> hello")
