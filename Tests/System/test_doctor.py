"""The cause that `doctor` names under each fault."""

import pytest

from rig import Family, faults, python_zeroconf
from steps import SERVICE_TYPE, copy_home, finish, listen, pair, peer, ready


def cause(host, *arguments):
    (diagnosis,) = finish(host, "doctor", *arguments).events("diagnosis")
    assert diagnosis["explanation"]
    assert diagnosis["advice"]
    return diagnosis["cause"]


def test_a_healthy_network_with_its_interfaces_and_paths(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    bob.plug_into(rig.network(), up=False)
    listener = listen(alice)
    report = finish(bob, "doctor")
    assert report.events("diagnosis", cause="none")
    heard = {"hearsOthers": True}
    assert report.events("interface", name="eth0", reasonSkipped=None, multicast=heard)
    assert report.events("interface", name="eth1", reasonSkipped="it is switched off")
    (device,) = report.events("device", peer=peer(listener), discovered=True)
    connected = [route["address"] for route in device["routes"] if "milliseconds" in route]
    assert f"{alice.ipv4}:{ready(listener)['port']}" in connected


def test_no_network(rig):
    assert cause(rig.host("bob", up=False)) == "noNetwork"


def test_it_says_when_it_cannot_tell(rig):
    assert cause(rig.host("bob")) == "unknown"


def test_another_service_type(rig):
    listen(rig.host("alice"), "--service", "other")
    assert cause(rig.host("bob")) == "nobodyAdvertises"


def test_a_firewall_that_lets_no_multicast_out(rig):
    bob = rig.host("bob")
    bob.run(
        "nft",
        "add table inet wall; add chain inet wall out { type filter hook output priority 0; };"
        " add rule inet wall out udp dport 5353 drop",
    )
    assert cause(bob) == "cannotSendMulticast"


def test_a_firewall_that_lets_no_multicast_in(rig):
    listen(rig.host("alice"))
    bob = rig.host("bob")
    faults.block_incoming_multicast(bob)
    assert cause(bob) == "incomingMulticastBlocked"


def test_a_peer_that_takes_no_connections(rig):
    alice = rig.host("alice")
    faults.block_incoming_connections(alice)
    listen(alice)
    assert cause(rig.host("bob")) == "connectionsBlocked"


def test_a_network_that_drops_multicast_shown_by_a_link(rig):
    faults.drop_multicast(rig.lan)
    listener = listen(rig.host("alice"))
    assert cause(rig.host("bob"), ready(listener)["link"]) == "networkDropsMulticast"


def test_a_network_that_drops_multicast_shown_by_a_paired_device(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    pair(alice, bob)
    faults.drop_multicast(rig.lan)
    listen(alice)
    assert cause(bob) == "networkDropsMulticast"


def test_a_copied_home(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    listen(alice)
    copy_home(alice, bob)
    assert cause(bob) == "copiedIdentity"


def test_an_advertisement_with_another_key(rig):
    alice = rig.host("alice")
    port = ready(listen(alice, "--hidden"))["port"]
    txt = {"es.v": "1", "es.id": "ab" * 32, "es.in": "cd" * 16, "es.n": "alice"}
    python_zeroconf.publish(alice, "alice", SERVICE_TYPE, port, txt)
    assert cause(rig.host("bob")) == "wrongIdentity"


@pytest.mark.parametrize("has_router", [False, True], ids=["no route", "a default route"])
def test_two_subnets_on_one_link(rig, has_router):
    alice, bob = (rig.host(name, family=Family.IPV4) for name in ("alice", "bob"))
    alice.namespace.ip("address flush dev eth0", "address add 192.168.7.2/24 dev eth0")
    if has_router:
        bob.namespace.ip("route add default via 10.1.9.9")
    listen(alice)
    assert cause(bob) == "differentSubnets"


@pytest.mark.parametrize(
    "commands",
    [
        ["route add 10.1.0.0/17 dev vpn0"],
        ["route add default dev vpn0 table 7", "rule add lookup 7"],
        ["route add 10.1.0.1/32 dev vpn0"],
        ["route add prohibit 10.1.0.0/17"],
    ],
    ids=["a narrower route", "a rule", "one host", "a kill switch"],
)
@pytest.mark.parametrize("filters", [0, 1], ids=["heard", "not even heard"])
def test_a_vpn_whose_route_covers_the_lan(rig, commands, filters):
    alice, bob = (rig.host(name, family=Family.IPV4) for name in ("alice", "bob"))
    bob.namespace.ip(
        "link add name vpn0 up multicast off type veth peer name far",
        "link set far up",
        "address add 10.99.0.2/24 dev vpn0",
        *commands,
    )
    bob.namespace.set_sysctl("net/ipv4/conf/all/rp_filter", filters)
    assert cause(bob, ready(listen(alice))["link"]) == "routeCoversNetwork"


def test_two_interfaces_on_one_network_are_no_vpn(rig):
    alice = rig.host("alice", family=Family.IPV4)
    faults.block_incoming_connections(alice)
    listen(alice)
    assert cause(rig.host("bob", rig.lan, rig.lan, family=Family.IPV4)) == "connectionsBlocked"
