"""Status 0 and "delivered" mean that a line is written out or stored, and a file is fetched."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from rig import faults
from steps import finish, join, listen, peer, ready, shell, texts
from web import Client, admit, serve

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def history(host):
    (path,) = host.home.rglob("history.sqlite")
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


def stored(host):
    with history(host) as database:
        return [text for (text,) in database.execute("SELECT text FROM entries ORDER BY id")]


@pytest.mark.parametrize("output", ["> /dev/full", ">&-", "| true"])
def test_a_line_that_cannot_be_written_out_is_not_confirmed(alice, bob, output):
    shell(bob, f"earshot chat --accept all {output}").wait_for_text("Chatting as")
    sender = finish(alice, "chat", "bob", typed="secret\n", status=1)
    assert sender.events("error", code="unconfirmed")


def test_a_line_is_not_confirmed_while_the_history_is_locked(alice, bob):
    serve(bob, "--accept", "all")
    with history(bob) as database:
        database.execute("BEGIN EXCLUSIVE")
        sender = finish(alice, "chat", "bob", typed="locked out\n", status=1)
    assert "could not store" in sender.stderr
    finish(alice, "chat", "bob", typed="later\n")
    assert stored(bob) == ["later"]


def test_with_a_full_disk_every_confirmed_line_survives_a_kill(alice, bob):
    script = "mkdir disk; mount -t tmpfs -o size=256k none disk; exec earshot ui --home disk"
    owner = shell(bob, f"unshare -m sh -c '{script} --accept all --json'")
    owner.wait_for_event("ready")
    statuses = []
    for letter in "abcdef":
        sender = alice.earshot("chat", ready(owner)["link"])
        sender.write_line(letter * 60_000)
        sender.close_input()
        statuses.append(sender.wait_for_exit())
    copy = bob.home / "history.sqlite"
    with Path(f"/proc/{owner.pid}/cwd/disk/history.sqlite").open("rb") as original:
        owner.kill()
        copy.write_bytes(original.read())
    assert statuses[0] == 0
    assert statuses[-1] == 1
    confirmed = [letter for letter, status in zip("abcdef", statuses, strict=True) if status == 0]
    assert [text[0] for text in stored(bob)] == confirmed


def test_a_line_is_synced_before_it_is_confirmed(alice, bob):
    """A power cut keeps what was synced, so a line whose sync fails must not be confirmed."""
    process, _ = serve(bob, "--accept", "all")
    failing = ("-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:error=EIO")
    bob.start("strace", "-f", "-p", str(process.pid), *failing).wait_for_text("attached")
    sender = finish(alice, "chat", "bob", typed="not synced\n", status=1)
    assert "could not store" in sender.stderr


def test_long_lines_are_kept_whole_or_refused(alice, bob):
    serve(bob, "--accept", "all")
    lines = ["é" * 100_000, "x" * (1 << 20), "y" * (2 << 20), "after"]
    sender = finish(alice, "chat", "bob", typed="\n".join(lines), status=1)
    assert sender.events("left")[0]["unconfirmed"] == 1
    assert "1 MiB" in sender.stderr
    assert stored(bob) == [lines[0], lines[1], "after"]


def test_a_flood_of_lines_is_stored_in_order(alice, bob):
    process, _ = serve(bob, "--accept", "all")
    lines = [f"line {number}" for number in range(3000)]
    finish(alice, "chat", "bob", typed="\n".join(lines))
    process.kill()
    assert stored(bob) == lines
    assert list(bob.home.rglob("history.sqlite-*")) == []


def test_a_line_to_the_group_says_who_has_it(rig, alice, bob):
    carol_host = rig.host("carol")
    _, owner = serve(alice, "--accept", "all")
    news = owner.events()
    hub = listen(bob, "alice", "--no-relay")
    hub.wait_for_event("joined")
    with faults.partition(alice, carol_host):
        join(carol_host, hub, "--accept", "all")
        news.listed("conversations", kind="group", state="connected")
        owner.do("message", conversation="group", text="some")
        entry = news.entry(text="some", status="failed")
        assert entry["deliveredTo"] == ["bob"]
        assert "carol" in entry["problem"]
    news.listed("conversations", name="carol", state="connected")
    owner.do("message", conversation="group", text="all")
    assert news.entry(text="all", status="delivered")["deliveredTo"] == ["bob", "carol"]


def test_a_named_peer_that_leaves_early_gives_status_1(rig, alice, bob):
    staying, leaving = listen(bob), listen(rig.host("carol"))
    sender = join(alice, staying, "carol")
    sender.wait_for_event("joined", peer=peer(leaving))
    leaving.close_input()
    sender.wait_for_event("left", peer=peer(leaving))
    sender.write_line("for both")
    sender.close_input()
    sender.wait_for_exit(1)
    assert texts(staying) == ["for both"]
    assert "carol" in sender.events("error")[0]["message"]


@pytest.mark.parametrize("way", ["preview", "image", "unread", "held", "half"])
def test_a_guests_file_is_delivered_only_when_it_has_been_read(rig, alice, way):
    process, owner = serve(alice, "--guests")
    link = Client(rig.host("phone"), process.wait_for_event("guests")["url"])
    guest, conversation = admit(owner, link)
    news = owner.events()
    picture = PNG + bytes(50_000)
    offers = []
    for name in ("first.png", "second.png"):
        owner.upload({name: picture}, conversation=conversation)
        offers.append(news.entry(status="waiting")["id"])
    path = f"api/files/{offers[0]}/0"
    if way == "preview":
        assert guest.get(f"{path}?preview").body == picture
    elif way == "image":
        assert guest.ask("GET", path, headers={"Sec-Fetch-Dest": "image"}).body == picture
    else:
        connection = guest.connect()
        connection.request("GET", guest.url.path + path)
        connection.sock.recv(1)
        if way == "half":
            connection.sock.recv(16_000)
        if way != "held":
            connection.close()
    assert guest.get(f"api/files/{offers[1]}/0").body == picture
    assert news.entry(status="delivered")["id"] == offers[1]
    entries = owner.get(f"api/entries?conversation={conversation}").json["entries"]
    assert [entry["status"] for entry in entries if entry["id"] == offers[0]] == ["waiting"]
    assert guest.get(path).body == picture
    assert news.entry(status="delivered")["id"] == offers[0]
