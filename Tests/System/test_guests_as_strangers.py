"""What a guest can do with a client of its own, in place of earshot.js."""

import json

import pytest

from guests import WEB, Member
from rig.phones import Chromium
from steps import wait_until
from web import Client, Events


class Guest:
    def __init__(self, link, name):
        answer = link.do("join", name=name)
        self.client, self.key = link.at(answer["path"]), answer["key"]
        connection = self.client.connect()
        connection.request("GET", f"{answer['path']}api/events?key={self.key}&page=p")
        self.events = Events(connection.getresponse())
        self.hello = next(hello for hello in self.events.each("hello") if "members" in hello)

    def report(self, *commands, first=1, **fields):
        usual = {"page": "p", "run": self.hello["me"]["instance"], "received": 0, "verdicts": []}
        route = f"report?key={self.key}"
        return self.client.post(route, **usual | fields, first=first, commands=commands)


@pytest.fixture
def host(alice):
    return Member(alice, web=WEB)


@pytest.fixture
def link(rig, host):
    return Client(rig.host("stranger"), host.ready["url"])


def test_the_listener_keeps_other_sites_out_and_its_files_in(link):
    assert link.get("").status == link.get("earshot.d.ts").status == 200
    assert link.ask("GET", "", headers={"Host": "evil.example"}).status == 403
    assert link.ask("POST", "api/join", b"{}", {"Origin": "https://evil.example"}).status == 403
    assert link.at("/").get("").status == link.at("/").get("earshot.js").status == 403
    for path in ("../Package.swift", "%2e%2e/Package.swift", "..%2fPackage.swift", "api/events"):
        assert link.get(path).status == 404, path
    assert link.get("").headers["X-Frame-Options"] == "DENY"


def test_a_guest_cannot_read_or_pose_as_another(host, link):
    one, two = Guest(link, "one"), Guest(link, "ONE")
    assert two.hello["me"]["name"] == "ONE (2)"
    assert one.client.get(f"api/events?key={two.key}").status == 403
    assert two.report(run=one.hello["me"]["instance"]).status == 409
    forged = {"type": "send", "text": "it is I", "peer": one.hello["me"], "to": [one.hello["host"]]}
    answer = two.report(forged, {"type": "send", "name": "earshot.topic.note", "json": "{}"}, 7)
    assert (answer.json["taken"], sorted(answer.json["failures"])) == (3, ["2", "3"])
    host.hears("message", name="ONE (2)", text="it is I")
    host.do("flood", to="ONE (2)", number=1, text=" is secret")
    host.do("flood", to="one", number=1)
    assert next(each for each in one.events.each("event") if "text" in each)["text"] == "0"


def test_a_report_that_comes_twice_is_carried_out_once(host, link):
    guest = Guest(link, "guest")
    commands = [{"type": "send", "text": text} for text in "abc"]
    for count in (2, 2, 3):
        assert guest.report(*commands[:count]).json["taken"] == count
    host.hears("message", text="c")
    assert host.texts() == ["a", "b", "c"]


def test_a_guest_has_limits(link):
    guest = Guest(link, "guest")
    assert guest.report(*[{"type": "send", "text": ""}] * 257).status == 400
    assert guest.report(first=2**63 - 1).status == 400
    watches = [{"type": "watchMap", "name": str(number)} for number in range(65)]
    assert list(guest.report(*watches).json["failures"]) == ["65"]
    value = json.dumps("x" * 100_000)
    writes = [{"type": "write", "name": "1", "key": key, "json": value} for key in "abc"]
    assert guest.report(*writes, first=66).json["failures"]["68"]["code"] == "tooLarge"
    # Each is held open, since its body never comes.
    for connection in (held := [guest.client.connect() for _ in range(15)]):
        headers = {"Origin": link.origin, "Content-Length": "9", "Expect": "100-continue"}
        connection.request(
            "POST", f"{guest.client.url.path}api/here?key={guest.key}", None, headers
        )
        assert b" 100 " in connection.sock.recv(100)
    assert guest.report(first=69).status == 429
    assert Guest(link, "another").report().status == 200
    del held


def test_a_guest_that_reads_nothing_is_dropped_and_the_others_get_everything(rig, host, link):
    stalled, phone = Guest(link, "stalled"), Chromium(rig.host("phone"))
    phone.open(host.ready["url"])
    phone.run("""
        await until(() => window.earshot);
        window.count = 0;
        (await earshot.connect({ name: "phone" })).on("message", () => window.count++);""")
    assert host.do("flood", number=120, text="x" * 100_000) == {}
    assert int(host.hears("left", name=stalled.hello["me"]["name"])["unconfirmed"]) > 0
    phone.run("await until(() => window.count === 120)")


def test_visits_that_are_over_leave_no_descriptors_behind(host, link):
    def visit():
        guest = Guest(link, "guest")
        guest.report({"type": "subscribe", "name": "note"}, {"type": "leave"})
        next(guest.events.each("end"))
        guest.events.close()
        host.hears("left")

    before = host.process.usage().descriptors
    for _ in range(20):
        visit()
    wait_until(lambda: host.process.usage().descriptors <= before + 1, "its descriptors are free")
