"""Hosts with other mDNS programs, container bridges, labelled addresses and few descriptors."""

import socket
from urllib.parse import urlsplit

import pytest

from rig import Family
from rig.tools import earshot_binary
from steps import finish, join, listen, peer, peer_names, ready, start, talk
from transfers import make_file


def hold_mdns_port(host, *options):
    holder = host.open_socket(kind=socket.SOCK_DGRAM)
    for option in options:
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
    holder.bind(("0.0.0.0", 5353))
    return holder


def test_the_mdns_port_is_shared_with_a_program_that_sets_only_reuseport(rig, bob):
    alice = rig.host("alice", family=Family.IPV4)
    hold_mdns_port(alice, socket.SO_REUSEPORT)
    listener = listen(alice)
    assert peer_names(finish(bob, "peers"), "found") == ["alice"]
    assert not listener.events("warning")


def test_a_program_that_sets_only_reuseport_can_start_later(rig, bob):
    alice = rig.host("alice", family=Family.IPV4)
    listen(alice)
    hold_mdns_port(alice, socket.SO_REUSEPORT)
    assert peer_names(finish(bob, "peers"), "found") == ["alice"]


def test_each_source_is_heard_on_the_interface_that_it_is_on(rig):
    others = rig.hosts(8, family=Family.IPV4)
    for host in others:
        listen(host)
    report = finish(rig.host("bob", family=Family.IPV4, dead_ends=2), "doctor")
    heard = {each["name"]: each["multicast"]["hearsOthers"] for each in report.events("interface")}
    assert heard == {"lo": False, "eth0": False, "eth1": False, "eth2": True}


def test_a_held_mdns_port_is_warned_of_once_and_taken_when_it_is_free(rig, bob):
    alice = rig.host("alice", family=Family.IPV4)
    holder = hold_mdns_port(alice)
    listener = listen(alice)
    assert "5353" in listener.wait_for_event("warning", code="noDiscovery")["message"]
    watcher = bob.earshot("peers", "--watch", "--json")
    holder.close()
    watcher.wait_for_event("found", peer=peer(listener))
    assert len(listener.events("warning")) == 1


def test_others_are_found_while_the_mdns_port_is_held_and_doctor_names_it(rig, bob):
    alice = rig.host("alice", family=Family.IPV4)
    hold_mdns_port(alice)
    listen(bob)
    finish(alice, "ping", "bob", "--count", "1", "--timeout", "10")
    (diagnosis,) = finish(alice, "doctor").events("diagnosis", cause="cannotSendMulticast")
    assert "another program" in diagnosis["explanation"]


def add_bridge(host, name, number, kind="bridge"):
    """With a carrier, as when a container runs."""
    host.namespace.ip(
        f"link add name inner{number} up type veth peer name outer{number}",
        f"link set outer{number} up",
        f"link add name {name} up type {kind}",
        f"link set outer{number} master {name}",
        f"address add 172.{17 + number}.0.1/16 dev {name}",
    )


@pytest.mark.parametrize("names", ["docker0", "br-{:012x}", "lab{}"])
def test_the_lan_comes_before_bridges_in_the_link_and_for_guests(rig, bob, names):
    alice = rig.host("alice", rig.network(is_dead_end=True), up=False)
    for number in range(12 if "{" in names else 1):
        add_bridge(alice, names.format(number), number)
    lan = alice.plug_into(rig.lan)
    app = start(alice, "ui", "--guests", "--no-browser")
    assert urlsplit(app.wait_for_event("guests")["url"]).hostname == lan.ipv4
    assert lan.ipv4 in ready(app)["link"]
    finish(bob, "ping", ready(app)["link"], "--count", "1")


def test_the_network_with_the_default_route_comes_first(rig, bob):
    alice = rig.host("alice", dead_ends=10)
    alice.namespace.ip(f"route add default via {bob.ipv4}")
    app = start(alice, "ui", "--guests", "--no-browser")
    assert urlsplit(app.wait_for_event("guests")["url"]).hostname == alice.ipv4
    assert alice.ipv4 in ready(app)["link"]


def test_many_addresses_of_one_network_leave_another_in_the_link(rig):
    alice = rig.host("alice", rig.lan, rig.network())
    alice.namespace.ip(*(f"address add 10.1.9.{last}/16 dev eth0" for last in range(1, 11)))
    assert alice.interfaces[1].ipv4 in ready(listen(alice))["link"]


@pytest.mark.parametrize("label", ["eth0:1", "eth0vip", "uplink", "lo"])
def test_an_address_is_used_whatever_its_label(rig, bob, label):
    alice = rig.host("alice", family=Family.IPV4)
    alice.namespace.ip(
        "address flush dev eth0", f"address add {alice.ipv4}/16 dev eth0 label {label}"
    )
    listener = listen(alice)
    assert alice.ipv4 in ready(listener)["link"]
    talk(join(bob, listener), listener)


def with_descriptors(host, limit, *arguments):
    return host.start("prlimit", f"--nofile={limit}", earshot_binary(), *arguments)


@pytest.mark.parametrize(
    "command",
    [
        "id",
        "trusted",
        "demo",
        "peers --timeout 0.1",
        "doctor",
        "ping bob --count 1",
        "send bob file",
        "chat bob",
        "hotspot",
    ],
)
def test_with_few_descriptors_a_command_works_or_says_so(alice, bob, command):
    listen(bob, "--to", "in")
    make_file(alice.home / "file", 10)
    # Below 4, the system's loader fails before the command starts.
    for limit in (*range(4, 49), 128):
        process = with_descriptors(alice, limit, *command.split())
        process.close_input()
        status = process.wait_for_exit()
        said = process.stderr.lower()
        assert status in (0, 1), limit
        assert status == 0 or "open files" in said or "networkmanager" in said, limit
    assert "open files" not in said


def test_many_interfaces_leave_descriptors_for_connections(rig, bob):
    alice = rig.host("alice", dead_ends=16)
    alice.namespace.ip(f"route add default via {bob.ipv4}")
    listener = with_descriptors(alice, 64, "chat", "--accept", "all", "--json")
    listener.wait_for_event("ready")
    assert "open files" in listener.wait_for_event("warning", code="noDiscovery")["message"]
    talk(join(bob, listener), listener)
