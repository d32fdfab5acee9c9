"""Offers from LocalSend devices that are unwanted, broken, or never finished."""

import contextlib
import signal
import ssl
import types

import pytest

from localsend.strict import StrictPeer, describe
from steps import failure, finish, start, wait_until
from transfers import names, receive


@pytest.fixture
def phone(bob):
    return StrictPeer(bob)


@pytest.fixture
def inbox(alice):
    return alice.home / "inbox"


@pytest.fixture
def receiver(alice, inbox):
    return receive(alice, inbox, "--localsend", "--max-size", "10M")


@pytest.mark.parametrize("accept", ["ask", "paired"])
def test_only_a_trusted_certificate_gets_in_unasked(alice, phone, accept):
    receiver = start(alice, "receive", "--localsend", "--accept", accept)
    assert phone.say(alice, "stranger") == 403
    finish(alice, "trust", phone.id, "my phone")
    assert phone.say(alice, "no certificate", anonymous=True) == 403
    assert phone.say(alice, "trusted") == 204
    assert receiver.wait_for_event("message")["peer"] == {
        "id": phone.id,
        "name": "my phone",
        "protocol": "localsend",
    }
    finish(alice, "forget", "my phone")
    wait_until(lambda: phone.say(alice, "forgotten") == 403, "it is a stranger again")


def test_a_sender_with_no_certificate_stays_a_stranger_even_if_its_id_is_trusted(alice, phone):
    receiver = start(alice, "receive", "--localsend")
    assert phone.say(alice, "hello", anonymous=True) == 403
    finish(alice, "trust", receiver.wait_for_event("invitation")["peer"]["id"])
    assert phone.say(alice, "hello", anonymous=True) == 403
    assert receiver.wait_for_event("invitation")["paired"] is False


@pytest.mark.parametrize("ending", ["accept", "decline", "cancel", "hang up"])
def test_a_request_waits_for_its_answer_and_goes_with_its_sender(alice, phone, ending):
    service = start(alice, "serve", "--localsend")
    connection = phone.connect(alice)
    connection.request(
        "POST", "/api/localsend/v2/prepare-upload", phone.offer_body(describe("a", b"1"))
    )
    assert '1 file, 1 byte: "a"' in service.wait_for_event("invitation", kind="files")["wish"]
    if ending == "hang up":
        connection.close()
    else:
        phone.call(alice, "cancel") if ending == "cancel" else finish(alice, ending, "phone")
        assert connection.getresponse().status == (200 if ending == "accept" else 403)
    wait_until(lambda: not finish(alice, "requests").events("invitation"), "the request is gone")


def test_hostile_names_and_numbers_are_refused_whole(alice, phone, inbox, receiver):
    hostile = [
        "../up",
        "/etc/x",
        "a/../../b",
        "",
        ".",
        "a//b",
        "a/",
        "nul\0",
        "x" * 256,
        "d/" * 200 + "x",
    ]
    offers = [describe(name, b"") for name in hostile]
    offers += [
        describe("a", b"", **change)
        for change in ({"size": -1}, {"size": 2**63 - 1}, {"size": "1"}, {"sha256": "no"})
    ]
    assert [phone.offer(alice, describe("fine", b"1"), each).status for each in offers] == [
        400
    ] * len(offers)
    assert phone.offer(alice, describe("big", b"", size=11 << 20)).status == 403
    assert phone.call(alice, "prepare-upload", b"[" * 100_000).status == 400
    assert names(inbox) == []
    assert phone.say(alice, "still there") == 204


def test_nothing_is_replaced_and_files_of_one_name_are_all_kept(alice, phone, inbox, receiver):
    (inbox / "a.jpg").write_bytes(b"mine")
    files = [("a.jpg", b"1"), ("a.jpg", b"2"), ("d", b"3"), ("d/x", b"4"), ("d/x", b"5")]
    permit = phone.offer(alice, *[describe(*each) for each in files])
    assert {
        phone.upload(alice, permit, number, data) for number, (_, data) in enumerate(files)
    } == {200}
    assert (inbox / "a.jpg").read_bytes() == b"mine"
    stored = sorted(path.read_bytes() for path in inbox.rglob("*") if path.is_file())
    assert stored == [b"1", b"2", b"3", b"4", b"5", b"mine"]


def test_a_file_with_a_short_preview_is_a_file(alice, phone, inbox, receiver):
    permit = phone.offer(
        alice, describe("a.txt", b"the whole", fileType="text/plain", preview="the")
    )
    assert phone.upload(alice, permit, 0, b"the whole") == 200
    assert (inbox / "a.txt").read_bytes() == b"the whole"


def test_a_wrong_checksum_stores_nothing_and_the_file_may_come_again(alice, phone, inbox, receiver):
    permit = phone.offer(alice, describe("a", b"right"))
    assert [phone.upload(alice, permit, 0, data) for data in (b"wrong", b"right", b"right")] == [
        422,
        200,
        403,
    ]
    assert (inbox / "a").read_bytes() == b"right"
    permit = phone.offer(alice, describe("b", b"right"))
    assert [phone.upload(alice, permit, 0, b"wrong") for _ in range(3)] == [422] * 3
    assert "checksum" in receiver.wait_for_event("error")["message"]
    assert names(inbox) == ["a"]


@pytest.mark.parametrize("has_whole_file", [False, True])
@pytest.mark.parametrize(
    "mishap", ["cancel", "cut", "longer", "longer in chunks", "shorter in chunks", "stop"]
)
def test_an_unfinished_offer_leaves_only_the_files_that_are_whole(
    alice, phone, inbox, receiver, mishap, has_whole_file
):
    size = 1 << 20
    permit = phone.offer(alice, describe("whole", b"1"), describe("half", bytes(size), sha256=None))
    if has_whole_file:
        assert phone.upload(alice, permit, 0, b"1") == 200
    bodies = {
        "longer": bytes(size + 1),
        "longer in chunks": iter([bytes(size)] * 4),
        "shorter in chunks": iter([b"1"]),
    }
    if mishap in bodies:
        with contextlib.suppress(OSError):
            assert phone.upload(alice, permit, 1, bodies[mishap]) == 400
    else:
        connection = phone.begin_upload(alice, permit, 1, size)
        wait_until(
            lambda: any(each.stat().st_size > 9999 for each in inbox.rglob("*")), "it has begun"
        )
        if mishap == "cancel":
            phone.call(alice, "cancel", sessionId=permit.json["sessionId"])
        elif mishap == "stop":
            receiver.send_signal(signal.SIGTERM)
            receiver.wait_for_exit(1)
        connection.close()
    assert "unfinished" in receiver.wait_for_event("error")["message"]
    assert names(inbox) == ["whole"] * has_whole_file


def test_a_stalled_offer_blocks_nobody_and_is_nobody_elses(rig, alice, phone, inbox, receiver):
    other = StrictPeer(rig.host("eve"), "other")
    permit = phone.offer(alice, describe("a", b"1"), describe("slow", bytes(1000)))
    stalled = phone.begin_upload(alice, permit, 1, 1000)
    assert [phone.offer(alice, describe("more", b"1")).status for _ in range(4)] == [
        200,
        200,
        200,
        429,
    ]
    assert other.upload(alice, permit, 0, b"1") == 403
    assert phone.upload(alice, permit, 0, b"1", anonymous=True) == 403
    other.call(alice, "cancel", sessionId=permit.json["sessionId"])
    assert other.upload(alice, other.offer(alice, describe("b", b"2")), 0, b"2") == 200
    assert (inbox / "b").read_bytes() == b"2"
    stalled.send(bytes(500))
    assert stalled.getresponse().status == 200
    assert phone.upload(alice, permit, 0, b"1") == 200
    assert (inbox / "slow").stat().st_size == 1000


def test_an_alias_stays_text_in_a_terminal(alice, bob):
    receiver = alice.earshot("receive", "--localsend", "--accept", "all", terminal=True)
    receiver.wait_for_text("Receiving into")
    assert StrictPeer(bob, "\x1b[2J" + "é" * 100).say(alice, "\x1b]0;title\x07 end") == 204
    receiver.wait_for_text(" end")
    assert "\x1b[2J" not in receiver.stdout
    assert "\x1b]0" not in receiver.stdout


def test_long_names_that_differ_only_at_their_end_are_numbered_in_time(alice, phone, receiver):
    files = [describe("x" * 220 + str(number // 2), b"", sha256=None) for number in range(12_000)]
    assert len(phone.offer(alice, *files).json["files"]) == 12_000


def test_an_offer_that_is_costly_to_read_is_refused(alice, phone, receiver):
    padded = phone.offer_body(describe("a", b"1"))[:-1] + b',"x":[' + b"0," * 500_000 + b"0]}"
    assert "too many fields" in str(phone.call(alice, "prepare-upload", padded).json)
    assert "too deep" in str(phone.offer(alice, *[describe("a/" * 99 + "x", b"")] * 5000).json)
    assert phone.say(alice, '0,"[\\' * 150_000) == 204


def test_a_text_that_does_not_match_its_checksum_is_refused(alice, phone, receiver):
    text = describe("x.txt", b"other", fileType="text/plain", preview="hello")
    assert phone.offer(alice, text).status == 422


def test_the_folders_of_a_file_that_was_cut_are_not_left_behind(alice, phone, inbox, receiver):
    permit = phone.offer(alice, describe("kept/a", b"1"), describe("gone/too/b", bytes(1 << 20)))
    assert phone.upload(alice, permit, 0, b"1") == 200
    with contextlib.closing(phone.begin_upload(alice, permit, 1, 1 << 20)):
        wait_until(
            lambda: any(path.stat().st_size > 1000 for path in _files(inbox)), "half has come"
        )
    wait_until(lambda: names(inbox) == ["kept"], "what is whole is stored")


def _files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_chosen_interface_is_not_reached_through_another(alice, bob, phone, inbox):
    for step in (
        "link add d0 type veth peer name d1",
        "addr add 10.9.0.1/24 dev d0",
        "link set d0 up",
        "link set d1 up",
    ):
        alice.run("ip", *step.split())
    bob.run("ip", "route", "add", "10.9.0.1", "via", alice.ipv4)
    wait_until(lambda: "state UP" in alice.run("ip", "link", "show", "d0"), "it is up")
    receive(alice, inbox, "--localsend", "--interface", "d0", "--port", "4000")
    with pytest.raises((ConnectionError, ssl.SSLError)):
        phone.say(types.SimpleNamespace(ipv4="10.9.0.1"), "hello")
    # The kernel accepts the connection, and its reset comes before or after the caller knows that.
    refusal = failure(bob, "send", "10.9.0.1:4000", "--text", "hello")
    assert refusal["code"] in ("unreachable", "disconnected")
    finish(alice, "send", "10.9.0.1:4000", "--text", "hello", "--ephemeral")
