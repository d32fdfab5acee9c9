"""Pairing, the list of trusted devices, and group keys."""

import re
import stat

import pytest

from steps import (
    compare_digits,
    copy_home,
    failure,
    finish,
    identity_file,
    join,
    listen,
    pair,
    peer,
    peer_id,
    start,
    talk,
    wait_until_joined,
)


def trusted(host):
    return [event["peer"] for event in finish(host, "trusted").events("trusted")]


class TestPairing:
    def test_both_confirm_the_same_digits_and_then_need_no_prompt(self, alice, bob):
        sides = compare_digits(alice, bob)
        (digits,) = {side.events("code")[0]["digits"] for side in sides}
        assert re.fullmatch(r"\d{6}", digits)
        for side in sides:
            side.write_line("y")
        for side in sides:
            side.wait_for_event("paired")
            side.wait_for_exit(0)
        assert trusted(alice) == [{"id": peer_id(bob), "name": "bob"}]
        assert trusted(bob) == [{"id": peer_id(alice), "name": "alice"}]
        listener = start(alice, "chat")
        talk(join(bob, listener), listener)

    @pytest.mark.parametrize("answers", ["yn", "ny"], ids=["caller", "listener"])
    def test_nothing_is_paired_after_a_no_from(self, alice, bob, answers):
        sides = dict(zip(answers, compare_digits(alice, bob), strict=True))
        for answer in "yn":
            sides[answer].write_line(answer)
        for side in sides.values():
            side.wait_for_event("error", code="declined")
            side.wait_for_exit(1)
        assert trusted(alice) == trusted(bob) == []


class TestTrustedDevices:
    def test_a_running_listener_follows_trust_and_forget(self, alice, bob):
        listener = start(alice, "chat", "--accept", "paired")
        assert failure(bob, "chat", "alice")["code"] == "notPaired"
        finish(alice, "trust", peer_id(bob))
        caller = join(bob, listener)
        talk(caller, listener)
        finish(alice, "forget", peer_id(bob)[:8])
        for side in (listener, caller):
            side.wait_for_event("left", reason="forgotten")
        assert trusted(alice) == []
        assert failure(bob, "chat", "alice")["code"] == "notPaired"

    def test_devices_trusted_at_the_same_moment_are_all_kept(self, alice):
        ids = [f"{number}" * 64 for number in range(1, 9)]
        for process in [alice.earshot("trust", each) for each in ids]:
            process.wait_for_exit(0)
        assert sorted(device["id"] for device in trusted(alice)) == ids

    def test_forgetting_an_unknown_device_lists_the_known(self, alice):
        finish(alice, "trust", "1" * 64, "printer")
        error = failure(alice, "forget", "scanner")
        assert error["code"] == "notFound"
        assert "printer" in error["message"]

    def test_auto_invites_only_whom_it_would_let_in(self, rig, alice, bob):
        pair(alice, bob)
        stranger = listen(rig.host("carol"))
        one, other = (start(host, "chat", "--auto", "--accept", "paired") for host in (alice, bob))
        talk(one, other)
        assert stranger.events("joined") == []


class TestStrangerWithAPairedName:
    def test_is_not_let_in(self, rig, alice, bob):
        pair(alice, bob)
        person = alice.earshot("chat", terminal=True)
        stranger = start(rig.host("mallory"), "chat", "alice", "--name", "bob")
        person.wait_for_text("NOT the paired device of that name) wants to chat")
        person.write_line("/decline")
        stranger.wait_for_event("error", code="declined")

    def test_is_marked_and_is_not_sent_to(self, rig, alice, bob):
        pair(alice, bob)
        stranger = listen(rig.host("mallory"), "--name", "bob")
        alice.earshot("peers", "--watch").wait_for_text("NOT the paired device of that name")
        caller = start(alice, "chat", "bob")
        real = start(bob, "chat")
        wait_until_joined(caller, real)
        assert stranger.events("joined") == []


class TestStoresThatDisagree:
    def test_a_forgotten_device_is_told_to_pair_again(self, alice, bob):
        pair(alice, bob)
        finish(alice, "forget", "bob")
        listener = start(alice, "chat", "--accept", "paired")
        error = failure(bob, "chat", "alice")
        assert error["code"] == "notPaired"
        assert "forgotten" in error["message"]
        pair(alice, bob)
        talk(join(bob, listener), listener)

    def test_a_new_identity_is_explained_and_the_advice_works(self, alice, bob):
        pair(alice, bob)
        identity_file(alice).unlink()
        listener = start(alice, "chat")
        error = failure(bob, "chat", "alice", "--timeout", "2")
        assert "new identity" in error["message"]
        assert listener.events("invitation") == []
        (advice,) = re.findall(r'"earshot (forget \w+)"', error["message"])
        finish(bob, *advice.split())
        pair(alice, bob)
        talk(join(bob, listener), listener)

    def test_machines_with_a_copied_home_meet_and_are_warned(self, alice, bob):
        listener = start(alice, "chat")
        copy_home(alice, bob)
        caller = join(bob, listener)
        assert peer(caller)["id"] == peer(listener)["id"]
        talk(caller, listener)
        for side in (caller, listener):
            warning = side.wait_for_event("warning", code="copiedIdentity")
            assert 'Delete the file "identity"' in warning["message"]


class TestGroupKey:
    def test_a_key_is_private_and_is_never_overwritten(self, alice):
        finish(alice, "key", "group.key")
        path = alice.home / "group.key"
        key = path.read_bytes()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert "group.key" in failure(alice, "key", "group.key")["message"]
        assert path.read_bytes() == key

    def test_only_holders_get_in(self, rig, alice, bob):
        ours, theirs = alice.home / "ours.key", alice.home / "theirs.key"
        for path in (ours, theirs):
            finish(alice, "key", path)
        listener = start(alice, "chat", "--key-file", ours)
        outsider = rig.host("carol")
        assert failure(outsider, "chat", "alice")["code"] == "wrongKey"
        assert failure(outsider, "chat", "alice", "--key-file", theirs)["code"] == "wrongKey"
        talk(join(bob, listener, "--key-file", ours), listener)
        assert len(listener.events("joined")) == 1

    def test_a_missing_or_damaged_key_file_is_named(self, alice):
        (alice.home / "damaged.key").write_text("password\n")
        for name in ("missing.key", "damaged.key"):
            assert name in failure(alice, "chat", "--key-file", name)["message"]
