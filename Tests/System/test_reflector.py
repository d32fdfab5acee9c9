"""Two networks, with a router between them that reflects mDNS and answers from its cache."""

import pytest

from rig import Avahi, WaitError
from steps import finish, listen, peer


def test_behind_a_reflector_a_live_device_stays_listed_and_a_killed_one_goes(rig):
    networks = rig.lan, rig.network()
    alice, bob = (rig.host(name, net) for name, net in zip(("alice", "bob"), networks, strict=True))
    router = rig.host("router", *networks)
    router.namespace.set_sysctl("net/ipv4/ip_forward", 1)
    for host, gateway in zip((alice, bob), router.interfaces, strict=True):
        host.namespace.ip(f"route add default via {gateway.ipv4}")
    Avahi(router, settings="reflector.conf")
    watcher, listener = bob.earshot("peers", "--watch", "--json"), listen(alice)
    watcher.wait_for_event("found", peer=peer(listener))
    finish(bob, "ping", "alice", "--count", "1")
    with pytest.raises(WaitError):
        watcher.wait_for_event("lost", timeout=30)
    listener.kill()
    watcher.wait_for_event("lost", peer=peer(listener))
    assert not finish(bob, "peers").events("found")
    assert len(watcher.events("found")) == 1
