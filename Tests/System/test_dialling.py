"""The ways to name a peer, and the errors when it cannot be had."""

import pytest

from rig import faults
from steps import failure, finish, join, listen, peer, peer_id, peer_names, ready, start, talk


@pytest.mark.parametrize("form", ["other case", "decomposed", "id", "start of id"])
def test_a_discovered_peer_is_named_by(rig, form):
    listener = listen(rig.host("alice"), "--name", "Zoë")
    forms = {
        "other case": "ZOË",
        "decomposed": "Zoe\u0308",
        "id": peer(listener)["id"],
        "start of id": peer(listener)["id"][:8],
    }
    caller = join(rig.host("bob"), listener, by=forms[form])
    assert peer(listener)["id"][:8] in caller.stderr


@pytest.mark.parametrize("form", ["ipv4", "ipv6", "link"])
def test_with_no_multicast_a_peer_is_reached_by(rig, form):
    alice, bob = rig.host("alice"), rig.host("bob")
    faults.drop_multicast(rig.lan)
    listener = listen(alice, "--port", "4567")
    forms = {
        "ipv4": f"{alice.ipv4}:4567",
        "ipv6": f"[{alice.ipv6}%{bob.interface.name}]:4567",
        "link": ready(listener)["link"],
    }
    talk(join(bob, listener, by=forms[form]), listener)


def test_a_hidden_chat_is_not_listed_and_its_link_works(rig):
    hidden = listen(rig.host("alice"), "--hidden")
    listen(rig.host("carol"))
    bob = rig.host("bob")
    assert peer_names(finish(bob, "peers"), "found") == ["carol"]
    talk(join(bob, hidden, by=ready(hidden)["link"]), hidden)


def test_an_ambiguous_name_lists_the_candidates_and_invites_none(rig):
    twins = [listen(host, "--name", "twin") for host in rig.hosts(2)]
    bob = rig.host("bob")
    watcher = bob.earshot("peers", "--watch", "--json")
    for twin in twins:
        watcher.wait_for_event("found", peer=peer(twin))
    error = failure(bob, "chat", "twin")
    assert error["code"] == "ambiguous"
    for twin in twins:
        assert peer(twin)["id"][:8] in error["message"]
        assert twin.events("joined") == []


def test_an_unknown_name_lists_who_is_nearby(rig):
    listen(rig.host("alice"))
    error = failure(rig.host("bob"), "chat", "alcie", "--timeout", "2")
    assert error["code"] == "notFound"
    assert "Nearby: alice" in error["message"]


def test_a_name_means_the_oldest_listener_that_takes_a_chat(rig):
    alice = rig.host("alice")
    start(alice, "pair")
    oldest, newest = listen(alice), listen(alice)
    bob = rig.host("bob")
    assert peer_names(finish(bob, "peers"), "found") == ["alice"]
    talk(join(bob, oldest), oldest)
    assert newest.events("joined") == []


def test_an_ignored_invitation_times_out(rig):
    person = rig.host("alice").earshot("chat", terminal=True)
    person.wait_for_text("Chatting as")
    assert failure(rig.host("bob"), "chat", "alice", "--timeout", "3")["code"] == "timedOut"
    person.wait_for_text("The request from")


def test_a_firewalled_peer_is_unreachable(rig):
    alice = rig.host("alice")
    faults.block_incoming_connections(alice)
    listen(alice)
    error = failure(rig.host("bob"), "chat", "alice", "--timeout", "3")
    assert error["code"] == "unreachable"
    assert "firewall" in error["message"]


def test_another_key_than_the_link_names_is_a_wrong_identity(rig):
    listener = listen(rig.host("alice"))
    link = ready(listener)["link"].replace(peer(listener)["id"], peer_id(rig.host("carol")))
    assert failure(rig.host("bob"), "chat", link)["code"] == "wrongIdentity"
    assert listener.events("joined") == []


def test_a_port_that_is_taken_is_named(rig):
    alice = rig.host("alice")
    listen(alice, "--port", "4567")
    assert "4567" in failure(alice, "chat", "--port", "4567")["message"]


def test_ping_shows_the_path_and_prompts_nobody(rig):
    alice = rig.host("alice")
    listener = start(alice, "chat")
    pongs = finish(rig.host("bob"), "ping", "alice", "--count", "3").events("pong")
    port = ready(listener)["port"]
    assert [pong["peer"] for pong in pongs] == [peer(listener)] * 3
    assert pongs[0]["address"] in (f"{alice.ipv4}:{port}", f"[{alice.ipv6}%eth0]:{port}")
    assert [event.name for event in listener.events()] == ["ready"]
