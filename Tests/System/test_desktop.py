"""The service on a desktop: systemd, notifications, the launcher and file managers."""

import contextlib
from urllib.parse import urlsplit

import pytest

from rig.desktop import Desktop
from rig.systemd import UserManager
from rig.tools import REPOSITORY
from steps import failure, finish, peer_id, ready, start, trust_each_other, wait_until
from web import Client


@pytest.fixture
def manager(bob):
    with contextlib.closing(UserManager(bob)) as manager:
        yield manager


def test_the_unit_starts_at_boot_takes_its_options_and_comes_back_after_a_crash(
    alice, bob, manager
):
    trust_each_other(alice, bob)
    (bob.home / ".config/earshot").mkdir(parents=True)
    (bob.home / ".config/earshot/service.env").write_bytes(
        b"OPTIONS=--accept paired --to inbox \r\n"
    )
    manager.boot()
    assert failure(bob, "requests")["code"] == "noService"
    manager.control("enable", "--now", "earshot")
    # Starting has waited for the socket.
    finish(bob, "requests")
    (alice.home / "note").write_text("hello")
    finish(alice, "send", "bob", "note")
    assert (bob.home / "inbox/note").read_text() == "hello"
    assert failure(alice, "send", "bob", "note", "--ephemeral")["code"] == "notPaired"

    manager.control("kill", "--signal=KILL", "earshot")
    finish(alice, "send", "bob", "--text", "after a crash")
    manager.shut_down()
    manager.boot()
    finish(alice, "send", "bob", "--text", "after a boot")
    assert [each["text"] for each in finish(bob, "history", "after").events("entry")] == [
        "after a crash",
        "after a boot",
    ]
    manager.control("stop", "earshot")
    assert manager.control("show", "--value", "--property=Result", "earshot") == "success"


def test_the_launcher_starts_the_service_opens_its_page_and_leaves_no_process(bob, manager):
    desktop = Desktop(bob)
    bob.environment["PATH"] = f"{manager.programs}:{bob.environment['PATH']}"
    manager.boot()
    (bob.home / "-a photo").write_text("x")
    assert bob.run(REPOSITORY / "Packaging/earshot-open", "-a photo") == ""
    assert manager.control("is-active", "earshot") == "active"
    wait_until(lambda: len(desktop.opened) == 1, "the browser is opened")
    opener = Client(bob, desktop.opened[0])
    page = opener.at(opener.get("").headers["Location"])
    assert '"-a photo"' in next(page.events().each("overview"))["selection"]["label"]


def test_the_launchers_are_valid(bob):
    for name in ("applications", "Thunar/sendto"):
        assert (
            bob.run("desktop-file-validate", REPOSITORY / f"Packaging/share/{name}/earshot.desktop")
            == ""
        )


def test_a_request_is_accepted_and_its_files_are_opened_from_notifications(alice, bob):
    desktop = Desktop(bob)
    service = start(bob, "serve", "--to", "inbox")
    (alice.home / "note").write_text("hello")
    sender = alice.earshot("send", "bob", "note")
    desktop.daemon.wait_for_text("wants to send 1 file, 5 bytes")
    desktop.choose("Accept")
    sender.wait_for_exit(0)
    desktop.daemon.wait_for_text("Files from alice")
    wait_until(lambda: desktop.count == 1, "the request is taken down")
    desktop.choose("Open")
    wait_until(lambda: desktop.opened == [str(bob.home / "inbox")], "the folder is opened")

    sender = alice.earshot("send", "bob", "--text", "not wanted", "--json")
    desktop.daemon.wait_for_text("wants to send a text")
    desktop.choose("Decline")
    assert sender.wait_for_event("error")["code"] == "declined"
    assert service.events("message") == []


def test_a_peers_words_stay_text_in_a_notification_also_with_a_new_daemon(alice, bob):
    desktop = Desktop(bob)
    service = start(bob, "serve", "--accept", "all")
    finish(alice, "send", "bob", "--text", "first")
    desktop.daemon.wait_for_text("Text from alice")
    desktop.daemon.kill()
    desktop.start_daemon()
    text = '<a href="http://x/">a</a> &amp; <img src="/etc/passwd"/>\x1b[2J\uffff'
    finish(alice, "send", "bob", "--text", text, "--name", "<b>boss")
    desktop.daemon.wait_for_text("boss")
    desktop.choose("Open")
    wait_until(lambda: len(desktop.opened) == 1, "the page is opened")
    assert urlsplit(desktop.opened[0]).fragment == peer_id(alice)
    assert ready(service)["url"] not in desktop.opened[0]
    message = desktop.dismiss_all()[0]["message"]
    assert "&lt;b&gt;boss" in message
    assert '&lt;a href="http://x/"&gt;a&lt;/a&gt; &amp;amp; &lt;img' in message
    assert not {"<", "\x1b"} & set(message)
