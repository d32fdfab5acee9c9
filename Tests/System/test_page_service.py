"""The page in a real browser: texts, the outbox, and transfers that go on after a cut."""

import io
import os
import zipfile

import pytest

from pages import GuestPage, OwnerPage
from rig.faults import cut, limit_rate
from steps import finish, ready, start, stop, trust_each_other, wait_until
from transfers import differences, final_names, make_file
from web import Client, admit, serve


def slow_down(page, bytes_per_second):
    page.devtools("Network.enable")
    page.devtools(
        "Network.emulateNetworkConditions",
        offline=False,
        latency=0,
        downloadThroughput=-1,
        uploadThroughput=bytes_per_second,
    )


def wait_for_bytes(page, count):
    page.wait_for("document.querySelector('#uploads progress')?.value > args[0]", count)


def note_offsets(page):
    page.evaluate(
        "(() => { const open = XMLHttpRequest.prototype.open; window.puts = [];"
        " XMLHttpRequest.prototype.open = function (...words) {"
        " puts.push(words[1]); open.apply(this, words); } })()"
    )


def resumed_at(page, name):
    return max(
        int(url.rpartition("=")[2]) for url in page.evaluate("puts") if f"path={name}&" in url
    )


def test_links_can_be_clicked_and_a_message_copied_found_and_deleted(alice, bob, pages):
    page = pages.owner(bob, "--accept", "all")
    text = (
        "see (https://example.org/a_(b)?c=1), javascript:alert(1) file:///etc <b>http://x.test/</b>"
    )
    finish(alice, "send", "bob", "--text", text)
    finish(alice, "send", "bob", "--text", "another")
    page.choose("alice")
    links = page.evaluate(
        "[...args[0].querySelectorAll('a')].map((a) => a.href)", page.entry("see")
    )
    assert links == ["https://example.org/a_(b)?c=1", "http://x.test/"]
    page.devtools(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    page.click("Copy message", within=page.entry("see"))
    page.find("status", "Notices", text="Copied")
    assert page.evaluate("navigator.clipboard.readText()") == text

    page.click("Search")
    page.press("EXAMPLE.org")
    page.find("status", text="1 result", within=page.find("dialog", "Search"))
    page.click("Close")
    page.click("Delete message", within=page.entry("see"))
    page.confirm("Delete message", "Delete")
    page.wait_for("!document.getElementById('entries').textContent.includes('example.org')")
    page.entry("another")
    assert b"example.org" not in (bob.home / ".local/share/earshot/history.sqlite").read_bytes()


def test_search_marks_a_device_that_has_taken_a_paired_ones_name(rig, alice, bob, pages):
    trust_each_other(alice, bob)
    page = pages.owner(bob, "--accept", "all")
    finish(alice, "send", "bob", "--text", "a true note")
    finish(rig.host("stranger"), "send", "bob", "--text", "a false note", "--name", "alice")
    page.click("Search")
    page.press("note")
    page.find("status", text="2 results", within=page.find("dialog", "Search"))
    senders = page.evaluate(
        "[...document.querySelectorAll('.results a')].map((a) => a.textContent.split(' · ')[0])"
    )
    assert senders == ["alice (NOT the paired device of that name)", "alice"]


def test_paired_devices_write_to_each_other_with_no_invitation(alice, bob, pages):
    trust_each_other(alice, bob)
    page = pages.owner(alice)
    receiver = start(bob, "receive")
    page.device("bob", "Nearby")
    page.choose("bob")
    page.say("hello")
    page.wait_for_mark("hello", "Delivered")
    receiver.wait_for_event("message", text="hello")


def test_what_is_sent_to_a_device_that_is_off_waits_and_outlasts_the_service(alice, bob, pages):
    trust_each_other(alice, bob)
    service = start(alice, "serve", "--to", alice.home / "inbox")
    page = pages.owner(alice)
    source = make_file(alice.home / "film", 1 << 20)
    page.choose("bob")
    page.say("for later")
    page.say("never mind")
    page.pick(source)
    page.wait_for_mark("film", "In the outbox")
    page.reload()
    page.click("Outbox (3)")
    page.click("Cancel", within=page.find("group", text="never mind"))
    page.wait_until_gone("group", text="never mind")
    page.open("about:blank")
    stop(service)

    start(alice, "serve")
    receiver = start(bob, "receive", "--to", "inbox")
    receiver.wait_for_event("message", text="for later")
    receiver.wait_for_event("received")
    assert differences(source, bob.home / "inbox/film") == []
    wait_until(
        lambda: not any((alice.home / ".local/share/earshot/outbox").iterdir()),
        "the copy is removed",
    )


def test_a_drop_goes_on_after_a_reload(alice, bob, pages):
    page = pages.owner(alice)
    receiver = start(bob, "receive", "--accept", "all", "--to", "inbox")
    sources = [make_file(alice.home / name, size) for name, size in [("a", 1000), ("b", 8 << 20)]]
    page.choose("bob")
    slow_down(page, 1 << 20)
    page.pick(*sources)
    wait_for_bytes(page, 1 << 20)
    page.evaluate(
        "onbeforeunload = null, Object.defineProperty(window, 'onbeforeunload', {set() {}}), 0"
    )
    page.reload()
    slow_down(page, -1)
    page.wait_for(
        "document.getElementById('uploads').textContent.includes('Choose the same files again')"
    )
    note_offsets(page)
    page.pick(*sources)
    receiver.wait_for_event("received", files=2)
    assert len(page.evaluate("puts")) == 1
    assert differences(sources[1], bob.home / "inbox/b") == []


def test_files_from_a_file_manager_go_to_the_devices_that_are_chosen(rig, alice, bob, pages):
    receivers = [start(host, "receive", "--accept", "all") for host in (bob, rig.host("carol"))]
    page = pages.owner(alice, make_file(alice.home / "photo", 1000))
    for name in ("bob", "carol"):
        page.click(name, role="switch")
    page.confirm("Send with Earshot", "Send")
    for receiver in receivers:
        receiver.wait_for_event("received", files=1)


def test_a_phone_that_is_cut_off_keeps_its_photos_and_goes_on_within_a_file(rig, bob):
    owner, host = OwnerPage(bob, "--guests"), rig.host("phone")
    phone = GuestPage(host)
    phone.join(owner, "phone")
    photos = [make_file(host.home / f"photo{number}", 1000) for number in range(31)]
    film = make_file(host.home / "video", 8 << 20)
    limit_rate(host, megabits_per_second=16)
    note_offsets(phone)
    phone.pick(*photos, film)
    owner.wait_for("document.querySelector('#entries progress')?.value > 1 << 20")
    # As with a locked screen, the connection does not fail. The page has to give it up.
    phone.evaluate(
        "(() => { const abort = XMLHttpRequest.prototype.abort;"
        " XMLHttpRequest.prototype.abort = function () {"
        " document.body.dataset.gaveUp = 1; abort.call(this); } })()"
    )
    with cut(host):
        phone.wait_for("document.body.dataset.gaveUp")
        assert len(list(owner.inbox.glob("photo*"))) == 31
    phone.wait_for_mark("video", "Delivered")
    assert resumed_at(phone, "video") >= 1 << 20
    assert differences(film, owner.inbox / "video") == []
    assert len(final_names(owner.inbox)) == 32


def test_a_phone_downloads_many_files_as_one(rig, bob, pages):
    owner, host = pages.owner(bob, "--guests"), rig.host("phone")
    phone = pages.guest(host)
    phone.join(owner, "phone")
    phone.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(host.home))
    owner.pick(*[make_file(bob.home / name, 50_000) for name in ("one", "two")])
    phone.click("Download all", role="link")
    owner.wait_for_mark("one", "Delivered")
    wait_until((host.home / "2 files.zip").exists, "the archive is saved")
    with zipfile.ZipFile(host.home / "2 files.zip") as archive:
        assert archive.read("two") == (bob.home / "two").read_bytes()


def offer(rig, bob, files):
    process, owner = serve(bob, "--guests")
    guest, conversation = admit(
        owner, Client(rig.host("phone"), process.wait_for_event("guests")["url"])
    )
    news = owner.events()
    assert owner.upload(files, conversation=conversation).status == 200
    return guest, news, f"api/files/{news.entry(status='waiting')['id']}"


def test_an_archive_has_every_file_under_a_name_that_is_only_a_name(rig, bob):
    odd = {"trip/..\\..\\evil": b"1", "trip/.._.._evil": b"2", "C:é 日本\x1b": b"3"}
    guest, news, files = offer(rig, bob, odd | {f"trip/sub/{number}": b"" for number in range(250)})
    with zipfile.ZipFile(io.BytesIO(guest.get(f"{files}/all").body)) as archive:
        contents = {
            name: archive.read(name) for name in archive.namelist() if not name.endswith("/")
        }
    assert len(contents) == 253
    assert contents["C_é 日本_"] == b"3"
    assert {contents["trip/.._.._evil"], contents["trip/_.._.._evil"]} == {b"1", b"2"}
    news.entry(status="delivered")


def test_a_download_resumes_and_counts_only_when_no_part_is_missing(rig, bob):
    film = os.urandom(100_000)
    guest, news, files = offer(rig, bob, {"film": film})

    def part(span, **headers):
        return guest.ask("GET", f"{files}/0", headers={"Range": f"bytes={span}", **headers})

    start_of_it = part("0-999")
    assert (start_of_it.status, start_of_it.body) == (206, film[:1000])
    assert start_of_it.headers["Content-Range"] == "bytes 0-999/100000"
    assert part("-10").body == film[-10:]
    assert part("100000-").status == 416
    guest.do("message", text="not yet")
    news.entry(text="not yet")
    assert not any(
        name == "entry" and each["transfer"] and each["status"] == "delivered"
        for name, each in news.seen
        if "transfer" in each
    )
    assert part("1000-", **{"If-Range": start_of_it.headers["ETag"]}).body == film[1000:]
    news.entry(status="delivered")
    assert part("1000-", **{"If-Range": '"another"'}).body == film


def test_phones_are_let_in_from_the_page_and_the_service_remembers_that(rig, bob, pages):
    service = start(bob, "serve", "--to", bob.home / "inbox")
    page = pages.owner(bob)
    page.click("Add a phone")
    page.click("Let phones join", role="switch")
    page.find("image", "QR code of the guest link")
    page.open("about:blank")
    stop(service)

    service = start(bob, "serve")
    owner = Client(bob, ready(service)["url"])
    link = Client(rig.host("phone"), service.wait_for_event("guests")["url"])
    admit(owner, link)
    owner.do("guests", isOn=False)
    with pytest.raises(ConnectionRefusedError):
        link.get("")
    owner.do("guests", isOn=True)
    admit(owner, Client(link.host, service.wait_for_event("guests")["url"]), "another")
