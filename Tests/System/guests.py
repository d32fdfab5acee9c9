"""A Swift app with guests, and pages that join it. The tests and the measurement share them."""

import json
from pathlib import Path
from typing import Any

from rig import Host
from rig.events import Event
from rig.phones import Phone
from rig.tools import REPOSITORY

WEB = Path(__file__).parent / "guest_host/web"

# The page keeps all that it hears in `heard`, and its texts across a reload too.
CONNECT = """
await until(() => window.earshot);
const room = (window.room = await window.earshot.connect({ name: () => args[0] }));
const heard = (window.heard = []);
window.texts = () => JSON.parse(localStorage.texts ?? "[]");
room.on("message", ({ text }) => (localStorage.texts = JSON.stringify([...window.texts(), text])));
room.on("state", (state, error) => heard.push(error?.code ?? state));
room.on("lost", (error) => heard.push(`lost: ${error.code}`));
return room.me;
"""


class Member:
    """The program in guest_host. With a folder of web files, it is a host."""

    def __init__(self, host: Host, program: Path | None = None, **settings: object) -> None:
        self.host = host
        program = program or REPOSITORY / ".build/examples/debug/GuestHost"
        self.process = host.start(program, host.name, *(f"{k}={v}" for k, v in settings.items()))
        self.ready = self.process.wait_for_event("ready")

    def begin(self, verb: str, **fields: object) -> None:
        self.process.write_line(json.dumps({"verb": verb, **fields}))

    def finish(self) -> dict[str, Any]:
        """What has come of the oldest order. It is empty if that has simply worked."""
        fields = self.process.wait_for_event("done", timeout=60).fields
        return {name: value for name, value in fields.items() if name != "event"}

    def do(self, verb: str, **fields: object) -> dict[str, Any]:
        self.begin(verb, **fields)
        return self.finish()

    def hears(self, event: str, /, **fields: object) -> Event:
        return self.process.wait_for_event(event, timeout=60, **fields)

    def texts(self) -> list[str]:
        return [event["text"] for event in self.process.events("message")]


def join(phone: Phone, url: str, name: str = "phone") -> Any:
    """Gives `room.me`."""
    phone.open(url)
    return phone.run(CONNECT, name)
