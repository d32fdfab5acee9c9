"""A desktop session of a host's own: a bus, a screen and a real notification daemon."""

import json
from pathlib import Path
from typing import Any

from .host import Host

# dunst has no buttons. It shows the actions in a menu, which this answers.
_MENU = '#!/bin/sh\nexec grep -F "$(cat "$HOME/choice")"\n'
_OPENER = '#!/bin/sh\necho "$1" >>"$HOME/opened"\n'
_BUS = """<busconfig><type>session</type><listen>unix:path=%s</listen>
<policy context="default"><allow send_destination="*" eavesdrop="true"/>
<allow eavesdrop="true"/><allow own="*"/></policy></busconfig>"""


class Desktop:
    """Programs that the host starts from now on see it. What they open is only noted."""

    def __init__(self, host: Host) -> None:
        self._host = host
        tools = host.home / "tools"
        tools.mkdir()
        for name, script in {"menu": _MENU, "xdg-open": _OPENER}.items():
            (tools / name).write_text(script)
            (tools / name).chmod(0o755)
        (host.home / "opened").touch()
        (tools / "bus.conf").write_text(_BUS % Path(host.environment["XDG_RUNTIME_DIR"], "bus"))
        (tools / "dunstrc").write_text(
            f"[global]\ndmenu = {tools}/menu\nmarkup = full\nshow_indicators = no\n"
            'format = "%s\\n%b"\n'
        )
        bus = host.start("dbus-daemon", f"--config-file={tools}/bus.conf", "--print-address")
        screen = host.start("Xvfb", "-displayfd", "1", "-nolisten", "unix", "-listen", "local")
        for process in (bus, screen):
            process.wait_for_text("\n")
        host.environment["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.strip()
        host.environment["DISPLAY"] = f":{screen.stdout.strip()}"
        host.environment["PATH"] = f"{tools}:{host.environment['PATH']}"
        self.start_daemon()

    def start_daemon(self) -> None:
        settings = self._host.home / "tools/dunstrc"
        self.daemon = self._host.start("stdbuf", "-oL", "dunst", "-config", settings, "-print")
        self._host.run_until_it_works("dunstctl", "count")

    @property
    def count(self) -> int:
        return int(self._host.run("dunstctl", "count", "displayed"))

    @property
    def opened(self) -> list[str]:
        return (self._host.home / "opened").read_text().splitlines()

    def choose(self, action: str) -> None:
        (self._host.home / "choice").write_text(f"#{action} ")
        self._host.run("dunstctl", "context")

    def dismiss_all(self) -> list[dict[str, Any]]:
        """Returns all that has been shown, newest first."""
        self._host.run("dunstctl", "close-all")
        (shown,) = json.loads(self._host.run("dunstctl", "history"))["data"]
        return [{name: field["data"] for name, field in each.items()} for each in shown]
