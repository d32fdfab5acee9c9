"""Names and trees as people have them: each entry arrives or is reported."""

import os
import socket
import stat
from pathlib import Path

import pytest

from rig import faults
from rig.tools import earshot_binary
from steps import finish
from transfers import (
    KIB,
    MIB,
    TRANSFER_TIMEOUT,
    differences,
    make_file,
    make_folder,
    names,
    receive,
    send,
    wait_until_sent,
)

NOT_UTF8 = os.fsdecode(b"caf\xe9 \xff")
AWKWARD_NAMES = [
    *(" spaces around ", "-rf", ".hidden", "...", "dot.", "back\\slash", "a:b*c?", "CON", "%2e%2e"),
    *("new\nline", "tab\t", "\x1b[2J", "\u202egpj.exe", "\U0001f600", "x" * 255, "\u00e9" * 127),
    *(
        "Case",
        "case",
        "caf\u00e9",
        "cafe\u0301",
        "journal",
        "1",
        NOT_UTF8,
        os.fsdecode(b"caf\xe8 \xff"),
    ),
]


@pytest.fixture
def inbox(bob):
    return bob.home / "inbox"


def skipped_paths(process):
    return sorted(event["path"] for event in process.events("skipped"))


def test_any_legal_name_arrives_inside_a_folder(alice, bob, inbox):
    tree = alice.home / "tree"
    for name in AWKWARD_NAMES:
        make_file(tree / "files" / name, 100)
        make_file(tree / "folders" / name / "inside", 100)
    receive(bob, inbox)
    assert wait_until_sent(send(alice, bob, tree))["files"] == 2 * len(AWKWARD_NAMES)
    assert differences(tree, inbox / "tree") == []


@pytest.mark.parametrize("is_utf8", [True, False], ids=["utf8", "other-bytes"])
def test_any_legal_name_can_be_given_as_an_operand(alice, bob, inbox, is_utf8):
    chosen = [name for name in AWKWARD_NAMES if ("\udcff" not in name) == is_utf8]
    paths = [make_file(alice.home / "files" / name, 100) for name in chosen]
    receive(bob, inbox)
    wait_until_sent(send(alice, bob, *paths))
    assert differences(alice.home / "files", inbox) == []


def test_empty_things_depth_times_and_the_executable_bit_are_kept(alice, bob, inbox):
    tree = alice.home / "tree"
    (tree / "empty folder").mkdir(parents=True)
    make_file(tree / "empty file", 0)
    make_file(tree.joinpath(*["deep"] * 100, "leaf"), KIB)
    make_file(tree / "script", KIB).chmod(0o4755)
    make_file(tree / "read-only/file", KIB).chmod(0o444)
    (tree / "read-only").chmod(0o555)
    entries = [tree, *tree.rglob("*")]
    for number, entry in enumerate(entries):
        os.utime(entry, ns=(0, 10**18 + number * 1_000_000_007))
    receive(bob, inbox)
    wait_until_sent(send(alice, bob, tree))
    assert differences(tree, inbox / "tree") == []
    for entry in entries:
        original, copy = entry.stat(), (inbox / entry.relative_to(alice.home)).stat()
        assert copy.st_mtime_ns == original.st_mtime_ns, entry
        assert copy.st_mode & stat.S_IXUSR == original.st_mode & stat.S_IXUSR, entry
        assert not copy.st_mode & stat.S_ISUID


def test_links_that_stay_inside_arrive_and_other_links_and_special_files_are_reported(
    alice, bob, inbox
):
    tree, secret = alice.home / "tree", make_file(alice.home / "secret", KIB)
    make_file(tree / "sub/file", KIB)
    kept = {"near": "sub/file", "sub/up": "../near", "dir": "sub", "broken": "no", "loop": "loop"}
    refused = {
        "absolute": secret,
        "out": "../secret",
        "sub/far": "../..",
        "sly": "sub/../../secret",
    }
    for name, target in (kept | refused).items():
        (tree / name).symlink_to(target)
    os.mkfifo(tree / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tree / "socket"))
    receiver = receive(bob, inbox, "--once")
    sender = finish(alice, "send", "bob", tree, status=1)
    receiver.wait_for_exit(1)
    missing = [*refused, "fifo", "socket"]
    assert skipped_paths(sender) == sorted(f"tree/{name}" for name in missing)
    assert receiver.wait_for_event("received")["skippedCount"] == len(missing)
    assert differences(tree, inbox / "tree") == only_in(tree / name for name in missing)


def test_unreadable_entries_are_reported_and_the_rest_arrives(alice, bob, inbox):
    tree = alice.home / "tree"
    make_file(tree / "a locked file", KIB).chmod(0)
    make_file(tree / "locked folder/file", KIB).parent.chmod(0)
    make_file(tree / "open", KIB)
    receiver = receive(bob, inbox, "--once")
    powers = "-dac_override,-dac_read_search"  # With these, root can read anything.
    without_powers = "setpriv", f"--bounding-set={powers}", f"--inh-caps={powers}"
    sender = alice.start(*without_powers, earshot_binary(), "send", "bob", tree, "--json")
    for process in (sender, receiver):
        process.wait_for_exit(1)
    assert skipped_paths(sender) == ["tree/a locked file", "tree/locked folder"]
    assert [path.name for path in inbox.rglob("*") if path.is_file()] == ["open"]
    assert differences(tree / "open", inbox / "tree/open") == []


def test_a_clash_gets_a_number_and_nothing_is_written_through_a_link(alice, bob, inbox):
    outside = bob.home / "outside"
    make_file(inbox / "notes.txt", 0).write_text("mine")
    (inbox / "album").mkdir()
    outside.mkdir()
    (inbox / "photos").symlink_to(outside)
    (inbox / "broken").symlink_to(outside / "planted")
    sources = {
        "notes (1).txt": make_file(alice.home / "notes.txt", KIB),
        "notes (2).txt": make_file(alice.home / "other/notes.txt", KIB),
        "album (1)": make_folder(alice.home / "album", files=2, size=KIB),
        "photos (1)": make_folder(alice.home / "photos", files=2, size=KIB),
        "broken (1)": make_file(alice.home / "broken", KIB),
    }
    receive(bob, inbox)
    wait_until_sent(send(alice, bob, *sources.values()))
    for name, source in sources.items():
        assert differences(source, inbox / name) == []
    assert (inbox / "notes.txt").read_text() == "mine"
    assert names(outside) == names(inbox / "album") == []


def test_a_second_send_makes_a_numbered_copy_even_of_the_longest_name(alice, bob, inbox):
    sources = [make_file(alice.home / name, KIB) for name in ("notes.txt", "\u00e9" * 127)]
    receiver = receive(bob, inbox)
    for _ in range(2):
        assert wait_until_sent(send(alice, bob, *sources))["resumedBytes"] == 0
        paths = [Path(path) for path in receiver.wait_for_event("received")["paths"]]
        assert [path.read_bytes() for path in paths] == [path.read_bytes() for path in sources]
    assert paths[0] == inbox / "notes (1).txt"
    assert len(names(inbox)) == 4


def test_the_system_headers_arrive_equal_apart_from_what_is_reported(alice, bob, inbox):
    source = Path("/usr/include")
    receive(bob, inbox)
    sender = send(alice, bob, source)
    status = sender.wait_for_exit(timeout=TRANSFER_TIMEOUT)
    skipped = [source.parent / path for path in skipped_paths(sender)]
    assert status == (1 if skipped else 0)
    assert sender.wait_for_event("sent")["skippedCount"] == len(skipped)
    assert all(path.is_symlink() for path in skipped)
    assert differences(source, inbox / "include") == only_in(skipped)


def test_files_go_both_ways_when_one_host_blocks_incoming_connections(alice, bob):
    faults.block_incoming_connections(alice)
    hosts = alice, bob
    sources = [make_file(host.home / f"from-{host.name}", 4 * MIB) for host in hosts]
    options = "--accept", "all", "--to", "inbox", "--json"
    listener = bob.earshot("chat", *options, terminal=True)
    listener.wait_for_event("ready")
    chats = alice.earshot("chat", "bob", *options, terminal=True), listener
    for chat in chats:
        chat.wait_for_event("joined")
    for chat, source in zip(chats, sources, strict=True):
        chat.write_line(f"/send {source}")
    for chat, source, other in zip(chats, sources, reversed(hosts), strict=True):
        chat.wait_for_event("sent")
        assert differences(source, other.home / "inbox" / source.name) == []


def test_a_host_that_blocks_incoming_connections_can_send(alice, bob, inbox):
    faults.block_incoming_connections(alice)
    source = make_file(alice.home / "film", 4 * MIB)
    receive(bob, inbox)
    wait_until_sent(send(alice, bob, source))
    assert differences(source, inbox / "film") == []


def only_in(paths):
    """How diff reports entries that the copy lacks."""
    return sorted(f"Only in {path.parent}: {path.name}" for path in paths)
