"""What a stranger can cost a listener is bounded."""

import contextlib
import resource
import socket
import ssl
import struct

import pytest

from python_peer.identity import ALPN, Identity
from rig import Family
from steps import join, listen, ready, talk, wait_until
from transfers import MIB

CONNECTIONS = 1000
ADVERTISEMENTS = 2000
MDNS_GROUP = ("224.0.0.251", 5353)


@pytest.fixture(autouse=True)
def _room_for_many_sockets():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def connect(host, target, listener):
    connection = host.open_socket()
    connection.connect((target.ipv4, ready(listener)["port"]))
    return connection


def client_hello(context):
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


def advertisement(number, address):
    """A whole and plausible one, of a device that does not exist."""

    def name(*labels):
        return b"".join(bytes([len(label)]) + label.encode() for label in labels) + b"\0"

    def record(owner, kind, data):
        return owner + struct.pack(">HHIH", kind, 1, 4500, len(data)) + data

    service, label = ("_earshot", "_tcp", "local"), f"fake{number}"
    instance, host = name(label, *service), name(label, "local")
    text = ("es.v=1", f"es.id={number:064x}", f"es.in={number:032x}", f"es.n={label}", "chat=1")
    return (
        struct.pack(">6H", 0, 0x8400, 0, 4, 0, 0)
        + record(name(*service), 12, instance)
        + record(instance, 33, struct.pack(">3H", 0, 0, 9) + host)
        + record(instance, 16, name(*text, "pad=" + "x" * 200)[:-1])
        + record(host, 1, socket.inet_aton(address))
    )


@pytest.mark.measures_memory
def test_an_honest_peer_gets_through_floods_of_connections_and_advertisements(rig):
    alice, bob, noisy = (rig.host(name, family=Family.IPV4) for name in ("alice", "bob", "noisy"))
    listener, watcher = listen(alice), alice.earshot("peers", "--watch", "--json")
    member = join(rig.host("carol"), listener)
    watcher.wait_for_event("found", peer={"name": "carol"})
    context = Identity(noisy.home / "identity").dialling_context(ALPN)
    hello = client_hello(context)
    announcer = noisy.open_socket(kind=socket.SOCK_DGRAM)
    announcer.bind(("", MDNS_GROUP[1]))
    announcer.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(noisy.ipv4))
    numbers = iter(range(1, ADVERTISEMENTS + 1))
    secured = []

    for count in range(CONNECTIONS):
        connection = connect(noisy, alice, listener)
        match count % 4:
            case 1:
                connection.sendall(hello[:-1])
            case 2:
                connection.sendall(hello)
            case 3:
                # All but the last byte of the largest frame. Its handshake also paces the flood.
                secured.append(context.wrap_socket(connection))
                secured[-1].sendall(b"\x01\xff\xff" + bytes(0xFFFE))
        for _ in range(ADVERTISEMENTS // CONNECTIONS):
            number = next(numbers)
            announcer.sendto(advertisement(number, noisy.ipv4), MDNS_GROUP)
            # Paced, or the kernel would drop most of the flood, and the honest peer's words too.
            if number % 50 == 0:
                watcher.wait_for_event("found", peer={"name": f"fake{number}"})
        if count == CONNECTIONS * 3 // 4:
            newcomer = bob.earshot("chat", "alice", "--json")

    newcomer.wait_for_event("joined", peer={"name": "alice"})
    watcher.wait_for_event("found", peer={"name": "bob"})
    talk(newcomer, listener)
    talk(member, listener)
    assert watcher.events("lost", peer={"name": "carol"}) == []
    assert listener.events("left") == []
    assert listener.usage().descriptors < 300
    for process in (listener, watcher):
        assert process.usage().peak_resident_bytes < 100 * MIB
    wait_until(lambda: listener.usage().descriptors < 40, "the strangers' deadlines have passed")
    for connection in secured:
        connection.close()


def test_running_out_of_descriptors_is_survived(rig, alice, bob):
    listener = listen(alice)
    member = join(bob, listener)
    limit = listener.usage().descriptors + 10
    resource.prlimit(listener.pid, resource.RLIMIT_NOFILE, (limit, limit))
    noisy = rig.host("noisy")
    connections = [connect(noisy, alice, listener) for _ in range(100)]
    assert connections[-1].recv(1) == b"", "One that cannot be held is closed, not left waiting."
    talk(member, listener)

    for connection in connections:
        connection.close()
    wait_until(lambda: listener.usage().descriptors < limit - 5, "the connections are closed")
    talk(join(rig.host("carol"), listener), listener)
    assert listener.events("left") == []
