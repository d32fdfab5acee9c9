"""The last release, built from its commit: what it has stored opens, and it talks to this build."""

import pytest

from rig import faults
from rig.tools import REPOSITORY
from steps import (
    finish,
    join,
    listen,
    pair,
    peer,
    peer_id,
    say,
    start,
    stop,
    talk,
    texts,
)
from transfers import (
    KIB,
    MIB,
    differences,
    make_file,
    make_folder,
    names,
    receive,
    send,
    wait_for_progress,
    wait_until_sent,
)
from web import serve

RELEASED = REPOSITORY / ".build/released/debug/earshot"


def downgrade(*hosts):
    assert RELEASED.is_file(), "scripts/test builds the last release."
    for host in hosts:
        host.earshot_program = RELEASED
        assert host.run(RELEASED, "--version") == "earshot 0.1.0\n"


def upgrade(*hosts):
    for host in hosts:
        host.earshot_program = None


@pytest.fixture(params=["old calls new", "new calls old"])
def sides(request, alice, bob):
    """The one that calls, and the one that listens."""
    downgrade(alice if request.param == "old calls new" else bob)
    return alice, bob


def test_its_identity_pairings_and_group_key_stay(rig, alice, bob):
    downgrade(alice, bob)
    pair(alice, bob)
    finish(alice, "key", "group.key")
    identity, trusted = peer_id(alice), finish(alice, "trusted").stdout
    upgrade(alice)
    assert (peer_id(alice), finish(alice, "trusted").stdout) == (identity, trusted)
    listener = start(alice, "chat", "--accept", "paired")
    talk(join(bob, listener), listener)
    stop(listener)
    key = ("--key-file", alice.home / "group.key")
    carol = rig.host("carol")
    downgrade(carol)
    listener = listen(alice, *key)
    talk(join(carol, listener, *key), listener)


def test_its_history_opens_whole(alice, bob, tmp_path):
    downgrade(alice, bob)
    pair(alice, bob)
    process, page = serve(alice)
    events = page.events()
    member = start(bob, "chat", "alice")
    member.wait_for_event("joined")
    lines = [f"line {number} é <b>" for number in range(30)]
    for line in lines:
        member.write_line(line)
    conversation = events.entry(text=lines[-1])["conversation"]
    page.do("message", conversation=conversation, text="an answer")
    events.entry(text="an answer", status="delivered")
    wait_until_sent(send(bob, alice, make_file(tmp_path / "photo.jpg", KIB)))
    queries = [f"api/entries?conversation={each}" for each in {"group", peer(member)["id"]}]
    stop(member)
    before = [page.get(query).json["entries"] for query in queries]
    stop(process)

    upgrade(alice)
    _, page = serve(alice)
    after = [page.get(query).json["entries"] for query in queries]
    old, new = ([entry for entries in side for entry in entries] for side in (before, after))
    assert {*lines, "an answer"} <= {entry.get("text") for entry in old}
    assert any("transfer" in entry for entry in old)
    by_id = {entry["id"]: entry for entry in new}
    # Notes, such as who has joined, last only for a run.
    for entry in (entry for entry in old if entry["direction"] != "note"):
        assert is_within(entry, by_id.get(entry["id"], {})), entry


def is_within(old, new):
    """A later release may add fields."""
    if isinstance(old, dict):
        return all(is_within(value, new.get(name)) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_its_partial_transfer_goes_on(alice, bob, tmp_path):
    downgrade(alice, bob)
    source, inbox = make_folder(tmp_path / "films", files=3, size=8 * MIB), tmp_path / "inbox"
    receiver = receive(bob, inbox)
    with faults.limit_rate(alice, megabits_per_second=40):
        sender = send(alice, bob, source)
        wait_for_progress(receiver, 12 * MIB)
        sender.kill()
        receiver.kill()
    upgrade(alice, bob)
    receive(bob, inbox)
    assert wait_until_sent(send(alice, bob, source))["resumedBytes"] >= 12 * MIB
    assert (names(inbox), differences(source, inbox / "films")) == (["films"], [])


def test_they_chat_also_in_a_flood(sides):
    listener = listen(sides[1])
    caller = join(sides[0], listener)
    lines = [str(number) for number in range(3000)]
    for sender, receiver in ((caller, listener), (listener, caller)):
        sender.write("\n".join(lines) + "\n")
        say(sender, "end", receiver)
        assert texts(receiver) == [*lines, "end"]


def test_they_pair(sides):
    caller, other = sides
    pair(other, caller)
    for one, two in (sides, reversed(sides)):
        assert peer_id(two) in finish(one, "trusted").stdout


def test_they_move_files(sides, tmp_path):
    caller, other = sides
    source, inbox = make_folder(tmp_path / "photos", files=150, size=3 * KIB), tmp_path / "inbox"
    make_file(source / "film", 5 * MIB)
    (source / "link").symlink_to("film")
    receive(other, inbox)
    wait_until_sent(send(caller, other, source))
    assert differences(source, inbox / "photos") == []
