"""A transfer outlasts freezes and new addresses, and goes on after kills and a full disk."""

import os
import random
import shutil
import signal
import time

import pytest

from rig import faults
from rig.meters import PeakMemory, wire_bytes
from steps import finish, peer_names, wait_until
from transfers import (
    GIB,
    IS_FULL_SIZE,
    KIB,
    MIB,
    differences,
    final_names,
    make_file,
    make_folder,
    names,
    receive,
    scaled,
    send,
    wait_for_progress,
    wait_until_sent,
)

# In Mbit/s. At this rate, the 12 MiB of a test take longer than any wait for an event.
CRAWL = 3


@pytest.fixture
def disk(tmp_path):
    """Room for large files, which pytest would otherwise keep."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def hosts(rig):
    """The sender's host and the receiver's."""
    return rig.host("alice"), rig.host("bob")


def freeze_until_missed(frozen, awake):
    frozen.freeze()
    awake.wait_for_event("interrupted")
    if IS_FULL_SIZE:
        time.sleep(120)  # The length of the fault; nothing is awaited.
    frozen.thaw()
    awake.wait_for_event("resumed")


@pytest.mark.parametrize("side", ["sender", "receiver"])
def test_a_folder_completes_by_itself_after_a_freeze_of_the(hosts, disk, side):
    alice, bob = hosts
    source = make_folder(disk / "photos", files=200, size=64 * KIB)
    receiver = receive(bob, disk / "inbox")
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        freeze_until_missed(*((sender, receiver) if side == "sender" else (receiver, sender)))
    assert wait_until_sent(sender)["files"] == 200
    assert names(disk / "inbox") == ["photos"]
    assert differences(source, disk / "inbox/photos") == []


def test_a_chat_frozen_in_mid_folder_keeps_one_entry_in_each_roster(hosts, disk):
    alice, bob = hosts
    source = make_folder(disk / "photos", files=200, size=64 * KIB)
    options = "--accept", "all", "--to", disk / "inbox", "--json"
    receiver = bob.earshot("chat", *options, terminal=True)
    receiver.wait_for_event("ready")
    sender = alice.earshot("chat", "bob", "--json", terminal=True)
    sender.wait_for_event("joined")
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender.write_line(f"/send {source}")
        wait_for_progress(receiver)
        freeze_until_missed(receiver, sender)
    sender.wait_for_event("sent", files=200)
    receiver.wait_for_event("received", files=200)
    assert differences(source, disk / "inbox/photos") == []
    assert (peer_names(sender, "joined"), peer_names(receiver, "joined")) == (["bob"], ["alice"])
    assert sender.events("left") == receiver.events("left") == []


@pytest.mark.parametrize("first", [0, 1], ids=["sender", "receiver"])
def test_a_transfer_carries_on_when_both_get_new_addresses_after_the(hosts, disk, first):
    alice, bob = hosts
    source = make_file(disk / "film", 16 * MIB)
    receiver = receive(bob, disk / "inbox")
    with faults.limit_rate(alice, megabits_per_second=12):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        hosts[first].interface.change_address()
        # More than had already arrived, so it must have come by the new address.
        wait_for_progress(receiver, receiver.events("progress")[-1]["bytes"] + 3 * MIB)
        for host in hosts:
            host.interface.change_address()
    wait_until_sent(sender)
    assert names(disk / "inbox") == ["film"]
    assert differences(source, disk / "inbox/film") == []


def test_killing_the_sender_and_then_the_receiver_costs_few_bytes(hosts, disk):
    alice, bob = hosts
    size = scaled(64 * MIB, full=5 * GIB)
    source, inbox = make_file(disk / "film", size), disk / "inbox"
    faults.limit_rate(alice, megabits_per_second=scaled(200, full=2000))
    receiver = receive(bob, inbox)

    sender = send(alice, bob, source)
    wait_for_progress(receiver, size // 4)
    sender.kill()
    assert final_names(inbox) == []

    sender = send(alice, bob, source)
    wait_for_progress(receiver, size // 2)
    receiver.kill()
    assert final_names(inbox) == []

    receive(bob, inbox)
    sender.wait_for_exit(1)
    assert wait_until_sent(send(alice, bob, source))["resumedBytes"] >= size // 4
    print(f"On the wire: {wire_bytes(alice) / size:.2%} of the file")
    assert size < wire_bytes(alice) < size * 1.05
    assert names(inbox) == ["film"]
    assert differences(source, inbox / "film") == []


def rewrite_in_place(path):
    """Changes every byte, and keeps the inode, the size and the modification time."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(os.urandom(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_source_that_changed_between_two_tries_starts_over(hosts, disk):
    alice, bob = hosts
    source = make_file(disk / "film", 12 * MIB)
    receiver = receive(bob, disk / "inbox")
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        sender.kill()
    # Until then, the receiver takes the first try to be still running.
    receiver.wait_for_event("interrupted")
    rewrite_in_place(source)
    sender = send(alice, bob, source)
    assert wait_until_sent(sender)["resumedBytes"] == 0
    assert len(sender.events("warning", code="sourceChanged")) == 1
    assert names(disk / "inbox") == ["film"]
    assert differences(source, disk / "inbox/film") == []


@pytest.mark.parametrize(
    "change", [rewrite_in_place, lambda path: os.truncate(path, MIB)], ids=["rewritten", "cut"]
)
def test_a_source_that_changes_while_it_is_read_is_reported_and_not_stored(hosts, disk, change):
    alice, bob = hosts
    # Larger than the sender reads ahead.
    source, steady = make_file(disk / "film", 48 * MIB), make_file(disk / "notes", KIB)
    receiver = receive(bob, disk / "inbox", "--once")
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender = send(alice, bob, source, steady)
        wait_for_progress(receiver)
        change(source)
    for process in (sender, receiver):
        process.wait_for_exit(1)
    assert [event["path"] for event in sender.events("skipped")] == ["film"]
    assert names(disk / "inbox") == ["notes"]
    assert differences(steady, disk / "inbox/notes") == []


@pytest.mark.measures_memory
def test_a_large_file_to_a_slow_receiver_takes_little_memory(hosts, disk):
    alice, bob = hosts
    size = scaled(112 * MIB, full=8 * GIB)
    source = make_file(disk / "film", size)
    receiver = receive(bob, disk / "inbox")
    with faults.limit_rate(bob, megabits_per_second=scaled(400, full=2000)):
        sender = send(alice, bob, source)
        peaks = PeakMemory(sender), PeakMemory(receiver)
        wait_for_progress(receiver)
        receiver.freeze()  # As slow as a receiver gets.
        sender.wait_for_event("interrupted")
        receiver.thaw()
        wait_until_sent(sender)
    peak_bytes = [peak.stop() for peak in peaks]
    print("Peak MiB of the sender and the receiver:", [each // MIB for each in peak_bytes])
    assert max(peak_bytes) < 100 * MIB
    assert differences(source, disk / "inbox/film") == []


@pytest.mark.parametrize(("files", "size"), [(1, 16 * MIB), (256, 64 * KIB)], ids=["one", "many"])
def test_both_sides_name_a_disk_that_fills_and_with_room_it_resumes(hosts, disk, files, size):
    alice, bob = hosts
    source, inbox = make_folder(disk / "photos", files=files, size=size), bob.home / "inbox"
    inbox.mkdir()
    bob.run("mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", inbox)
    receiver = receive(bob, inbox)
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        # The offer fitted when it was accepted.
        bob.run("mount", "-o", "remount,size=8m", inbox)
    for process in (sender, receiver):
        process.wait_for_event("error", code="diskFull")
    sender.wait_for_exit(1)
    assert bob.run("ls", inbox) == ""

    # Room for what is missing, and not for a second copy.
    bob.run("mount", "-o", "remount,size=17m", inbox)
    assert wait_until_sent(send(alice, bob, source))["resumedBytes"] > 0
    assert bob.run("ls", "-A", inbox) == "photos\n"
    bob.run("diff", "-r", source, inbox / "photos")


def test_both_sides_name_a_disk_that_is_too_small_from_the_start(hosts, disk):
    alice, bob = hosts
    source, inbox = make_file(disk / "film", 8 * MIB), bob.home / "inbox"
    inbox.mkdir()
    bob.run("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", inbox)
    receiver = receive(bob, inbox, "--once")
    for process in (send(alice, bob, source), receiver):
        process.wait_for_event("error", code="diskFull")
        process.wait_for_exit(1)
    assert bob.run("ls", inbox) == ""


def test_whenever_the_receiver_is_killed_a_final_name_means_a_whole_copy(hosts, disk):
    alice, bob = hosts
    sources = make_folder(disk / "photos", files=50, size=20 * KIB), make_file(disk / "film", MIB)
    size = 50 * 20 * KIB + MIB
    faults.limit_rate(alice, megabits_per_second=80)
    moments = random.Random(6)

    def assert_only_whole_copies(inbox):
        for name in final_names(inbox):
            assert differences(disk / name.split()[0], inbox / name) == []

    for number in range(scaled(6, full=100)):
        inbox = disk / f"inbox{number}"
        receiver = receive(bob, inbox)
        goal = wire_bytes(bob) + moments.randrange(size)
        sender = send(alice, bob, *sources)
        if number % 3 == 0:
            wait_until(lambda goal=goal: wire_bytes(bob) >= goal, "the bytes had crossed")
        elif number % 3 == 1:
            receiver.wait_for_event("progress", bytes=size)  # While it syncs and renames.
        else:
            sender.wait_for_event("sent")
        receiver.kill()
        assert_only_whole_copies(inbox)

        receiver = receive(bob, inbox)
        if sender.wait_for_exit() != 0:
            assert sender.events("sent") == []
            wait_until_sent(send(alice, bob, *sources))
        assert {"film", "photos"} <= set(names(inbox))
        assert_only_whole_copies(inbox)
        receiver.send_signal(signal.SIGTERM)
        receiver.wait_for_exit(0)


@pytest.mark.parametrize("options", [[], ["--once"]], ids=["listening", "once"])
@pytest.mark.parametrize("side", ["sender", "receiver"])
def test_ctrl_c_in_mid_transfer_is_a_failure_that_can_be_resumed(hosts, disk, side, options):
    alice, bob = hosts
    source, inbox = make_file(disk / "film", 12 * MIB), disk / "inbox"
    receiver = receive(bob, inbox, *options)
    with faults.limit_rate(alice, megabits_per_second=CRAWL):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        (sender if side == "sender" else receiver).send_signal(signal.SIGINT)
        sender.wait_for_exit(1)
        receiver.wait_for_event("error")
    if side == "receiver" or options:
        receiver.wait_for_exit(1)
        receive(bob, inbox)
    assert sender.events("sent") == receiver.events("received") == final_names(inbox) == []
    (sent,) = finish(alice, "send", "bob", source).events("sent")
    assert sent["resumedBytes"] > 0
    assert differences(source, inbox / "film") == []
