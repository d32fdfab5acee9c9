"""`send --update`, `share` and `get`, and paths as desktops hand them over."""

import os

import pytest

from rig import faults
from rig.meters import wire_bytes
from steps import failure, finish, identity_file, listen, shell, start
from transfers import (
    KIB,
    MIB,
    differences,
    make_file,
    make_folder,
    names,
    receive,
    wait_for_progress,
    wait_until_sent,
)


def overwrite(path, offset):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(255 - b for b in os.pread(file.fileno(), 3, offset)), offset)


def test_three_bytes_cost_a_block_even_after_the_receiver_has_restarted(alice, bob, tmp_path):
    source, inbox = make_file(tmp_path / "film", 32 * MIB), tmp_path / "inbox"
    first = receive(bob, inbox, "--once")
    finish(alice, "send", "bob", source)
    first.wait_for_exit(0)
    listen(bob, "--to", inbox)
    overwrite(source, 9 * MIB)
    before = wire_bytes(alice)
    (sent,) = finish(alice, "send", "bob", source, "--update").events("sent")
    assert sent["resumedBytes"] == 32 * MIB - 128 * KIB
    assert wire_bytes(alice) - before < 32 * MIB / 100
    assert names(inbox) == ["film"]
    assert differences(source, inbox / "film") == []


@pytest.mark.parametrize(("answer", "count"), [("y", 3), ("n", 5)])
def test_a_person_is_told_how_many_files_a_stranger_would_replace(
    alice, bob, tmp_path, answer, count
):
    source, inbox = make_folder(tmp_path / "photos", files=3, size=KIB), tmp_path / "inbox"
    receiver = bob.earshot("receive", "--to", inbox, terminal=True, environment={"TERM": "dumb"})
    sender = alice.earshot("send", "bob", source, "--json")
    receiver.wait_for_text("wants to send")
    receiver.write_line("y")
    wait_until_sent(sender)
    for name in ("file0", "file1"):
        overwrite(source / "part0" / name, 0)
    sender = alice.earshot("send", "bob", source, "--update", "--json")
    receiver.wait_for_text("wants to update")
    receiver.write_line("y")
    receiver.wait_for_text("would replace 2 files")
    receiver.write_line(answer)
    wait_until_sent(sender)
    assert len(names(inbox / "photos/part0")) == count
    assert len(sender.events("keptBoth")) == count - 3


def test_both_sides_say_that_an_edited_file_is_kept(alice, bob, tmp_path):
    source, inbox = make_file(tmp_path / "notes.txt", KIB), tmp_path / "inbox"
    receiver = receive(bob, inbox)
    finish(alice, "send", "bob", source)
    (inbox / "notes.txt").write_text("mine")
    sender = finish(alice, "send", "bob", source, "--update")
    assert [event["path"] for event in sender.events("keptBoth")] == ["notes.txt"]
    receiver.wait_for_event("keptBoth", path="notes (1).txt")
    assert (inbox / "notes.txt").read_text() == "mine"
    assert differences(source, inbox / "notes (1).txt") == []


def test_an_update_with_no_copy_to_go_to_says_so(alice, bob, tmp_path):
    source = make_file(tmp_path / "notes.txt", KIB)
    receive(bob, tmp_path / "inbox")
    alice.earshot("send", "bob", source, "--update").wait_for_text("this is a new copy")
    (sent,) = finish(alice, "send", "bob", source, "--update").events("sent")
    assert sent["foundEarlierCopy"]


def test_a_locked_folder_fails_an_update_before_anything_is_replaced(alice, bob, tmp_path):
    source, inbox = tmp_path / "d", tmp_path / "inbox"
    files = [make_file(source / folder / "file", KIB) for folder in ("free", "locked")]
    # Or root could write there all the same.
    unprivileged = "setpriv --bounding-set -dac_override"
    receiver = shell(bob, f"{unprivileged} earshot receive --accept all --to {inbox} --json")
    receiver.wait_for_event("ready")
    finish(alice, "send", "bob", source)
    delivered = files[0].read_bytes()
    (inbox / "d/locked").chmod(0o555)
    for file in files:
        overwrite(file, 0)
    assert "d/locked cannot be" in failure(alice, "send", "bob", source, "--update")["message"]
    assert (inbox / "d/free/file").read_bytes() == delivered


def test_a_share_is_listed_fetched_resumed_and_updated(alice, bob, tmp_path):
    shared, inbox = tmp_path / "logs", tmp_path / "inbox"
    big = make_file(shared / "day 1/big", 8 * MIB)
    sharer = start(bob, "share", shared, "--accept", "all")
    entries = finish(alice, "get", "bob", "--list").events("entry")
    assert [(each["path"], each["bytes"]) for each in entries] == [
        ("day 1", 0),
        ("day 1/big", 8 * MIB),
    ]
    with faults.limit_rate(bob, megabits_per_second=5):
        getter = alice.earshot("get", "bob", "--to", inbox, "--json")
        wait_for_progress(getter)
        getter.kill()
    (received,) = finish(alice, "get", "bob", "--to", inbox).events("received")
    assert received["resumedBytes"] > 0
    assert received["paths"] == [str(inbox / "logs")]
    sharer.wait_for_event("sent")
    overwrite(big, 0)
    finish(alice, "get", "bob", "--to", inbox, "--update")
    finish(alice, "get", "bob", "day 1/big ", "--to", inbox)
    assert names(inbox) == ["big", "logs"]
    assert differences(shared, inbox / "logs") == []


def test_a_share_needs_consent_and_gives_out_no_key(alice, bob, tmp_path):
    sharer = start(bob, "share", bob.home)
    assert failure(alice, "get", "bob", "--list")["code"] == "declined"
    sharer.kill()
    start(bob, "share", bob.home, "--accept", "all")
    key = identity_file(bob).relative_to(bob.home)
    listed = finish(alice, "get", "bob", "--list").events("entry")
    assert str(key.parent) in (paths := [each["path"] for each in listed])
    assert str(key) not in paths
    assert "private key" in failure(alice, "get", "bob", key, "--to", tmp_path)["message"]
    assert "no such file" in failure(alice, "get", "bob", "missing", "--to", tmp_path)["message"]
    assert names(tmp_path) == []


@pytest.mark.parametrize("form", ["{uri}", "{uri}\r\n", "{path}/", "{path} ", " {path}"])
def test_a_path_may_come_as_a_desktop_hands_it_over(alice, bob, tmp_path, form):
    source, inbox = make_file(tmp_path / "Küche #1.txt", KIB), tmp_path / "in box"
    receive(bob, form.format(uri=inbox.as_uri(), path=inbox))
    finish(alice, "send", "bob", form.format(uri=source.as_uri(), path=source))
    assert differences(source, inbox / source.name) == []
