"""The two implementations on PyPI, which `scripts/test` installs."""

import json
from pathlib import Path
from typing import Any

from rig import Host, Process, RigError
from rig.tools import REPOSITORY

_PROGRAMS = REPOSITORY / ".build/localsend-peers/bin"


def _start(host: Host, program: str, *arguments: str | Path) -> Process:
    if not (_PROGRAMS / program).exists():
        raise RigError(f"{program} is not installed. scripts/test installs it.")
    # Both announce by the default route, and must not be led to a proxy.
    host.namespace.ip("route replace 224.0.0.0/4 dev eth0")
    return host.start(
        _PROGRAMS / program,
        *arguments,
        environment={"no_proxy": "*", "REQUESTS_CA_BUNDLE": "", "CURL_CA_BUNDLE": ""},
    )


class Daemon:
    """localsendd, which accepts everything."""

    def __init__(
        self, host: Host, *options: str, alias: str = "", inbox: Path | None = None
    ) -> None:
        self.host = host
        self.inbox = inbox or host.home / "localsendd"
        self.process = _start(
            host,
            "localsendd",
            "--unattended",
            "--download-dir",
            self.inbox,
            "--alias",
            alias or host.name,
            *options,
        )
        host.run_until_it_works(str(_PROGRAMS / "localsendctl"), "status")

    def devices(self) -> Any:
        return json.loads(self.host.run(_PROGRAMS / "localsendctl", "devices", "--json"))

    def send(self, alias: str, *paths: Path) -> Process:
        return self.host.start(
            _PROGRAMS / "localsendctl", "send", *paths, "--to", alias, "--wait", "--quiet"
        )


def cli_receive(host: Host, inbox: Path, *options: str) -> Process:
    """localsend-cli, which accepts everything. Its first line is no JSON, so wait for text."""
    process = _start(host, "localsend-cli", "receive", "--json", "--output", inbox, *options)
    process.wait_for_text('"ready"')
    return process


def cli_send(host: Host, receiver: Host, *paths: Path) -> Process:
    return _start(host, "localsend-cli", "send", receiver.ipv4, *paths, "--clean")
