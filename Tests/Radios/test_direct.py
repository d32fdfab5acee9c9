"""Transfers that move from Bluetooth to direct Wi-Fi."""

import signal

import pytest

from air import PATIENCE, add_wifi, wait_until
from moves import expect, finish, has_arrived, paths, receive, send, start
from transfers import MIB, make_file

pytestmark = pytest.mark.usefixtures("wifi")

# Minutes over the virtual Bluetooth, even on a fast processor.
LARGE = 32 * MIB


def sent_over_wifi(device):
    return int(device.run("cat", "/sys/class/net/wlan0/statistics/tx_bytes"))


def slow_down_wifi(device):
    """So that a transfer is still running when the test acts on it."""
    rate = ("tbf", "rate", "1mbit", "burst", "16k", "latency", "100ms")
    device.run("tc", "qdisc", "replace", "dev", "wlan0", "root", *rate)


@pytest.fixture
def moved(alice, bob):
    """A sender and a receiver in the middle of a transfer on direct Wi-Fi."""
    slow_down_wifi(alice)
    receiver = receive(bob, "--direct")
    sender = send(alice, bob, make_file(alice.home / "file", LARGE), "--direct")
    for process in (sender, receiver):
        expect(process, "path", path="network")
    assert alice.network == bob.network
    yield sender, receiver
    alice.run("tc", "qdisc", "delete", "dev", "wlan0", "root")


def test_a_transfer_starts_on_bluetooth_and_finishes_on_a_hotspot(alice, bob, figure):
    file = make_file(alice.home / "file", LARGE)
    before = sent_over_wifi(alice)
    receiver = receive(bob, "--direct", "--once")
    sender = send(alice, bob, file, "--direct")
    arrival = expect(sender, "path", path="network")
    assert alice.network.startswith("Earshot-")
    # Or else a failure to host would pass unseen, since the receiver then hosts.
    assert "type AP" in alice.run("iw", "dev")
    finish(sender)
    assert alice.is_home
    finish(receiver)
    assert bob.is_home

    assert has_arrived(file, bob)
    over_bluetooth = [each for each in receiver.events("progress") if each.time < arrival.time]
    assert 0 < over_bluetooth[-1]["bytes"] < LARGE / 2 < sent_over_wifi(alice) - before
    assert paths(sender)[:2] == paths(receiver)[:2] == ["bluetooth", "network"]
    assert not sender.events("warning") + receiver.events("warning")
    figure("from asking to Wi-Fi", arrival.time - expect(sender, "direct").time)
    figure("the rest of 32 MiB", expect(sender, "sent").time - arrival.time)


def test_people_agree_at_prompts(alice, bob):
    file = make_file(alice.home / "file", LARGE)
    receiver = bob.earshot("receive", "--accept", "all", "--to", bob.home / "in", terminal=True)
    sender = alice.earshot("send", "bob", file, "--timeout", str(PATIENCE), terminal=True)
    for process in (sender, receiver):
        process.wait_for_text("[y/n]", timeout=PATIENCE)
        assert alice.is_home
        assert bob.is_home
        process.write_line("y")
    finish(sender)
    assert "over the network" in sender.stdout
    assert has_arrived(file, bob)
    assert alice.is_home
    bob.wait_until_home()


@pytest.mark.parametrize("command", ["receive", "chat"])
def test_a_side_that_has_not_agreed_stays_on_bluetooth(alice, bob, command):
    file = make_file(alice.home / "file", 3 * MIB)
    receiver = start(bob, command, "--accept", "all", "--to", bob.home / "in")
    sender = send(alice, bob, file, "--direct")
    assert "stays on Bluetooth" in expect(sender, "warning", code="declined")["message"]
    assert alice.is_home
    assert bob.is_home
    finish(sender)
    assert has_arrived(file, bob)
    assert paths(sender) == paths(receiver) == ["bluetooth"]


def test_a_user_with_no_permission_stays_on_bluetooth(alice, bob):
    file = make_file(alice.home.parent.parent / "public", 10 * MIB)
    receive(bob, "--direct")
    options = ("--direct", "--json", "--timeout", str(PATIENCE))
    sender = finish(alice.earshot_as_nobody("send", "bob", file, *options))
    assert "does not let this user" in expect(sender, "warning", code="notPermitted")["message"]
    assert has_arrived(file, bob)
    assert paths(sender) == ["bluetooth"]


def test_ctrl_c_restores_both_networks(alice, bob, moved):
    sender, _ = moved
    sender.send_signal(signal.SIGINT)
    finish(sender, 1)
    assert alice.is_home
    bob.wait_until_home()


@pytest.mark.parametrize("victim", ["sender", "receiver"])
def test_a_kill_restores_both_networks(alice, bob, moved, victim):
    moved[victim == "receiver"].kill()
    alice.wait_until_home()
    bob.wait_until_home()


def test_ctrl_c_while_the_network_is_set_up_restores_both(alice, bob):
    receive(bob, "--direct")
    sender = send(alice, bob, make_file(alice.home / "file", LARGE), "--direct")
    wait_until(lambda: len(bob.profiles) == 2, "bob is joining")
    sender.send_signal(signal.SIGINT)
    finish(sender, 1)
    assert alice.is_home
    bob.wait_until_home()


def test_the_receiver_hosts_if_the_chip_of_the_sender_cannot(alice, bob):
    alice.run("nmcli", "device", "set", "wlan0", "managed", "no")
    add_wifi(alice.host, "wlan9", can_host=False)
    try:
        alice.wait_until_home()
        error = expect(finish(alice.earshot("hotspot", "--json"), 1), "error", code="unavailable")
        assert "cannot host" in error["message"]

        file = make_file(alice.home / "file", LARGE)
        start(bob, "ui", "--direct", "--accept", "all", "--to", bob.home / "in")
        sender = send(alice, bob, file, "--direct")
        expect(sender, "path", path="network")
        assert "type AP" in bob.run("iw", "dev")
        finish(sender)
        assert has_arrived(file, bob)
        assert alice.is_home
        bob.wait_until_home()
    finally:
        alice.run("nmcli", "device", "set", "wlan9", "managed", "no")
        alice.run("nmcli", "device", "set", "wlan0", "managed", "yes")
        alice.wait_until_home()
