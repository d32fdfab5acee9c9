"""A browser that talks with its host all through a soak."""

import random
from collections import Counter

from guests import CONNECT, WEB, Member, join
from rig import Host, RigError
from rig.phones import Chromium

_AT_A_TIME = 20


class Visit:
    """Its grace period outlasts every fault, so nothing may be lost."""

    def __init__(self, host: Host, phone: Host) -> None:
        self.host, self.phone = Member(host, web=WEB, grace=120), Chromium(phone)
        self._sent = 0
        self._counts: Counter[str] = Counter()
        join(self.phone, self.host.ready["url"])

    def send(self) -> None:
        """In both directions, without waiting."""
        numbers = [str(number) for number in range(self._sent, self._sent + _AT_A_TIME)]
        self.phone.run("for (const text of args[0]) window.room.send(text);", numbers)
        self.host.do("flood", to="phone", number=_AT_A_TIME)
        self._sent += _AT_A_TIME

    def perhaps_reload(self, chance: random.Random) -> None:
        if chance.random() < 0.2:
            self.phone.reload()
            self.phone.run(CONNECT, "phone", timeout=60)
            self._counts["reloads of a page"] += 1

    def finish(self) -> Counter[str]:
        self.host.hears("message", text=str(self._sent - 1))
        self.host.do("send", to="phone", text="end")
        floods = [str(number % _AT_A_TIME) for number in range(self._sent)]
        if self.host.texts() != [str(number) for number in range(self._sent)]:
            raise RigError("A browser's messages were lost, repeated or out of order.")
        if self.phone.run("return window.texts()") != [*floods, "end"]:
            raise RigError("Messages to a browser were lost, repeated or out of order.")
        return self._counts + Counter({"messages with a browser": 2 * self._sent})
