"""What the two listeners of `earshot ui` refuse, limit and keep."""

import hashlib
import http.client
import signal
from urllib.parse import unquote

import pytest

from steps import failure, finish, listen, ready, start, wait_until
from web import Client, admit, knock, serve

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
def guests(rig):
    process, owner = serve(rig.host("alice"), "--guests", "--max-size", "1M")
    return owner, Client(rig.host("phone"), process.wait_for_event("guests")["url"])


def test_only_the_token_with_our_host_and_origin_gets_in(rig):
    _, owner = serve(rig.host("alice"))
    body = b'{"isOn": false}'
    for path in (
        "/",
        "/api/events",
        "/index.html",
        "/" + "0" * 32 + "/",
        owner.url.path[:-2] + "/",
    ):
        assert owner.at(path).get("").json["code"] == "wrongToken"
    for host in ("evil.example", f"evil.example:{owner.url.port}", "127.0.0.1", "127.0.0.1:1"):
        assert owner.ask("GET", "", headers={"Host": host}).json["code"] == "wrongHost"
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1", ""):
        answer = owner.ask("POST", "api/visibility", body, {"Origin": origin})
        assert (answer.status, answer.json["code"]) == (403, "wrongOrigin")
    assert owner.ask("GET", "api/events", headers={"Origin": "http://evil.example"}).status == 403
    assert next(owner.events().each("overview"))["isVisible"] is True
    headers = owner.get("").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["X-Frame-Options"] == "DENY"


def test_with_no_guests_nothing_serves_the_network_and_each_run_has_its_own_token(rig):
    alice = rig.host("alice")
    process, owner = serve(alice)
    listening = {line.split()[3] for line in alice.run("ss", "-Hltn").splitlines()}
    assert listening == {f"127.0.0.1:{owner.url.port}", f"*:{ready(process)['port']}"}
    page = owner.events()
    process.send_signal(signal.SIGTERM)
    process.wait_for_exit(0)
    assert list(page.each("no such event")) == []
    serve(alice, "--listen", str(owner.url.port))
    assert owner.get("").status == 403
    assert "in use" in failure(alice, "ui", "--listen", str(owner.url.port))["message"]


def test_the_browser_is_opened_with_an_address_that_works_once(rig):
    alice = rig.host("alice")
    opener = alice.home / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$1" > opened.part; mv opened.part opened\n')
    opener.chmod(0o755)
    variables = {"DISPLAY": ":99", "PATH": f"{alice.home}:{alice.environment['PATH']}"}
    process = alice.earshot("ui", environment=variables)
    wait_until((alice.home / "opened").exists, "the browser is opened")
    process.wait_for_text("http://")
    once = Client(alice, (alice.home / "opened").read_text().strip())
    assert once.origin + once.get("").headers["Location"] == process.stdout.strip()
    assert once.url.path not in process.stdout
    assert once.get("").status == 403


def test_bad_requests_get_their_cause(rig):
    _, owner = serve(rig.host("alice"))
    assert owner.ask("POST", "api/message", b"{").status == 400
    assert owner.ask("POST", "api/message", headers={"Content-Length": "9999999"}).status == 413
    assert owner.post("message", conversation="group", text="x" * 70_000).json["code"] == "tooLarge"
    assert owner.post("message", conversation="group", text="x").json["code"] == "noMembers"
    assert owner.post("clear", conversaton="group").json["code"] == "invalidArgument"
    assert owner.post("clear", all=True).status == 200
    assert owner.post("answer", prompt=7, accept=True).status == 404
    assert owner.get("../../etc/passwd").status == 404
    assert owner.get("api/files/1/-1").status == 404
    assert owner.upload({"../outside": b""}, conversation="group").status == 400
    assert list(owner.host.home.rglob("outside")) == []


def test_received_files_are_downloads_unless_they_are_raster_pictures(rig):
    alice, bob = rig.host("alice"), rig.host("bob")
    process, owner = serve(alice, "--accept", "all")
    page = b"<script>alert(1)</script>"
    files = {"a.png": PNG, "b.png": page, "c.svg": b"<svg/>", 'd"\r\nX: é.html': page}
    for name, contents in files.items():
        (bob.home / name).write_bytes(contents)
    news = owner.events()
    finish(bob, "send", ready(process)["link"], *files)
    entry = news.entry(status="delivered")
    for index, (name, contents) in enumerate(files.items()):
        answer = owner.get(f"api/files/{entry['id']}/{index}")
        kind, _, shown = answer.headers["Content-Disposition"].partition("; filename*=UTF-8''")
        assert (answer.body, unquote(shown)) == (contents, name)
        expected = (
            ("inline", "image/png") if index == 0 else ("attachment", "application/octet-stream")
        )
        assert (kind, answer.headers["Content-Type"]) == expected
        assert "sandbox" in answer.headers["Content-Security-Policy"]


def test_after_a_kill_history_is_whole_and_what_was_unconfirmed_has_failed(rig):
    alice = rig.host("alice")
    process, owner = serve(alice, "--accept", "all")
    news = owner.events()
    bob = start(rig.host("bob"), "chat", ready(process)["link"])
    device = news.listed("conversations", state="connected")["id"]
    bob.write_line("before the kill")
    news.entry(text="before the kill")
    bob.freeze()
    owner.do("message", conversation=device, text="unconfirmed")
    owner.ask(
        "PUT", f"api/uploads/{owner.do('uploads', conversation=device)['upload']}?path=left", b"x"
    )
    process.kill()
    assert list(alice.home.rglob("left"))
    _, owner = serve(alice)
    entries = owner.get(f"api/entries?conversation={device}").json["entries"]
    assert [(entry["text"], entry["status"]) for entry in entries] == [
        ("before the kill", "delivered"),
        ("unconfirmed", "failed"),
    ]
    assert list(alice.home.rglob("left")) == []


def test_an_upload_that_is_cut_off_is_never_sent(rig):
    _, owner = serve(rig.host("alice"))
    listen(rig.host("bob"))
    device = owner.events().listed("conversations", name="bob")["id"]
    upload = owner.do("uploads", conversation=device)["upload"]
    connection = owner.connect()
    headers = {"Origin": owner.origin, "Content-Length": "1000"}
    connection.request("PUT", f"{owner.url.path}api/uploads/{upload}?path=half", b"start", headers)
    wait_until(lambda: any(owner.host.home.rglob("half")), "the upload has begun")
    connection.close()
    wait_until(lambda: not any(owner.host.home.rglob("half")), "the rest of it is removed")
    assert "cut off" in owner.post(f"uploads/{upload}/send").json["message"]


def test_a_guest_has_none_of_the_owners_routes(guests):
    owner, link = guests
    waiting = knock(link, "waiting")
    guest, conversation = admit(owner, link)
    for client, status in ((link, 404), (waiting, 403), (guest, 404)):
        for route in ("invite", "answer", "visibility", "pair", "clear", "renew", "disconnect"):
            answer = client.post(
                route, conversation=conversation, prompt=1, accept=True, isOn=False
            )
            assert answer.status == status, route
        for path in ("api/diagnosis", "api/guests.svg", "index.html"):
            assert client.get(path).status == status, path
    assert waiting.post("message", text="early").status == 403
    assert link.at(owner.url.path).get("api/events").status == 403
    assert owner.at(guest.url.path).get("api/events").status == 403
    assert guest.ask("GET", "", headers={"Host": "evil.example"}).status == 403
    assert guest.ask("POST", "api/leave", b"{}", {"Origin": "https://evil.example"}).status == 403


def test_a_guest_sees_only_its_own_conversation(guests):
    owner, link = guests
    (first, first_id), (second, second_id) = admit(owner, link, "one"), admit(owner, link, "two")
    news, overheard = first.events(), second.events()
    owner.do("message", conversation=first_id, text="for one")
    assert owner.upload({"folder/secret": b"s"}, conversation=first_id).status == 200
    offer = news.entry(status="waiting")
    owner.do("message", conversation=second_id, text="for two")
    assert overheard.entry()["text"] == "for two"
    entries = second.get(f"api/entries?conversation={first_id}").json["entries"]
    assert [entry["text"] for entry in entries] == ["for two"]
    assert second.get(f"api/files/{offer['id']}/0").status == 404
    assert "path" not in offer["transfer"]["items"][0]
    assert first.get(f"api/files/{offer['id']}/0").body == b"s"
    news.entry(id=offer["id"], status="delivered")


def test_a_guests_files_overwrite_nothing_and_keep_to_the_limit(guests):
    owner, link = guests
    guest, _ = admit(owner, link)
    for contents in (b"first", b"second"):
        assert guest.upload({"a.txt": contents, "d/e/f": contents, "d/empty/": b""}).status == 200
    upload = guest.do("uploads")["upload"]
    over = guest.ask("PUT", f"api/uploads/{upload}?path=big", headers={"Content-Length": "2000000"})
    assert over.json["code"] == "tooLarge"
    folder = owner.host.home / "in"
    assert sorted(path.name for path in folder.iterdir()) == ["a (1).txt", "a.txt", "d", "d (1)"]
    assert (folder / "a.txt").read_bytes() == (folder / "d/e/f").read_bytes() == b"first"
    assert (folder / "d (1)/empty").is_dir()


def test_a_guest_learns_nothing_of_the_owners_disk(guests):
    owner, link = guests
    guest, conversation = admit(owner, link)
    folder = owner.host.home / "in"
    folder.mkdir(exist_ok=True)
    (folder / "diary.txt").write_text("the owner's")
    assert guest.upload({"diary.txt": b"the guest's"}).status == 200
    for client, name in ((guest, "diary.txt"), (owner, "diary (1).txt")):
        entry = client.get(f"api/entries?conversation={conversation}").json["entries"][-1]
        assert entry["transfer"]["items"][0]["name"] == name
    assert b"(1)" not in guest.get("api/entries").body
    folder.rename(folder.with_name("moved"))
    folder.write_text("in the way")
    refusal = guest.post("uploads").json
    assert refusal["code"] == "storage"
    assert "/" not in refusal["message"]


@pytest.mark.parametrize("route", ["cancel", "disconnect"])
def test_a_guests_download_ends_with_the_offer(guests, route):
    owner, link = guests
    guest, conversation = admit(owner, link)
    news = guest.events()
    # More than the sockets hold.
    assert owner.upload({"film": bytes(32 << 20)}, conversation=conversation).status == 200
    offer = news.entry(status="waiting")["id"]
    connection = guest.connect()
    connection.request("GET", f"{guest.url.path}api/files/{offer}/0")
    download = connection.getresponse()
    owner.do(route, entry=offer, conversation=conversation)
    with pytest.raises((http.client.IncompleteRead, OSError)):
        download.read()
    assert list(owner.host.home.rglob("film")) == []
    entries = owner.get(f"api/entries?conversation={conversation}").json["entries"]
    (status,) = (entry["status"] for entry in entries if entry["id"] == offer)
    assert status == ("cancelled" if route == "cancel" else "failed")


def test_clearing_spares_what_is_on_its_way_and_is_no_news_to_other_guests(guests):
    owner, link = guests
    (first, first_id), (second, second_id) = admit(owner, link, "one"), admit(owner, link, "two")
    overheard = second.events()
    first.do("message", text="delivered")
    owner.do("message", conversation=first_id, text="unseen")
    owner.do("clear", conversation=first_id)
    (entry,) = first.get("api/entries").json["entries"]
    assert (entry["text"], entry["status"]) == ("unseen", "sending")
    first.do("leave")
    entries = owner.get(f"api/entries?conversation={first_id}").json["entries"]
    assert entries[0]["status"] == "failed"
    owner.do("message", conversation=second_id, text="for two")
    overheard.entry(text="for two")
    assert "cleared" not in dict(overheard.seen)


def test_a_device_has_a_path_and_no_advertisement_renames_it(rig):
    process, owner = serve(rig.host("alice"), "--accept", "all")
    news, bob = owner.events(), rig.host("bob")
    chat = start(bob, "chat", ready(process)["link"])
    device = news.listed("conversations", state="connected", path="network")["id"]
    chat.write_line("hello")
    news.entry(text="hello")
    chat.send_signal(signal.SIGTERM)
    assert "path" not in news.listed("conversations", id=device, state="away")
    start(bob, "receive", "--name", "only advertised")
    assert news.listed("conversations", id=device, state="nearby", takesFiles=True)["name"] == "bob"


def test_a_new_link_ends_the_old_and_removal_ends_a_guest(guests):
    owner, link = guests
    guest, conversation = admit(owner, link)
    status = guest.events()
    owner.do("renew")
    assert link.post("join", name="late").status == 403
    guest.do("message", text="still here")
    owner.do("disconnect", conversation=conversation)
    assert [overview["state"] for overview in status.each("overview")][-1] == "removed"
    assert guest.post("message", text="again").status == 403


def test_knocks_are_limited_and_names_checked(guests):
    _, link = guests
    assert [link.post("join", name=name).status for name in (" ", "n" * 64)] == [400, 400]
    assert [link.post("join", name="n").status for _ in range(9)] == [200] * 8 + [429]


def test_the_code_in_the_terminal_holds_the_link_and_the_fingerprint_is_the_certificates(rig):
    alice = rig.host("alice")
    process = alice.earshot("ui", "--guests")
    process.wait_for_text("accept the guest")
    lines = process.stderr.splitlines()
    (url,) = (line for line in lines if line.startswith("https://"))
    halves = {"█": "00", "▀": "01", "▄": "10", " ": "11"}
    code = [line for line in lines if line.startswith("██")]
    rows = ["".join(halves[cell][half] * 4 for cell in line) for line in code for half in (0, 1)]
    picture = alice.home / "code.pbm"
    picture.write_text(
        f"P1 {len(rows[0])} {len(rows) * 4}\n" + "".join(f"{row}\n" * 4 for row in rows)
    )
    assert alice.run("zbarimg", "--nodbus", "--raw", "-q", picture).strip() == url
    certificate = Client(rig.host("phone"), url).connect().sock.getpeercert(binary_form=True)
    assert hashlib.sha256(certificate).digest().hex(" ").upper() in process.stderr
