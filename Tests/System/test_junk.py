"""Bytes that mean nothing do no harm to a chat."""

import contextlib
import random
import socket

from rig import Capture, Family
from steps import join, listen, ready, talk

MDNS_GROUP = ("224.0.0.251", 5353)
UDP_PAYLOAD_OFFSET = 14 + 20 + 8
# A question whose name is a pointer to itself.
NAME_LOOP = bytes.fromhex("0000 0000 0001 0000 0000 0000 c00c 000c 0001")


def test_junk_and_silence_on_the_port(rig):
    alice, noisy = rig.host("alice"), rig.host("noisy")
    listener = listen(alice)
    member = join(rig.host("bob"), listener)
    chance = random.Random(1)
    junk = [b"", b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01\xff\xff", b"\x16\x03\x01\x00\x40\x01"]
    for start in junk * 10:
        connection = noisy.open_socket()
        connection.connect((alice.ipv4, ready(listener)["port"]))
        with contextlib.suppress(ConnectionError):
            connection.sendall(start + chance.randbytes(chance.choice([0, 10, 5000])))
    talk(member, listener)
    talk(join(rig.host("carol"), listener), listener)
    assert listener.events("interrupted") == []


def test_random_cut_and_altered_mdns_packets(rig):
    alice, bob, noisy = (rig.host(name, family=Family.IPV4) for name in ("alice", "bob", "noisy"))
    watcher = alice.earshot("peers", "--watch", "--json")
    with Capture(rig.lan) as capture:
        listener = listen(alice)
        member = join(bob, listener)
    real = [packet.frame[UDP_PAYLOAD_OFFSET:] for packet in capture.packets if packet.is_mdns]
    sender = noisy.open_socket(kind=socket.SOCK_DGRAM)
    sender.bind(("", MDNS_GROUP[1]))
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(noisy.ipv4))
    chance = random.Random(2)
    for _ in range(20):
        packets = [b"", NAME_LOOP, chance.randbytes(chance.randrange(9000))]
        for packet in chance.choices(real, k=15):
            altered = bytearray(packet)
            altered[chance.randrange(len(altered))] = chance.randrange(256)
            packets += [packet[: chance.randrange(len(packet))], altered]
        for packet in packets:
            sender.sendto(packet, MDNS_GROUP)
        # This also paces the bursts, which would otherwise overflow the socket unread.
        talk(member, listener)
    newcomer = listen(rig.host("carol"))
    watcher.wait_for_event("found", peer={"id": ready(newcomer)["id"]})
    talk(join(rig.host("dave"), listener, by=ready(listener)["id"]), listener)
