"""Transfers to and from the disks that people have: cards, sticks and network shares."""

import os
import stat

import pytest

from rig import faults
from rig.disks import has_loop_devices, resize
from rig.meters import wire_bytes
from rig.tools import earshot_binary
from steps import failure, finish, shell
from transfers import (
    GIB,
    KIB,
    MIB,
    differences,
    final_names,
    make_file,
    make_folder,
    names,
    receive,
    send,
    wait_for_progress,
    wait_until_sent,
)
from web import Client, admit, serve


def card(disks, size=64 * MIB):
    if not has_loop_devices() and "CI" not in os.environ:
        pytest.skip("NOT RUN: mounting exFAT needs a loop device, and so root.")
    return disks.exfat(size)


DISKS = {
    "exfat": card,
    "sshfs": lambda disks: disks.sshfs(disks.tmpfs(64 * MIB)),
    "bindfs": lambda disks: disks.bindfs(disks.tmpfs(64 * MIB), "--force-user=nobody"),
}
on_each_disk = pytest.mark.parametrize("mount", DISKS.values(), ids=DISKS.keys())


def hosts(rig):
    return rig.host("alice"), rig.host("bob")


@on_each_disk
def test_a_transfer_resumes_updates_and_leaves_nothing_behind(rig, disks, tmp_path, mount):
    inbox = mount(disks)
    alice, bob = hosts(rig)
    source = make_folder(tmp_path / "photos", files=40, size=200 * KIB)
    receiver = receive(bob, inbox)
    with faults.limit_rate(alice, megabits_per_second=10):
        sender = send(alice, bob, source)
        wait_for_progress(receiver, MIB)
        sender.kill()
    receiver.wait_for_event("interrupted")
    assert wait_until_sent(send(alice, bob, source))["resumedBytes"] >= MIB
    make_file(source / "part0/file7", 200 * KIB)
    (sent,) = finish(alice, "send", "bob", source, "--update").events("sent")
    assert (sent["resumedBytes"], sent["replacedFiles"]) == (39 * 200 * KIB, 1)
    assert names(inbox) == ["photos"]
    assert differences(source, inbox / "photos") == []


@on_each_disk
def test_a_source_there_is_sent_whatever_its_inode_numbers(rig, disks, tmp_path, mount):
    source = make_folder(mount(disks) / "DCIM", files=30, size=300 * KIB)
    alice, bob = hosts(rig)
    receiver = bob.earshot("receive", "--to", tmp_path / "inbox", terminal=True)
    receiver.wait_for_text("earshot://")
    sender = send(alice, bob, source)
    receiver.wait_for_text("Accept?")
    # Out and back, so that a driver which makes inode numbers up may give new ones.
    for file in source.rglob("file*"):
        file.rename(source / "away").rename(file)
    receiver.write_line("y")
    wait_until_sent(sender)
    assert differences(source, tmp_path / "inbox/DCIM") == []


@on_each_disk
def test_an_edit_there_that_leaves_no_trace_is_seen(rig, disks, tmp_path, mount):
    source = make_file(mount(disks) / "film", 32 * MIB)
    alice, bob = hosts(rig)
    receiver = receive(bob, tmp_path / "inbox")
    before = source.stat()
    with faults.limit_rate(alice, megabits_per_second=3):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        with source.open("r+b") as file:
            for offset in (0, 32 * MIB - 8):
                os.pwrite(file.fileno(), os.urandom(8), offset)
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    sender.wait_for_exit(1)
    assert [event["path"] for event in sender.events("skipped")] == ["film"]
    assert names(tmp_path / "inbox") == []


def test_exfat_costs_only_the_entries_that_it_cannot_hold(rig, disks, tmp_path):
    inbox = card(disks)
    alice, bob = hosts(rig)
    source = tmp_path / "trip"
    for name in ("12:30.jpg", "A", "a", "day: 2/photo", "good"):
        make_file(source / name, KIB)
    (source / "link").symlink_to("good")
    receive(bob, inbox)
    sender = finish(alice, "send", "bob", source, make_file(tmp_path / "a:b", KIB), status=1)
    skipped = [event["path"].removeprefix("trip/") for event in sender.events("skipped")]
    assert skipped == ["12:30.jpg", "a", "day: 2", "day: 2/photo", "link"]
    assert (names(inbox), names(inbox / "trip")) == (["a_b", "trip"], ["A", "good"])
    assert differences(source / "A", inbox / "trip/A") == []


@pytest.mark.parametrize("files", [1, 100])
def test_a_share_that_fills_unannounced_fails_and_then_resumes(rig, disks, tmp_path, files):
    backing = disks.tmpfs(64 * MIB)
    inbox = disks.sshfs(backing)
    alice, bob = hosts(rig)
    source = make_folder(tmp_path / "photos", files=files, size=8 * MIB // files)
    receiver = receive(bob, inbox)
    with faults.limit_rate(alice, megabits_per_second=5):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        resize(backing, 7 * MIB + 900 * KIB)
    sender.wait_for_exit(1)
    assert final_names(backing) == []
    resize(backing, 64 * MIB)
    wait_until_sent(send(alice, bob, source))
    assert differences(source, backing / "photos") == []


def test_a_pipe_into_a_file_that_does_not_fit_fails_on_both_sides(rig, disks):
    target = disks.sshfs(disks.tmpfs(16 * KIB)) / "out"
    alice, bob = hosts(rig)
    receiver = shell(bob, f"earshot pipe --accept all < /dev/null > {target}")
    sender = shell(alice, "head -c 20000 /dev/zero | earshot pipe bob")
    for process in (receiver, sender):
        process.wait_for_exit(1)


def test_what_cannot_fit_is_refused_before_the_first_byte(rig, disks, tmp_path):
    inbox = disks.tmpfs(GIB)
    alice, bob = hosts(rig)
    with (tmp_path / "film").open("wb") as file:
        file.truncate(100 * GIB)
    os.utime(tmp_path / "film", (0, 0))
    receive(bob, inbox)
    error = failure(alice, "send", "bob", tmp_path / "film")
    assert error["code"] == "diskFull"
    assert f"more ({99 * GIB + 4 * KIB} bytes)" in error["message"]
    assert wire_bytes(alice) < MIB
    assert names(inbox) == []


def test_an_update_that_cannot_fit_is_refused_before_its_blocks(rig, disks, tmp_path):
    inbox = disks.tmpfs(12 * MIB)
    alice, bob = hosts(rig)
    receive(bob, inbox)
    finish(alice, "send", "bob", make_file(tmp_path / "image", 8 * MIB))
    error = failure(alice, "send", "bob", make_file(tmp_path / "image", 8 * MIB), "--update")
    assert "written beside the old one" in error["message"]
    assert wire_bytes(alice) < 9 * MIB
    assert names(inbox) == ["image"]


def test_read_only_modes_are_kept_and_such_a_copy_can_be_updated(rig, tmp_path):
    alice, bob = hosts(rig)
    source, inbox = tmp_path / "archive", tmp_path / "inbox"
    file = make_file(source / "old/report", KIB)
    modes = {file: 0o444, file.parent: 0o555, source: 0o555}
    # Without the right to ignore permissions, which root has.
    plain = ("setpriv", "--bounding-set=-all", earshot_binary())
    bob.start(*plain, "receive", "--accept", "all", "--to", inbox).wait_for_text("earshot://")
    for _ in range(2):
        make_file(file, KIB)
        for path, mode in modes.items():
            path.chmod(mode)
        finish(alice, "send", "bob", source, "--update")
        assert names(inbox) == ["archive"]
        assert differences(source, inbox / "archive") == []
        for path, mode in modes.items():
            assert stat.S_IMODE((inbox / path.relative_to(tmp_path)).stat().st_mode) == mode


def test_a_disk_that_refuses_to_sync_folders_still_takes_files(rig, tmp_path):
    alice, bob = hosts(rig)
    (inbox := tmp_path / "inbox").mkdir()
    receiver = receive(bob, inbox)
    refusing = ("-P", inbox, "-e", "trace=fsync", "-e", "inject=fsync:error=EINVAL")
    tracer = bob.start("strace", "-f", "-p", str(receiver.pid), *refusing)
    tracer.wait_for_text("attached")
    wait_until_sent(send(alice, bob, make_file(tmp_path / "note", KIB)))
    tracer.wait_for_text("INJECTED")


@pytest.mark.parametrize("call", ["fsync", "close"])
def test_a_failure_that_only_a_last_call_reports_is_no_success(rig, disks, tmp_path, call):
    inbox = disks.bindfs(disks.tmpfs(8 * MIB))
    alice, bob = hosts(rig)
    source = make_folder(tmp_path / "photos", files=20, size=100 * KIB)
    receiver = receive(bob, inbox)
    with faults.limit_rate(alice, megabits_per_second=3):
        sender = send(alice, bob, source)
        wait_for_progress(receiver)
        last = inbox / names(inbox)[0] / "1/part0/file9"
        failing = ("-P", last, "-e", f"trace={call}", "-e", f"inject={call}:error=ENOSPC")
        bob.start("strace", "-f", "-p", str(receiver.pid), *failing).wait_for_text("attached")
    sender.wait_for_event("error", code="diskFull")
    assert final_names(inbox) == []


@on_each_disk
def test_a_guests_upload_replaces_nothing_there(rig, disks, mount):
    inbox = mount(disks)
    (inbox / "photo.jpg").write_bytes(b"mine")
    process, owner = serve(rig.host("alice"), "--guests", "--to", str(inbox))
    guest, _ = admit(owner, Client(rig.host("phone"), process.wait_for_event("guests")["url"]))
    assert guest.upload({"photo.jpg": b"theirs", "trip/a": b"a"}).status == 200
    assert names(inbox) == ["photo (1).jpg", "photo.jpg", "trip"]
    assert (inbox / "photo.jpg").read_bytes() == b"mine"
