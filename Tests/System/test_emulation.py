"""Under qemu-user, as in a container of another architecture. It refuses some socket options."""

import platform

import pytest

from rig import Family
from rig.tools import earshot_binary
from steps import finish, listen, peer


def emulated(host, *arguments):
    return host.start(f"qemu-{platform.machine()}", earshot_binary(), *arguments, "--json")


@pytest.mark.parametrize("family", [Family.IPV4, Family.IPV6])
def test_an_emulated_device_finds_and_is_found(rig, family):
    alice, bob = rig.host("alice", family=family), rig.host("bob", family=family)
    listener = listen(bob)
    ours = emulated(alice, "chat", "bob", "--accept", "all")
    ours.wait_for_event("joined", peer=peer(listener))
    finish(bob, "ping", "alice", "--count", "1")
    assert not ours.events("warning")


def test_the_demo_runs_emulated(alice):
    emulated(alice, "demo").wait_for_event("done", messages=6)


def test_the_demo_tells_of_no_introduction_when_nobody_was_found(alice):
    rules = "table inet t { chain in { type filter hook input priority 0; udp dport 5353 drop; }; }"
    alice.namespace.run("nft", "-f", "-", script=rules + "\n")
    demo = alice.earshot("demo", "--timeout", "1")
    demo.wait_for_exit(1)
    assert "did not finish" in demo.stderr
    assert demo.stdout == ""
