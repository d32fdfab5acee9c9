"""Three or more in one chat."""

import itertools

from rig import faults
from steps import (
    IN_GROUP,
    finish,
    join,
    listen,
    peer,
    peer_names,
    say,
    start,
    talk,
    wait_until_joined,
)


def test_guests_are_introduced_and_the_group_outlives_its_founder(rig):
    founder = listen(rig.host("alice"))
    bob, carol = (join(rig.host(name), founder, *IN_GROUP) for name in ("bob", "carol"))
    wait_until_joined(bob, carol)
    say(bob, "to both", founder, carol)
    founder.close_input()
    for guest in (bob, carol):
        guest.wait_for_event("left", peer=peer(founder), reason="left")
    talk(bob, carol)


def test_auto_makes_a_full_mesh(rig):
    hosts = rig.hosts(6)
    members = [listen(host, "--auto", "--wait-for", "5") for host in hosts]
    for sender in members:
        say(sender, "hello", *(member for member in members if member is not sender))
    for host, member in zip(hosts, members, strict=True):
        others = [other.name for other in hosts if other is not host]
        assert peer_names(member, "joined") == peer_names(member, "message") == others


def test_two_who_invite_each_other_join_once(rig):
    alice = listen(rig.host("alice"), "bob")
    bob = listen(rig.host("bob"), "alice")
    talk(alice, bob)
    for member in (alice, bob):
        assert [event.name for event in member.events()] == ["ready", "joined", "message"]


def test_with_no_relay_members_that_cannot_reach_each_other_are_reported_and_join_later(rig):
    bob_host, carol_host = rig.host("bob"), rig.host("carol")
    founder = listen(rig.host("alice"), "--no-relay")
    with faults.partition(bob_host, carol_host):
        bob, carol = join(bob_host, founder, *IN_GROUP), join(carol_host, founder, *IN_GROUP)
        for one, other in itertools.permutations((bob, carol)):
            one.wait_for_event("warning", code="unreachable", peer=peer(other))
        say(founder, "you both hear me", bob, carol)
    wait_until_joined(bob, carol)
    talk(bob, carol)


def test_a_declined_automatic_invitation_is_told_once(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    unwilling = start(alice, "chat")
    eager = listen(bob, "--auto")
    eager.wait_for_event("warning", code="declined", peer=peer(unwilling))
    # Counts, and lets through, each connection that bob opens from now on.
    bob.run(
        "nft",
        "add table inet watch; add chain inet watch out { type filter hook output priority 0; };"
        " add rule inet watch out tcp flags == syn counter",
    )
    # Each reason to try again: the advertisement is heard anew, and retry timers have their turn.
    finish(rig.host("carol"), "ping", "alice", "--count", "20")
    assert "counter packets 0 " in bob.run("nft", "list table inet watch")
    assert len(eager.events("warning")) == 1
    assert unwilling.events("joined") == []
