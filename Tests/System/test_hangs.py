"""Members and paths that stand still hold nothing up for good."""

import pytest

from rig import Family, faults
from steps import finish, listen, peer, shell, start
from transfers import MIB, differences, make_file


@pytest.mark.parametrize("state", ["frozen", "blocked"])
def test_one_stuck_member_holds_up_no_lines_to_the_others(rig, alice, bob, state):
    counting = shell(bob, "earshot chat --accept all --stay | head -n 400 | wc -l")
    stuck = listen(rig.host("carol")) if state == "frozen" else None
    if stuck is None:
        shell(rig.host("carol"), "earshot chat --accept all | sleep 100")
    sender = start(alice, "chat", "bob", "carol")
    for name in ("bob", "carol"):
        sender.wait_for_event("joined", peer={"name": name})
    if stuck:
        stuck.freeze()
    sender.write(("x" * 100_000 + "\n") * 400, timeout=90)
    sender.close_input()
    counting.wait_for_text("400", timeout=90)
    left = sender.wait_for_event("left", peer={"name": "carol"})
    assert left["local"]
    assert 330 < left["unconfirmed"] < 400
    sender.wait_for_exit(1)


@pytest.mark.parametrize("largest", [1400, 700])
def test_a_file_crosses_a_path_that_drops_large_packets(rig, alice, bob, largest):
    for host in (alice, bob):
        host.interface.send_single_segments()
    faults.drop_large_packets(rig.lan, over=largest)
    original = make_file(alice.home / "photo", 2 * MIB)
    start(bob, "receive", "--accept", "all", "--to", "in")
    finish(alice, "send", "bob", "photo")
    assert differences(original, bob.home / "in/photo") == []


def test_a_pipe_outlasts_another_machine_with_its_address(rig):
    alice, bob, twin = (rig.host(name, family=Family.IPV4) for name in ("alice", "bob", "twin"))
    waiting = start(bob, "pipe", "--accept", "all")
    calling = alice.earshot("pipe", "bob", "--json")
    calling.wait_for_event("joined", peer=peer(waiting))
    twin.namespace.ip(f"address add {bob.ipv4}/16 dev eth0")
    hardware = twin.run("ip", "-brief", "link", "show", "eth0").split()[2]
    # As when the twin has won the race to answer for the address.
    alice.namespace.ip(f"neighbour replace {bob.ipv4} lladdr {hardware} dev eth0 nud permanent")
    calling.write("during")
    calling.wait_for_event("interrupted")
    # Twice as long as a pipe waits for a peer whose port is closed.
    finish(twin, "ping", "alice", "--timeout", "6", status=1)
    twin.namespace.ip(f"address del {bob.ipv4}/16 dev eth0")
    alice.namespace.ip(f"neighbour del {bob.ipv4} dev eth0")
    for process in (calling, waiting):
        process.close_input()
    for process in (calling, waiting):
        process.wait_for_exit(0)
    assert waiting.stdout == "during"
