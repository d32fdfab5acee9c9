"""Exchanging files and texts with other implementations of LocalSend's protocol."""

import os
import signal
import threading

import pytest

from localsend.published import Daemon, cli_receive, cli_send
from localsend.strict import StrictPeer, describe
from rig.faults import drop_multicast, limit_rate
from steps import failure, finish, peer_id, ready, start, stop, trust_each_other, wait_until
from transfers import differences, make_file, names, receive, wait_for_progress
from web import Client, serve


def peers(host, *options):
    return [each["peer"] for each in finish(host, "peers", "--localsend", *options).events("found")]


def test_files_go_both_ways_with_localsendd(alice, bob):
    daemon = Daemon(bob)
    sources = [
        make_file(alice.home / name, size)
        for name, size in [("é & #1.txt", 3 << 20), ("empty.png", 1)]
    ]
    os.utime(sources[0], (0, 1_600_000_000))
    sent = finish(alice, "send", "Bob", *sources, "--localsend").events("sent")[0]
    assert (sent["files"], sent["peer"]["protocol"]) == (2, "localsend")
    assert [differences(each, daemon.inbox / each.name) for each in sources] == [[], []]
    assert (daemon.inbox / sources[0].name).stat().st_mtime == 1_600_000_000

    receiver = receive(alice, alice.home / "inbox", "--localsend")
    wait_until(lambda: [each["port"] for each in daemon.devices()] == [53317], "it knows the port")
    daemon.send("alice", *[daemon.inbox / each.name for each in sources]).wait_for_exit(0)
    receiver.wait_for_event("received", files=2, peer=sent["peer"])
    assert [differences(each, alice.home / "inbox" / each.name) for each in sources] == [[], []]


def test_files_and_texts_go_both_ways_with_localsend_cli(alice, bob):
    other = cli_receive(bob, bob.home / "inbox", "--pin", "4711")
    source = make_file(alice.home / "notes.txt", 100_000)
    assert failure(alice, "send", bob.ipv4, source, "--localsend")["code"] == "pinNeeded"
    finish(alice, "send", "localsend-cli@bob", source, "--localsend", "--pin", "4711")
    assert differences(source, bob.home / "inbox/notes.txt") == []
    finish(alice, "send", bob.ipv4, "--text", "hello", "--localsend", "--pin", "4711")
    other.wait_for_text('"text": "hello"')

    receiver = receive(alice, alice.home / "inbox", "--localsend", "--once")
    cli_send(bob, alice, bob.home / "inbox/notes.txt").wait_for_exit(0)
    receiver.wait_for_exit(0)
    assert differences(source, alice.home / "inbox/notes.txt") == []


def test_folders_and_texts_go_both_ways_with_a_strict_device(alice, bob):
    phone = StrictPeer(bob)
    contents = {"trip/a.png": b"a" * 70_000, "trip/sub/empty": b""}
    for name, data in contents.items():
        (alice.home / name).parent.mkdir(parents=True, exist_ok=True)
        (alice.home / name).write_bytes(data)
    assert peers(alice) == [{"id": phone.id, "name": "phone", "protocol": "localsend"}]
    finish(alice, "send", "phone", "trip", "--localsend")
    finish(alice, "send", "phone", "--text", "two\nlines", "--localsend")
    assert (phone.files, phone.texts) == (contents, ["two\nlines"])

    receiver = receive(alice, alice.home / "inbox", "--localsend")
    phone.announce()
    assert phone.wait_for_device()["alias"] == "alice"
    permit = phone.offer(alice, *[describe(name, data) for name, data in contents.items()])
    assert [
        phone.upload(alice, permit, number, iter([data]))
        for number, data in enumerate(contents.values())
    ] == [200, 200]
    assert differences(alice.home / "trip", alice.home / "inbox/trip") == []
    assert phone.say(alice, "hé\n") == 204
    receiver.wait_for_event("message", text="hé\n", private=True, peer={"id": phone.id})


def test_what_does_not_arrive_is_never_called_sent(alice, bob):
    phone = StrictPeer(bob)
    (alice.home / "trip/empty").mkdir(parents=True)
    (alice.home / "trip/link").symlink_to("a")
    for name in ("a", "b"):
        make_file(alice.home / "trip" / name, 10)
    phone.unwanted = {"trip/b", "b"}
    sender = finish(alice, "send", "phone", "trip", "--localsend", status=1)
    assert sorted(each["path"] for each in sender.events("skipped")) == [
        "trip/b",
        "trip/empty",
        "trip/link",
    ]
    assert failure(alice, "send", "phone", "trip/b", "--localsend")["code"] == "declined"
    phone.corrupts = True
    assert "checksum" in failure(alice, "send", "phone", "trip/a", "--localsend")["message"]
    assert phone.calls[-1] == "cancel"
    identity = alice.home / ".local/share/earshot/identity"
    assert failure(alice, "send", "phone", identity, "--localsend")["code"] == "notPermitted"


def test_ctrl_c_frees_the_other_device(alice, bob):
    phone = StrictPeer(bob)
    limit_rate(alice, megabits_per_second=20)
    sender = alice.earshot(
        "send", "phone", make_file(alice.home / "film", 32 << 20), "--localsend", "--json"
    )
    wait_for_progress(sender)
    sender.send_signal(signal.SIGINT)
    sender.wait_for_exit(1)
    assert "cancel" in phone.calls
    assert phone.files == {}


def test_a_pin_is_asked_for_on_a_terminal(alice, bob):
    phone = StrictPeer(bob)
    phone.pin = "12&4"
    sender = alice.earshot("send", "phone", "--text", "hi", "--localsend", terminal=True)
    for question, typed in [("wants a PIN", "1"), ("the PIN is wrong", " 12&4 ")]:
        sender.wait_for_text(question)
        sender.write_line(typed)
    sender.wait_for_exit(0)
    assert phone.texts == ["hi"]


def test_a_name_is_pinned_to_its_certificate_until_it_is_forgotten(alice, bob):
    phone = StrictPeer(bob)
    finish(alice, "send", "phone", "--text", "first", "--localsend")
    phone.renew_certificate()
    assert (
        failure(alice, "send", "phone", "--text", "secret", "--localsend", "--timeout", "1")["code"]
        == "wrongIdentity"
    )
    finish(alice, "forget", "phone")
    finish(alice, "send", "phone", "--text", "second", "--localsend")
    assert phone.texts == ["first", "second"]


def test_an_alias_or_a_claimed_fingerprint_cannot_stand_for_a_paired_device(rig, alice, bob):
    trust_each_other(alice, bob)
    impostor = StrictPeer(rig.host("eve"), "bob")
    assert (
        failure(alice, "send", "bob", "--text", "secret", "--localsend", "--timeout", "1")["code"]
        == "notFound"
    )
    _, page = serve(alice, "--localsend")
    impostor.announce(fingerprint=peer_id(bob).upper())
    listed = page.events().listed("conversations", protocol="localsend")
    assert (listed["id"], listed["isPaired"]) == (impostor.id, False)
    assert "NOT the paired" in listed["warning"]
    assert page.post("trust", conversation=impostor.id).status == 400
    assert impostor.texts == []


def test_nothing_goes_to_another_certificate_at_the_same_address(alice, bob):
    phone = StrictPeer(bob)
    _, page = serve(alice, "--localsend")
    news = page.events()
    conversation = news.listed("conversations", protocol="localsend")["id"]
    phone.renew_certificate()
    page.do("message", conversation=conversation, text="secret")
    assert "Another device answers" in news.entry(status="failed")["problem"]
    assert "prepare-upload" not in phone.calls


def test_plain_http_is_used_only_when_it_is_asked_for(alice, bob):
    daemon = Daemon(bob, "--no-encryption")
    make_file(alice.home / "note", 10)
    _, page = serve(alice, "--localsend", "--home", "other")
    assert page.events().listed("conversations", protocol="localsend")["takesFiles"] is False
    assert "--allow-http" in failure(alice, "send", "bob", "note", "--localsend")["message"]
    assert names(daemon.inbox) == []
    finish(alice, "send", "bob", "note", "--localsend", "--allow-http")
    finish(alice, "send", bob.ipv4, "note", "--localsend", "--allow-http")
    assert len(names(daemon.inbox)) == 2


def test_two_earshot_devices_list_each_other_once_and_use_their_own_protocol(alice, bob):
    receiver = receive(bob, bob.home / "inbox", "--localsend")
    assert peers(alice) == [{"id": ready(receiver)["id"], "name": "bob"}]
    make_file(alice.home / "note", 10)
    for name in ("bob", bob.ipv4):
        assert (
            "protocol"
            not in finish(alice, "send", name, "note", "--localsend").events("sent")[0]["peer"]
        )


def test_both_work_when_localsend_has_the_port_on_this_host(alice, bob):
    daemon, phone = Daemon(alice, alias="real"), StrictPeer(bob)
    receiver = receive(alice, alice.home / "inbox", "--localsend")
    phone.announce()
    ports = {}
    while len(ports) < 2:
        found = phone.wait_for_device()
        ports[found["alias"]] = found["port"]
    assert ports["real"] == 53317
    assert phone.say(alice, "hello", port=ports["alice"]) == 204
    receiver.wait_for_event("message", text="hello")
    finish(bob, "send", "real", make_file(bob.home / "note", 10), "--localsend")
    assert names(daemon.inbox) == ["note"]


def test_a_look_around_does_not_lead_devices_away_from_the_service(alice, bob):
    daemon = Daemon(bob)
    service = start(alice, "serve", "--localsend", "--accept", "all")
    assert "bob" in [each["name"] for each in peers(alice)]
    finish(alice, "send", "bob", make_file(alice.home / "note", 10), "--localsend")
    wait_until(lambda: [each["port"] for each in daemon.devices()] == [53317], "it knows the port")
    daemon.send("alice", daemon.inbox / "note").wait_for_exit(0)
    service.wait_for_event("received")


def test_an_address_works_with_no_multicast(rig, alice, bob):
    phone = StrictPeer(bob, port=4000)
    drop_multicast(rig.lan)
    finish(alice, "send", f"{bob.ipv4}:4000", "--text", "hello", "--localsend")
    assert phone.texts == ["hello"]


def test_it_keeps_to_the_chosen_interfaces(alice, bob):
    phone = StrictPeer(bob)
    receive(alice, alice.home / "inbox", "--localsend", "--interface", "lo")
    assert [each["name"] for each in peers(alice, "--interface", "lo")] == ["alice"]
    finish(alice, "send", bob.ipv4, "--text", "x", "--localsend", "--interface", "lo", status=2)
    with pytest.raises(OSError, match=r"EOF|reset"):
        phone.say(alice, "hello")
    assert (phone.announcements, phone.calls) == ([], [])


def test_a_hidden_device_is_there_only_for_those_that_it_trusts(rig, alice, bob):
    trusted, stranger = StrictPeer(bob), StrictPeer(rig.host("eve"), "other")
    finish(alice, "trust", trusted.id.upper(), "phone")
    service = start(alice, "serve", "--localsend", "--hidden", "--accept", "all")
    stranger.announce()
    Client(alice, ready(service)["url"]).events().listed("conversations", name="other")
    trusted.announce()
    trusted.wait_for_device()
    assert trusted.say(alice, "hello") == 204
    with pytest.raises(OSError, match=r"EOF|reset"):
        stranger.say(alice, "hello")
    assert "alice" not in [each["alias"] for each in stranger.announcements]
    assert set(stranger.calls) == {"info"}


def test_a_job_waits_for_a_trusted_device(alice, bob):
    service = start(alice, "serve", "--localsend")
    phone = StrictPeer(bob)
    finish(alice, "trust", phone.id, "phone")
    stop(service)
    service = start(alice, "serve")
    finish(alice, "send", "phone", "--text", "for later", "--queue")
    Client(alice, ready(service)["url"]).do("localsend", isOn=True)
    wait_until(lambda: not finish(alice, "outbox").events("job"), "the outbox is empty")
    assert phone.texts == ["for later"]


def test_the_page_switches_it_on_for_good_trusts_a_device_and_asks_for_its_pin(alice, bob, pages):
    phone = StrictPeer(bob)
    phone.pin = "4711"
    page = pages.owner(alice)
    page.click("Settings")
    page.click("LocalSend", role="switch")
    page.click("Close")
    page.device("phone", "LocalSend")
    page.choose("phone")
    page.pick(make_file(alice.home / "photo.png", 1000))
    page.click("Retry", within=page.entry("wants a PIN"))
    page.press("4711", "\n")
    page.wait_for_mark("photo.png", "Delivered")
    page.say("hello")
    page.wait_for_mark("hello", "Delivered")
    assert (list(phone.files), phone.texts) == (["photo.png"], ["hello"])
    page.click("Trust")
    page.confirm("Trust device", "Trust")
    page.find("button", "Forget pairing")
    page.open("about:blank")
    stop(page.process)

    start(alice, "ui")
    wait_until(lambda: phone.announcements[-1]["port"] == 53317, "it is on again")
    assert phone.say(alice, "no question") == 204


def test_a_group_key_rules_it_out(alice):
    finish(alice, "key", "group.key")
    for command in ("receive", "ui", "peers"):
        assert (
            "--key-file"
            in finish(alice, command, "--localsend", "--key-file", "group.key", status=2).stderr
        )


def test_looking_for_devices_does_not_give_a_hidden_one_away(alice, bob):
    phone = StrictPeer(bob)
    start(alice, "serve", "--localsend", "--hidden")
    assert [each["name"] for each in peers(alice)] == ["phone"]
    assert {each["alias"] for each in phone.announcements} == {"Earshot"}
    finish(alice, "send", "phone", "--text", "hello", "--localsend")


def test_a_text_that_nobody_answers_is_left_on_the_screen(alice, bob):
    phone, closed = StrictPeer(bob), threading.Event()
    prepare = phone._prepare
    phone._prepare = lambda *offer: (prepare(*offer), closed.wait(20))[0]
    error = failure(alice, "send", bob.ipv4, "--text", "hi", "--localsend", "--timeout", "2")
    closed.set()
    assert error["code"] == "unconfirmed"
    assert "cancel" not in phone.calls


def test_addresses_of_earshot_devices_work_whatever_is_allowed(alice, bob):
    port = ready(receive(bob, bob.home / "inbox"))["port"]
    own = ready(receive(alice, alice.home / "inbox", "--home", "other"))["port"]
    for address in (bob.ipv4, f"{bob.ipv4}:{port}", f"[::1]:{own}", f"localhost:{own}"):
        finish(alice, "send", address, "--text", "hi", "--localsend", "--allow-http")


def test_an_alias_cannot_pose_as_the_start_of_an_id(alice, bob):
    phone = StrictPeer(bob, alias="ab12cd34ef")
    error = failure(alice, "send", "ab12cd34ef", "--text", "hi", "--localsend", "--timeout", "2")
    assert (error["code"], phone.texts) == ("notFound", [])


def test_a_device_that_is_trusted_later_gets_in_while_this_one_is_hidden(alice, bob):
    phone = StrictPeer(bob)
    _, page = serve(alice, "--localsend", "--hidden")
    phone.announce()
    page.do("trust", conversation=page.events().listed("conversations", protocol="localsend")["id"])
    assert phone.say(alice, "hello") == 204


def test_a_file_that_the_other_device_cannot_store_does_not_stop_the_rest(alice, bob):
    daemon = Daemon(bob)
    (alice.home / "a").touch()
    make_file(alice.home / "b", 10)
    assert "could not store a" in failure(alice, "send", "bob", "a", "b", "--localsend")["message"]
    assert "b" in names(daemon.inbox)
