"""The key that a device keeps, and the name that it goes by."""

import re
import stat

import pytest

from steps import failure, finish, identity_file, join, listen, peer, peer_id, ready, talk


def test_the_id_stays_the_same_and_its_file_is_private(rig):
    host = rig.host("alice")
    first = peer_id(host)
    assert re.fullmatch("[0-9a-f]{64}", first)
    shown = host.earshot("id")
    shown.wait_for_exit(0)
    assert shown.stdout.split() == ["Name:", "alice", "Peer", "ID:", first]
    assert stat.S_IMODE(identity_file(host).stat().st_mode) == 0o600
    assert stat.S_IMODE(identity_file(host).parent.stat().st_mode) == 0o700


def test_processes_that_start_at_once_agree_on_the_id(rig):
    host = rig.host("alice")
    processes = [host.earshot("id", "--json") for _ in range(8)]
    assert {process.wait_for_event("ready")["id"] for process in processes} == {peer_id(host)}


def test_each_home_has_its_own_id(rig):
    host = rig.host("alice")
    by_variable = host.earshot("id", "--json", environment={"EARSHOT_HOME": "other"})
    other = by_variable.wait_for_event("ready")["id"]
    assert peer_id(host, "--home", "other") == other != peer_id(host)


def test_a_throw_away_id_is_new_each_time_and_is_not_stored(rig):
    host = rig.host("alice")
    assert peer_id(host, "--ephemeral") != peer_id(host, "--ephemeral")
    assert not list(host.home.rglob("identity"))


@pytest.mark.parametrize("bytes_kept", [0, 100], ids=["empty", "cut short"])
def test_a_damaged_identity_is_named_and_not_replaced(rig, bytes_kept):
    host = rig.host("alice")
    peer_id(host)
    path = identity_file(host)
    damaged = path.read_bytes()[:bytes_kept]
    path.write_bytes(damaged)
    assert str(path) in failure(host, "id")["message"]
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "name",
    ["x" * 63, "👩‍👩‍👧 Küche", "a.b.local.", 'back\\slash "=', "bell\a\x1b[2J\u202egnp"],
    ids=["longest", "emoji", "dots", "punctuation", "controls"],
)
def test_a_valid_name_is_kept_exactly_and_can_be_dialled(rig, name):
    listener = listen(rig.host("alice"), "--name", name)
    assert peer(listener)["name"] == name
    talk(join(rig.host("bob"), listener), listener)


@pytest.mark.parametrize(
    "name", ["", "x" * 64, "é" * 32, "\x1b[2J" * 500], ids=["empty", "64", "64 in 32", "2000"]
)
def test_a_bad_name_gets_a_short_and_harmless_error(rig, name):
    process = finish(rig.host("alice"), "chat", "--name", name, status=2)
    assert "1 to 63 bytes" in process.stderr
    assert "\x1b" not in process.stderr
    assert len(process.stderr) < 500


def test_a_long_host_name_is_cut_between_characters(rig):
    assert ready(finish(rig.host("é" * 32), "id"))["name"] == "é" * 31
