"""Chromium, Firefox and WebKit at a phone's size, with the little that all three drivers share."""

import base64
import http.client
import json
import socket
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .browser import PHONE, Browser
from .errors import RigError, WaitError
from .host import Host
from .process import DEFAULT_TIMEOUT

# Each host has a loopback of its own, so these are free.
_MARIONETTE_PORT = 2828
_WEBKIT_PORT = 4444

# `until` waits for a condition that no event of the page announces.
_RUN = """
const [args, milliseconds, done] = arguments;
const until = async (condition) => {
  for (;;) {
    const value = await condition();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
};
const outcome = (promise) => promise.then(() => "fine", (error) => error.code);
const late = new Promise((_, reject) => setTimeout(reject, milliseconds, "It took too long."));
Promise.race([(async () => { %s })(), late]).then(
  (value) => done(JSON.stringify({ value })),
  (error) => done(JSON.stringify({ error: `${error} (${error.code})` })));
"""


class Phone(ABC):
    """A browser that accepts a self-signed certificate. It ends with its host."""

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def _command(self, name: str, **parameters: object) -> Any:
        """Takes one of the names in _ROUTES."""

    def open(self, url: str) -> None:
        self._command("Navigate", url=url)

    def reload(self) -> None:
        self._command("Refresh")

    def run(self, script: str, *arguments: object, timeout: float = DEFAULT_TIMEOUT) -> Any:
        """Runs the body of an async function, in which `args` holds the arguments."""
        answer = json.loads(
            self._command(
                "ExecuteAsyncScript", script=_RUN % script, args=[[*arguments], timeout * 1000]
            )
        )
        if "error" in answer:
            raise WaitError(f"{self.host.name}'s page failed in {script}: {answer['error']}")
        return answer.get("value")

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self._command("TakeScreenshot")))


_ROUTES = {
    "Navigate": ("POST", "url"),
    "Refresh": ("POST", "refresh"),
    "ExecuteAsyncScript": ("POST", "execute/async"),
    "TakeScreenshot": ("GET", "screenshot"),
    "SetTimeouts": ("POST", "timeouts"),
    "SetWindowRect": ("POST", "window/rect"),
}


class Chromium(Phone):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.browser = Browser(host, is_phone=True)

    def _command(self, name: str, **parameters: object) -> Any:
        names = {
            "Navigate": "get",
            "Refresh": "refresh",
            "ExecuteAsyncScript": "w3cExecuteScriptAsync",
            "TakeScreenshot": "screenshot",
        }
        return self.browser.driver.execute(names[name], parameters)["value"]


class WebKit(Phone):
    """WebKitGTK, which is Safari's engine on another system."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        screen = host.start("Xvfb", "-displayfd", "1", "-nolisten", "unix", "-nolock")
        screen.wait_for_text("\n")
        environment = {
            "DISPLAY": f":{screen.stdout.strip()}",
            "GDK_DPI_SCALE": "1.25",  # Its window has a least width, so the page is zoomed.
            "NO_AT_BRIDGE": "1",
            "GIO_USE_PROXY_RESOLVER": "dummy",
        }
        host.start("WebKitWebDriver", f"--port={_WEBKIT_PORT}", environment=environment)
        _connect(host, _WEBKIT_PORT).close()
        self._path = "/session"
        wanted = {"capabilities": {"alwaysMatch": {"acceptInsecureCerts": True}}}
        self._path += "/" + self._ask("POST", "", wanted)["sessionId"]
        self._command("SetTimeouts", script=3_600_000)
        self._command("SetWindowRect", width=PHONE[0], height=PHONE[1])

    def _command(self, name: str, **parameters: object) -> Any:
        method, route = _ROUTES[name]
        return self._ask(method, f"/{route}", parameters)

    def _ask(self, method: str, route: str, fields: object) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", _WEBKIT_PORT)
        connection.sock = _connect(self.host, _WEBKIT_PORT)
        connection.request(
            method, self._path + route, json.dumps(fields) if method == "POST" else None
        )
        response = connection.getresponse()
        value = json.load(response)["value"]
        connection.close()
        if response.status != 200:
            raise RigError(f"WebKit refused {route}: {value}")
        return value


class Firefox(Phone):
    """Debian has no geckodriver, so this speaks Marionette, which that would."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        profile = host.home / "firefox"
        profile.mkdir()
        (profile / "user.js").write_text(
            'user_pref("network.proxy.type", 0);\n'
            'user_pref("toolkit.legacyUserProfileCustomizations.stylesheets", true);\n'
        )
        # Else its window cannot be as narrow as a phone.
        (profile / "chrome").mkdir()
        (profile / "chrome/userChrome.css").write_text(":root { min-width: 0 !important }")
        host.start("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile)
        self._stream = _connect(host, _MARIONETTE_PORT).makefile("rwb")
        self._read()
        self._command("NewSession", acceptInsecureCerts=True)
        self._command("SetTimeouts", script=3_600_000)
        self._command("SetWindowRect", width=PHONE[0], height=PHONE[1])

    def _command(self, name: str, **parameters: object) -> Any:
        text = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(text), text))
        self._stream.flush()
        _, _, error, result = self._read()
        if error:
            raise RigError(f"Firefox refused {name}: {error}")
        return result and result.get("value")

    def _read(self) -> Any:
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


def _connect(host: Host, port: int) -> socket.socket:
    """Waits until the driver listens."""
    deadline = time.monotonic() + 3 * DEFAULT_TIMEOUT
    while (connection := host.open_socket()).connect_ex(("127.0.0.1", port)) != 0:
        connection.close()
        if time.monotonic() > deadline:
            raise WaitError(f"No browser listens on port {port} of {host.name}.")
        time.sleep(0.1)
    connection.settimeout(180)
    return connection


ENGINES: list[type[Phone]] = [Chromium, Firefox, WebKit]
