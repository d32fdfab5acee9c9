"""Seeded junk on every route of the pages gets an answer, and does no harm."""

import json
import random
from urllib.parse import quote

from guests import WEB, Member
from test_guests_as_strangers import Guest
from web import Client, admit, serve

ROUNDS = 600
NUMBERS = [0, -1, 1, 2, 2**31, 2**32 - 1, 2**63 - 1, -(2**63), 2**64, 1e308, 0.5]
OTHERS = [None, True, False, "", " ", "group", "../..", "\0", "é" * 300, "{}", [], [1], {}]
FIELDS = [
    *("conversation", "text", "prompt", "accept", "entry", "job", "pin", "selection", "link"),
    *("conversations", "all", "resumable", "name", "digitsMatch"),
]
QUERIES = ["conversation", "before", "words", "path", "modified", "offset", "preview"]
ROUTES = [
    *("entries", "search", "files/N/N", "files/N/all", "invite", "read", "trust", "pairing"),
    *("clear", "message", "answer", "cancel", "delete", "retry", "discard", "selection", "dial"),
    *("link", "uploads", "uploads/U", "uploads/U/send", "uploads/U/cancel", "seen"),
]
COMMANDS = [
    *("send", "request", "answer", "subscribe", "unsubscribe", "publish", "watchMap", "write"),
    *("watchPresence", "setPresence"),
]


def any_value(chance):
    return chance.choice(NUMBERS + OTHERS)


def pester(client, chance, usual):
    upload = client.do("uploads", **usual)["upload"]
    for _ in range(ROUNDS):
        route = chance.choice(ROUTES).replace("U", upload)
        while "N" in route:
            route = route.replace("N", str(chance.choice(NUMBERS)), 1)
        query = [f"{name}={quote(str(any_value(chance)))}" for name in chance.sample(QUERIES, 2)]
        fields = usual | {name: chance.choice(NUMBERS) for name in ("entry", "prompt")}
        fields |= {name: any_value(chance) for name in chance.sample(FIELDS, chance.randrange(3))}
        method, path = (
            chance.choice(["GET", "POST", "POST", "PUT"]),
            f"api/{route}?{'&'.join(query)}",
        )
        body = b"" if method == "GET" else json.dumps(fields).encode()
        span = f"bytes={chance.choice(NUMBERS)}-{chance.choice(NUMBERS)}"
        answer = client.ask(method, path, body, {"Range": span})
        assert answer.status < 500, (method, path, body, answer.body)
        if (
            route.endswith(("send", "cancel"))
            and (new := client.post("uploads", **usual)).status == 200
        ):
            upload = new.json["upload"]


def test_the_apps_routes_for_its_owner_and_a_guest(rig, alice):
    process, owner = serve(alice, "--guests")
    link = Client(rig.host("phone"), process.wait_for_event("guests")["url"])
    guest, conversation = admit(owner, link)
    chance = random.Random(1)
    pester(guest, chance, {})
    pester(owner, chance, {"conversation": conversation})
    assert owner.get("api/search?words=a").status == 200


def test_the_commands_of_a_guests_script(alice, bob):
    host = Member(alice, web=WEB)
    link, chance = Client(bob, host.ready["url"]), random.Random(2)
    guest, first = Guest(link, "pest"), 1
    for _ in range(ROUNDS):
        command = {
            "type": chance.choice(COMMANDS),
            "name": "k",
            "key": "k",
            "json": "1",
            "event": 1,
        }
        for name in chance.sample(
            [*command, "to", "text", "bytes", "timeout", "newest", "problem"], 1
        ):
            command[name] = any_value(chance)
        numbers = {
            "received": chance.choice(NUMBERS),
            "verdicts": [{"event": chance.choice(NUMBERS)}],
        }
        odd = chance.choice([{}, {}, {}, numbers])
        answer = guest.report(command, first=chance.choice([first] * 9 + NUMBERS[:7]), **odd)
        assert answer.status < 500, (command, odd, answer.body)
        if answer.status == 200:
            first = answer.json["taken"] + 1
    Guest(link, "another")
    host.hears("joined", name="another")
