"""Browsers as members, through earshot.js."""

import hashlib
import os

import pytest

from guests import CONNECT, WEB, Member, join
from rig import WaitError, faults
from rig.phones import ENGINES, Chromium
from web import Client

in_each_engine = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture
def host(alice):
    return Member(alice, web=WEB)


@pytest.fixture
def phone(rig):
    return Chromium(rig.host("phone"))


def numbers(count):
    return [str(number) for number in range(count)]


@in_each_engine
def test_a_browser_is_a_member_with_everything_that_a_device_has(rig, host, bob, engine):
    other, phone = Member(bob, join=host.ready["link"]), engine(rig.host("phone"))
    me = join(phone, host.ready["url"], "  Ada <b> ")
    for member in (host, other):
        member.hears("joined", name="Ada <b>", id=me["id"], host=me["host"])
    assert phone.run("return window.room.members.map(({name}) => name).sort()") == ["alice", "bob"]
    assert phone.run("return [window.room.leader.host, window.room.host.id]") == [None, me["host"]]

    phone.run("""
        const room = window.room;
        await room.send("é\\n\\ud83d");
        await room.send(window.Uint8Array.of(0, 255));
        await room.sendTyped("note", { text: "typed" }, { confirm: true });""")
    for member in (host, other):
        member.hears("message", kind="note")
        assert member.texts() == ["é\n\ufffd", "[0, 255]", "typed"]
    assert other.do("send", text="hello") == {}
    assert phone.run("return window.texts()") == ["hello"]

    assert phone.run("""
        const room = window.room, to = (window.bob = room.members.find(({name}) => name === "bob"));
        room.handle("double", ({ number }) => {
          if (number < 0) throw Object.assign(new Error(), { failure: { reason: "never" } });
          return number * 2;
        });
        return [await room.request("double", { number: 21 }, { to }),
          await room.request("double", { number: -1 }).catch((error) => error.failure),
          await outcome(room.request("triple")), await outcome(room.send("x", { to: "bob" })),
          await outcome(room.send("x", to)), await outcome(room.send("x", { to: undefined })),
          /"number" is missing/.test(await room.request("double").catch(String)),
          await outcome(room.send("x".repeat(300000)))];""") == [
        42,
        {"reason": "negative"},
        "notListening",
        *["invalidArgument"] * 3,
        True,
        "tooLarge",
    ]
    assert other.do("request", to="Ada <b>", number=4) == {"result": "8"}
    assert other.do("request", to="Ada <b>", number=-4) == {"failure": "never"}

    assert phone.run("""
        const room = window.room, notes = room.shared("notes");
        room.topic("note").subscribe(({ text }, { name }) => (window.published = [text, name]));
        await room.presence("note").set({ text: "here" });
        await notes.set("first", "mine");
        return [notes.values.get("first"), await outcome(room.shared("scores").set("best", "me"))];
        """) == ["mine", "notPermitted"]
    other.hears("notes", first="mine")
    other.hears("presence", **{"Ada <b>": "here"})
    other.hears("subscribers", count="2")
    assert other.do("publish", text="news") == other.do("presence", text="busy") == {}
    assert host.do("write", text="bob") == {}
    assert phone.run("""
        const room = window.room;
        await until(() => room.shared("scores").values.get("best") === "bob");
        await until(() => room.presence("note").values.get(window.bob)?.text === "busy");
        await room.topic("note").publish({ text: "mine too" });
        return until(() => window.published);""") == ["news", "bob"]
    other.hears("topic", text="mine too", name="Ada <b>")
    before = int(other.do("time")["result"])
    now, bound = phone.run("return [window.room.clock.now(), window.room.clock.errorBound]")
    assert before - bound * 1e6 <= now <= int(other.do("time")["result"]) + bound * 1e6

    phone.run("""
        const files = ["one", "two"].map((text) => new File([text.repeat(400000)], "a.txt"));
        await window.room.sendFiles(files, { to: window.bob });
        window.room.on("files", async (offer) => (window.files = await offer.accept()));""")
    assert (bob.home / "inbox/a (1).txt").read_text() == "two" * 400_000
    (bob.home / "trip").mkdir()
    (bob.home / "trip/é.bin").write_bytes(contents := os.urandom(2 << 20))
    assert other.do("files", to="Ada <b>", text="trip") == {}
    assert phone.run("""
        const [file] = window.files;
        const digest = await crypto.subtle.digest("SHA-256", await file.arrayBuffer());
        return [file.name, [...new window.Uint8Array(digest)]];
        """) == ["trip/é.bin", list(hashlib.sha256(contents).digest())]

    phone.run("await window.room.leave()")
    other.hears("left", name="Ada <b>", cause="left", unconfirmed="0")
    assert list((host.host.home / ".cache/earshot").iterdir()) == []


@in_each_engine
def test_a_cut_a_new_address_and_reloads_lose_and_repeat_nothing(rig, host, bob, engine):
    other, phone = Member(bob, join=host.ready["link"]), engine(rig.host("phone"))
    me = join(phone, host.ready["url"])
    send = "for (let n = args[0]; n < args[1]; n++) window.room.send(String(n));"
    phone.run(send, 0, 100)
    with faults.cut(phone.host):
        phone.run(send, 100, 200)
        other.do("flood", to="phone", number=300)
        other.hears("interrupted", name="phone")
        phone.run("await until(() => window.room.state === 'interrupted')")
        phone.host.interface.change_address()
    other.hears("resumed", name="phone")
    host.do("renew")
    for start in (200, 300):
        phone.run(send, start, start + 100)
        phone.reload()
        assert phone.run(CONNECT, "another name") == me
    other.hears("message", text="399")
    assert other.do("send", to="phone", text="end") == {}
    assert phone.run("return window.texts()") == [*numbers(300), "end"]
    assert other.texts() == numbers(400)
    assert len(other.process.events("joined", name="phone")) == 1


def test_a_locked_phone_is_interrupted_and_confirms_only_once_it_has_woken(host, phone):
    join(phone, host.ready["url"])
    phone.browser.devtools("Page.setWebLifecycleState", state="frozen")
    host.begin("send", text="asleep?")
    host.hears("interrupted", name="phone")
    assert host.process.events("done") == []
    phone.browser.devtools("Page.setWebLifecycleState", state="active")
    assert host.finish() == {}
    assert phone.run("return window.texts()") == ["asleep?"]


def test_beyond_the_grace_period_both_sides_hear_of_the_loss_and_the_guest_comes_back(alice, phone):
    host = Member(alice, web=WEB, grace=1)
    me = join(phone, host.ready["url"])
    with faults.cut(phone.host):
        phone.run("window.sent = outcome(window.room.send('never'))")
        assert host.do("send", text="never")["code"] == "unconfirmed"
        host.hears("left", name="phone", cause="lost")
    assert phone.run("return window.sent", timeout=60) == "lost"
    again = phone.run("""
        await until(() => window.heard.includes("lost: lost"));
        await window.room.send("back", { confirm: true });
        return window.room.me;""")
    assert (again["id"], again["instance"] != me["instance"]) == (me["id"], True)
    assert host.texts() == ["back"]


def test_the_newest_tab_has_the_guest_and_the_older_can_take_it_back(host, phone):
    me, driver = join(phone, host.ready["url"]), phone.browser.driver
    older = driver.current_window_handle
    phone.run("await window.room.send('1')")
    driver.switch_to.new_window("window")
    assert join(phone, host.ready["url"], "second tab") == me
    phone.run("await window.room.send('2')")
    assert host.do("send", text="once") == {}
    driver.switch_to.window(older)
    phone.run("""
        await until(() => window.heard.includes("otherTab"));
        window.room.takeOver();
        await window.room.send("3", { confirm: true });""")
    assert host.do("send", text="again") == {}
    assert (host.texts(), phone.run("return window.texts()")) == (
        ["1", "2", "3"],
        ["once", "again"],
    )
    assert len(host.process.events("joined")) == 1


def test_a_phone_is_remembered_across_runs_until_it_is_forgotten(rig, alice, phone):
    first = Member(alice, web=WEB, admit="phone")
    me = join(phone, first.ready["url"])
    first.hears("asked", origin="guest(isReturning: false)")
    bookmark = phone.run("return location.href")
    first.process.close_input()
    phone.run("await until(() => window.heard.includes('hostLeft'))")
    first.process.wait_for_exit(0)
    assert bookmark.split("/")[3] not in next(alice.home.rglob("guests.json")).read_text()

    second = Member(alice, web=WEB, admit="phone")
    assert second.ready["fingerprint"] == first.ready["fingerprint"]
    second.hears("asked", origin="guest(isReturning: true)")
    phone.run("await until(() => window.room.state === 'connected'); await room.send('again')")
    assert join(phone, bookmark, "not asked")["id"] == me["id"]
    with pytest.raises(WaitError, match="belongs to another browser"):
        join(Chromium(rig.host("friend")), bookmark)

    # After a crash, the page comes back by itself.
    second.process.kill()
    third = Member(alice, web=WEB)
    third.hears("joined", id=me["id"])
    phone.run("await until(() => window.room.state === 'connected')")
    assert third.do("forget") == {}
    phone.run("await until(() => window.heard.includes('removed'))")
    phone.open(bookmark)
    assert "removed you" in phone.run("return document.body.innerText")
    assert join(phone, third.ready["url"])["id"] != me["id"]


def test_a_stranger_is_declined_and_a_guest_that_is_removed_is_told(alice, phone):
    host = Member(alice, web=WEB, admit="Ada")
    with pytest.raises(WaitError, match="declined"):
        join(phone, host.ready["url"], "Eve")
    join(phone, host.ready["url"], "Ada")
    assert host.do("remove", to="Ada") == {}
    assert (
        phone.run("""
        await until(() => window.room.state === "closed");
        return outcome(window.room.send("still here"));""")
        == "removed"
    )


def test_what_a_page_does_not_take_is_not_confirmed(host, phone):
    phone.open(host.ready["url"])
    phone.run(
        "await until(() => window.earshot); window.room = await earshot.connect({name: 'phone'})"
    )
    assert "no handler" in host.do("request", number=1)["message"]
    host.begin("send", text="early")
    phone.reload()
    phone.run("""
        await until(() => window.earshot);
        window.room = await earshot.connect({ name: "phone" });
        room.on("message", () => { throw new Error("not now"); });
        room.on("files", (offer) => offer.decline("no room"));
        room.handle("double", () => new Promise(() => (window.isAsked = true)));""")
    assert "not now" in host.finish()["message"]
    assert "1 MiB" in host.do("send", text="x" * (2 << 20))["message"]
    (host.host.home / "file").write_text("x")
    assert "no room" in host.do("files", text="file")["message"]
    large = "return outcome(room.sendFiles(new File([new Uint8Array(9 << 20)], 'large')))"
    assert phone.run(large) == "tooLarge"
    host.begin("request", number=1)
    phone.run("await until(() => window.isAsked)")
    phone.reload()
    phone.run(CONNECT, "phone")
    assert "reloaded" in host.finish()["message"]


def test_markup_that_a_page_lets_in_runs_no_script(host, phone):
    join(phone, host.ready["url"])
    assert (
        phone.run("""
        const refusal = new Promise((go) => addEventListener("securitypolicyviolation", go));
        document.body.innerHTML = '<img src="data:," onerror="window.hasRun = true">';
        await refusal;
        return window.hasRun ?? false;""")
        is False
    )


def test_a_page_that_starts_slowly_gets_all_of_a_long_backlog(host, phone):
    join(phone, host.ready["url"])
    bookmark = phone.run("return location.href")
    phone.open("about:blank")
    host.do("flood", number=1000)
    phone.open(bookmark)
    assert phone.run("""
        await until(() => window.earshot);
        const room = await earshot.connect({ name: "phone" }), texts = [];
        for (const number of [1, 2, 3, 4, 5]) await fetch("earshot.js");
        room.on("message", ({ text }) => texts.push(text));
        return until(() => texts.at(-1) === "999" && texts);""") == numbers(1000)


def test_a_page_keeps_its_files_when_its_link_has_ended(rig, host, phone):
    join(phone, host.ready["url"])
    host.do("renew")
    assert (
        phone.run("return (await fetch(args[0] + 'earshot.js')).status", host.ready["url"]) == 200
    )
    assert Client(rig.host("late"), host.ready["url"]).get("earshot.js").status == 403


def test_a_guest_that_is_declined_on_its_return_asks_only_once(alice, phone):
    first = Member(alice, web=WEB)
    join(phone, first.ready["url"])
    first.process.kill()
    second = Member(alice, web=WEB, admit="nobody")
    phone.run("await until(() => window.heard.includes('declined'))")
    assert len(second.process.events("asked")) == 1
