"""Who is listed, on networks as people really have them."""

import signal

import pytest

from rig import Avahi, Capture, Family, faults
from steps import finish, join, listen, peer, peer_names, ready, start, talk, wait_until_joined


def watch(host, *arguments):
    return host.earshot("peers", "--watch", "--json", *arguments)


def test_peers_lists_each_device_of_its_service_once(rig):
    alice = rig.host("alice")
    listener = listen(alice)
    listen(alice)
    listen(rig.host("carol"), "--service", "other")
    listing = rig.host("bob").earshot("peers")
    listing.wait_for_exit(0)
    (row,) = listing.stdout.splitlines()
    assert row.split()[:4] == ["alice", peer(listener)["id"][:8], "not", "paired"]


def test_peers_points_to_the_doctor_when_nobody_is_there(rig):
    listing = finish(rig.host("bob"), "peers", "--timeout", "0.2")
    assert listing.stdout == ""
    assert "earshot doctor" in listing.stderr


def test_a_peer_that_exits_is_lost(rig):
    watcher = watch(rig.host("bob"))
    listener = listen(rig.host("alice"))
    watcher.wait_for_event("found", peer=peer(listener))
    listener.send_signal(signal.SIGTERM)
    watcher.wait_for_event("lost", peer=peer(listener))
    watcher.send_signal(signal.SIGINT)
    watcher.wait_for_exit(0)


def test_a_peer_whose_cable_is_pulled_is_lost_and_then_found_again(rig):
    alice = rig.host("alice")
    watcher, listener = watch(rig.host("bob")), listen(alice)
    watcher.wait_for_event("found", peer=peer(listener))
    with faults.pull_cable(alice):
        watcher.wait_for_event("lost", peer=peer(listener))
    watcher.wait_for_event("found", peer=peer(listener))


def test_a_device_killed_ten_times_is_listed_once_and_reached(rig):
    networks = rig.lan, rig.network()
    alice, bob = rig.host("alice", *networks), rig.host("bob", *networks)
    watcher = watch(bob)
    for port in range(4000, 4010):
        listener = listen(alice, "--port", str(port))
        finish(bob, "ping", "alice", "--count", "1")
        listener.kill()
    listener = listen(alice)
    talk(join(bob, listener, "--hidden"), listener)
    assert peer_names(finish(bob, "peers"), "found") == ["alice"]
    assert len(watcher.events("found")) - len(watcher.events("lost")) == 1


def test_an_interface_that_comes_up_later_is_used(rig):
    alice, bob = (
        rig.host(name, up=False, detects_duplicate_addresses=True) for name in ("alice", "bob")
    )
    listener, caller = listen(alice), start(bob, "chat", "alice")
    for host in (alice, bob):
        host.interface.bring_up()
    wait_until_joined(caller, listener)
    talk(caller, listener)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"family": Family.IPV6}, {"family": Family.IPV6}),
        ({"family": Family.IPV4}, {"family": Family.IPV4}),
        ({"family": Family.BOTH}, {"family": Family.IPV6}),
        ({"dead_ends": 24}, {"dead_ends": 3}),
    ],
    ids=["link-local IPv6", "IPv4", "mixed", "dead ends"],
)
def test_peers_meet_over(rig, first, second):
    listener = listen(rig.host("alice", **first))
    talk(join(rig.host("bob", **second), listener), listener)


@pytest.mark.parametrize("up", [True, False], ids=["online", "offline"])
def test_two_terminals_on_one_machine_need_no_options(rig, up):
    host = rig.host("alice", up=up)
    first = start(host, "chat")
    talk(join(host, first), first)


def test_three_nodes_beside_avahi_reach_each_other(rig):
    host = rig.host("alice")
    Avahi(host)
    names = ["one", "three", "two"]
    for name in names:
        listen(host, "--ephemeral", "--name", name)
    for caller in (host, rig.host("bob")):
        assert peer_names(finish(caller, "peers"), "found") == names
        for name in names:
            assert finish(caller, "ping", name, "--count", "1").events("pong", peer={"name": name})


def test_on_loopback_nothing_reaches_the_network(rig):
    # With IPv6, the kernel itself would send packets.
    host = rig.host("alice", family=Family.IPV4)
    with Capture(rig.lan) as capture:
        listener = listen(host, "--interface", "lo")
        caller = host.earshot("chat", "alice", "--json", environment={"EARSHOT_INTERFACES": "lo"})
        caller.wait_for_event("ready")
        talk(caller, listener)
        for process in (caller, listener):
            process.close_input()
            process.wait_for_exit(0)
    assert capture.packets == []


def test_on_loopback_nobody_else_can_connect(rig):
    alice = rig.host("alice")
    port = ready(listen(alice, "--interface", "lo"))["port"]
    with pytest.raises(ConnectionRefusedError):
        rig.host("bob").open_socket().connect((alice.ipv4, port))
