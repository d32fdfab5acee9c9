"""Members that cannot reach each other, and the example that is built on groups."""

import itertools
import signal
from pathlib import Path

from rig import faults
from rig.tools import REPOSITORY
from steps import join, listen, peer, say, talk, texts, wait_until_joined

FLEET = REPOSITORY / ".build/examples/debug/Fleet"
OPEN = ("--accept", "all", "--everyone")


def test_a_link_moves_between_relays_and_back_to_the_network(rig):
    alice_host, carol_host = rig.host("alice"), rig.host("carol")
    bob = listen(rig.host("bob"))
    with faults.partition(alice_host, carol_host):
        alice, carol = join(alice_host, bob, *OPEN), join(carol_host, bob, *OPEN)
        alice.wait_for_event("path", peer=peer(carol), path="relay", via=peer(bob))
        carol.wait_for_event("joined", peer=peer(alice))
        say(alice, "first", carol)
        dave = join(rig.host("dave"), bob, *OPEN)
        for member in (alice, carol):
            member.wait_for_event("joined", peer=peer(dave))
        bob.kill()
        say(alice, "second", carol)
        alice.wait_for_event("path", peer=peer(carol), path="relay", via=peer(dave))
    alice.wait_for_event("path", peer=peer(carol), path="network")
    say(alice, "third", carol)
    assert texts(carol) == ["first", "second", "third"]


def test_the_ends_of_a_chain_of_four_talk_and_hear_each_others_goodbye(rig):
    hosts = rig.hosts(4)
    for one, other in ((0, 2), (0, 3), (1, 3)):
        faults.partition(hosts[one], hosts[other])
    chats = [listen(hosts[0])]
    for host in hosts[1:]:
        chats.append(join(host, chats[-1], *OPEN))
    wait_until_joined(chats[0], chats[3])
    talk(chats[0], chats[3])
    chats[0].close_input()
    chats[0].wait_for_exit(0)
    chats[3].wait_for_event("left", peer=peer(chats[0]))


def test_a_relays_memory_never_holds_what_it_passes_on(rig):
    door, yard, office = rig.hosts(3)
    faults.partition(yard, office)
    relay, _ = door.start(FLEET, "board", "door"), yard.start(FLEET, "board", "yard")
    dashboard = office.start(FLEET, "dashboard")
    dashboard.wait_for_text("yard: exposure 50, brightness 50")
    dashboard.write_line("yard 177")
    dashboard.wait_for_text("yard: exposure 177, brightness 177")
    memory = b"".join(writable_memory(relay.pid))
    assert bytes([50]) * 1000 in memory, "its own pictures"
    assert bytes([177]) * 1000 not in memory


def writable_memory(pid):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    with Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
        for place, permissions, *_ in map(str.split, maps):
            start, end = (int(bound, 16) for bound in place.split("-"))
            if permissions.startswith("rw") and end - start <= 64 << 20:
                memory.seek(start)
                yield memory.read(end - start)


def test_a_fleet_is_watched_and_commanded_and_a_board_stops_gracefully(rig):
    hosts = rig.hosts(3)
    boards = [
        host.start(FLEET, "board", name)
        for host, name in zip(hosts, ("door", "yard"), strict=False)
    ]
    dashboard = hosts[2].start(FLEET, "dashboard")
    dashboard.wait_for_text("door: exposure 50, brightness 50 | yard: exposure 50, brightness 50")
    dashboard.write_line("yard 200")
    dashboard.wait_for_text("yard: exposure 200, brightness 200")
    for board, number in zip(boards, itertools.cycle((signal.SIGTERM, signal.SIGINT))):
        board.send_signal(number)
        board.wait_for_exit(0)
    dashboard.wait_for_text("No cameras.")
    assert "out of reach" not in dashboard.stdout
