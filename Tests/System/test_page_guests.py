"""A phone's browser as a guest, and what others write on both pages."""

import re
import signal

from pages import make_picture
from rig import faults
from steps import listen, ready, start, wait_until
from transfers import MIB, differences, make_file

# With no slash, so that it is also a file's name.
MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


def test_a_phone_joins_chats_trades_files_and_is_removed(pages, rig, alice, bob, tmp_path):
    terminal = listen(bob)
    owner, phone = pages.owner(alice, "--guests"), pages.guest(rig.host("phone"))
    owner.invite("bob")
    terminal.wait_for_event("joined")
    terminal.write_line("not for guests")
    owner.entry("not for guests")

    # The request comes while the code is on show, and can be answered there.
    owner.click("Add a phone")
    assert owner.wait_for_picture("QR code of the guest link") > 0
    owner.find("dialog", text=owner.process.wait_for_event("guests")["url"])
    phone.join(owner, "visitor")

    phone.say("from the phone")
    owner.entry("from the phone")
    owner.say("to the phone")
    phone.entry("to the phone")
    owner.wait_for_mark("to the phone", "Delivered")

    with faults.cut(phone.host):
        phone.say("from the garden")
        phone.find("image", "Sending", within=phone.find("list", text="from the garden"))
    phone.wait_for_mark("from the garden", "Delivered")
    phone.wait_until_gone("image", "Sending")

    photo = make_picture(tmp_path / "photo.png", 48)
    phone.pick(photo)
    assert owner.wait_for_picture("photo.png") == 48
    assert differences(photo, owner.inbox / "photo.png") == []

    ticket = make_file(tmp_path / "ticket.bin", MIB)
    owner.pick(ticket)
    owner.entry("Not downloaded yet")
    phone.click("Download ticket.bin", role="link")
    wait_until((phone.downloads / "ticket.bin").exists, "the file was downloaded")
    assert differences(ticket, phone.downloads / "ticket.bin") == []
    owner.wait_for_mark("ticket.bin", "Delivered")

    (tmp_path / "album").mkdir()
    for number in (2, 10, 1, 3):
        make_file(tmp_path / "album" / f"day{number}", 1)
    owner.pick(tmp_path / "album")
    assert re.findall(r"day(\d+)", phone.entry("album/").text) == ["1", "2", "3", "10"]

    phone.reload()
    phone.entry("to the phone")
    assert "not for guests" not in phone.evaluate("document.body.textContent")
    assert_fits(phone)

    owner.click("Remove guest")
    owner.confirm("Remove guest", "Remove")
    phone.find("paragraph", text="alice removed you")
    owner.device("visitor", "Away")


def test_a_declined_guest_is_told_and_a_guest_can_leave(pages, rig, alice):
    owner, phone = pages.owner(alice, "--guests"), pages.guest(rig.host("phone"))
    phone.ask_to_join(owner, "stranger")
    owner.answer("wants to join", "Decline")
    phone.find("heading", "Not let in")

    phone.join(owner, "visitor")
    phone.click("Leave")
    phone.confirm("Leave", "Leave")
    phone.find("heading", "You have left")
    owner.wait_until_gone("link", text="visitor")


def test_markup_in_names_messages_and_file_names_stays_text(pages, rig, alice, bob, tmp_path):
    owner = pages.owner(alice, "--guests", "--name", f"a{MARKUP}")
    phone = pages.guest(rig.host("phone"))
    message = f"<script>alert(1)</script>{MARKUP}\u202e" + "w" * 300
    file = make_file(tmp_path / f"f{MARKUP}", 10)

    terminal = start(bob, "chat", owner.name, "--name", f"b{MARKUP}")
    owner.prompt(f"b{MARKUP}")
    assert_no_markup(owner)
    owner.answer("wants to chat")
    terminal.wait_for_event("joined")
    terminal.write_line(message)
    owner.entry(message)
    bob.earshot("send", owner.name, file, "--name", f"b{MARKUP}")
    owner.prompt(file.name)
    assert_no_markup(owner)
    owner.answer(file.name)
    owner.find("link", f"Download {file.name}")
    assert_no_markup(owner)

    phone.join(owner, f"g{MARKUP}")
    phone.find("heading", owner.name)
    for sender, receiver, tag in ((phone, owner, "up"), (owner, phone, "down")):
        sender.say(tag + message)
        receiver.entry(tag + message)
        sender.pick(make_file(tmp_path / f"{tag}{MARKUP}", 10))
        receiver.find("link", f"Download {tag}{MARKUP}")
    for page in (owner, phone):
        assert_no_markup(page)
        assert_fits(page)


def assert_no_markup(page):
    assert page.evaluate("document.querySelectorAll('b, img[src=x], body script').length") == 0


def assert_fits(page):
    """Nothing needs scrolling sideways."""
    for element in (page.find("log"), page.find("main")):
        assert element.get_property("scrollWidth") <= element.get_property("clientWidth")


def test_a_guest_is_one_guest_across_scans_and_runs_until_it_is_removed(pages, rig, alice):
    owner, phone = pages.owner(alice, "--guests"), pages.guest(rig.host("phone"))
    for expected in ("net::ERR_", "status of 403"):
        phone.expect_error(expected)
        owner.expect_error(expected)
    phone.join(owner, "Ada")
    phone.say("before")
    owner.entry("before")
    phone.open(owner.process.events("guests")[-1]["url"])
    phone.entry("before")

    for is_phone_open in (True, False):
        owner.process.send_signal(signal.SIGTERM)
        owner.process.wait_for_exit()
        if not is_phone_open:
            bookmark = phone.driver.current_url
            phone.open("about:blank")
        owner.process = start(alice, "ui", "--guests", "--to", owner.inbox)
        owner.open(ready(owner.process)["url"])
        owner.device("Ada", "Connected" if is_phone_open else "Away")
    owner.choose("Ada")
    owner.click("Remove guest")
    owner.confirm("Remove guest", "Remove")
    owner.entry("Ada was removed.")
    phone.open(bookmark)
    assert "expired" in phone.evaluate("document.body.innerText")
