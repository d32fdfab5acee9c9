"""Chromium on a host, used as a person would: by the roles and labels of what is on the page."""

import re
import time
from pathlib import Path
from typing import Any

from selenium.common.exceptions import JavascriptException, TimeoutException
from selenium.webdriver import ChromeOptions
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.remote.file_detector import UselessFileDetector
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement

from .errors import RigError, WaitError
from .host import Host
from .process import DEFAULT_TIMEOUT
from .tools import find_tool

DESKTOP = (1180, 760)
PHONE = (390, 780)

_SWITCHES = [
    "--headless",
    "--no-sandbox",  # It cannot start as root, which a user namespace makes us.
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-features=MediaRouter",  # It would speak mDNS.
    "--no-proxy-server",
    "--enable-blink-features=ComputedAccessibilityInfo",  # For computedRole and computedName.
    "--force-renderer-accessibility",  # Or each use of those would build the whole tree.
]

# Gives the condition's first truthy value, or null after the time. It is tried at each change of
# the document, and at the few events that change nothing in it.
_WAIT = """
const [milliseconds, args, done] = arguments;
const matching = (role, name, text, within, isEnabled) =>
  [...(within ?? document).querySelectorAll(":not(svg, path, bdi, time, li)")].filter((each) =>
    (text === null || each.textContent.includes(text)) && each.checkVisibility() &&
    each.computedRole === role && (name === null || each.computedName.trim() === name) &&
    !(isEnabled && each.ariaDisabled === "true"));
const over = new AbortController();
const finish = (value) => { over.abort(); observer.disconnect(); done(value); };
const check = () => { const value = (%s); if (value) finish(value); };
const observer = new MutationObserver(check);
observer.observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
for (const type of ["load", "focusin", "scroll", "input"])
  document.addEventListener(type, check, {capture: true, signal: over.signal});
setTimeout(finish, milliseconds, null);
check();
"""


class _Connection(ChromiumRemoteConnection):
    """The driver listens on its host's loopback, so the calls are made from there."""

    def __init__(self, host: Host, port: int) -> None:
        super().__init__(f"http://127.0.0.1:{port}", "goog", "chrome", ignore_proxy=True)
        self._host = host

    def execute(self, command: str, params: dict[str, Any]) -> Any:
        execute: Any = super().execute
        return self._host.namespace.call(lambda: execute(command, params))


class Browser:
    """One window. It ends with its host."""

    def __init__(self, host: Host, *, is_phone: bool = False) -> None:
        self.host = host
        self.downloads = host.home / "browser-downloads"
        self._expected_errors: list[str] = []
        options = ChromeOptions()
        options.binary_location = find_tool("chromium")
        options.arguments.extend(_SWITCHES)
        options.set_capability("acceptInsecureCerts", is_phone)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)}
        )
        connection: Any = _Connection(host, _start_driver(host))
        # The usual detector would copy each chosen file to the driver, which shares our disk.
        self.driver = WebDriver(connection, options=options, file_detector=UselessFileDetector())
        self.driver.set_script_timeout(3600)  # Each wait has a limit of its own.
        self.resize(*(PHONE if is_phone else DESKTOP))
        if is_phone:
            self.devtools("Emulation.setTouchEmulationEnabled", enabled=True)

    def open(self, url: str) -> None:
        self.driver.get(url)

    def reload(self) -> None:
        self.driver.refresh()

    def resize(self, width: int, height: int, *, scale: float = 1) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **metrics)

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.driver.execute("executeCdpCommand", {"cmd": command, "params": parameters})[
            "value"
        ]

    def evaluate(self, expression: str, *arguments: object) -> Any:
        """The value of JavaScript, in which `args` holds the arguments."""
        execute: Any = self.driver.execute_script
        return execute(f"const args = arguments; return ({expression});", *arguments)

    def wait_for(self, condition: str, *arguments: object, timeout: float = DEFAULT_TIMEOUT) -> Any:
        """Like `evaluate`, but waits for a truthy value."""
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            try:
                script = _WAIT % condition
                if value := self.driver.execute_async_script(script, left * 1000, [*arguments]):
                    return value
            except TimeoutException:
                pass  # The page has led to another, where the wait goes on.
            except JavascriptException as error:
                if "document unloaded" not in str(error):
                    raise
        shown = self.evaluate("document.body.innerText")
        raise WaitError(
            f"{self.host.name}'s page: we waited {timeout} s for {condition} with {arguments}. "
            f"It shows:\n{shown}"
        )

    def find(
        self,
        role: str,
        name: str | None = None,
        *,
        text: str | None = None,
        within: WebElement | None = None,
        is_enabled: bool = False,
    ) -> WebElement:
        """Waits for something visible with that role, whole label and part of its text.

        Of several, it gives the last, which is the innermost or the newest.
        """
        found: WebElement = self.wait_for(
            "matching(...args).at(-1)", role, name, text, within, is_enabled
        )
        return found

    def wait_until_gone(
        self, role: str, name: str | None = None, *, text: str | None = None
    ) -> None:
        self.wait_for("matching(...args).length === 0", role, name, text)

    def click(self, label: str, *, role: str = "button", within: WebElement | None = None) -> None:
        self.find(role, label, within=within, is_enabled=True).click()

    def press(self, *keys: str) -> None:
        """Types wherever the focus is."""
        chain: Any = ActionChains
        chain(self.driver).send_keys(*keys).perform()

    @property
    def focused(self) -> WebElement:
        return self.driver.switch_to.active_element

    def drop(self, target: WebElement, *paths: Path) -> None:
        """Drags files and folders in, as from a file manager."""
        box = target.rect
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.devtools("Input.dispatchDragEvent", type=step, data=data, **place)

    def expect_error(self, part: str) -> None:
        """Lets console errors with this text pass, where the test causes them on purpose."""
        self._expected_errors.append(part)

    def take_errors(self) -> list[str]:
        """The console's errors since the last call, with violations of the security policy."""
        lines = self.driver.execute("getLog", {"type": "browser"})["value"]
        return [
            f"{self.host.name}: {line['message']}"
            for line in lines
            if line["level"] == "SEVERE"
            and not any(part in line["message"] for part in self._expected_errors)
        ]


def _start_driver(host: Host) -> int:
    # The profile goes into TMPDIR, and so is removed with the host.
    driver = host.start("chromedriver", "--port=0", environment={"TMPDIR": str(host.home)})
    driver.wait_for_text("started successfully")
    found = re.search(r"successfully on port (\d+)\.", driver.stdout)
    if not found:
        raise RigError(f"chromedriver named no port.\n{driver.transcript()}")
    return int(found[1])
