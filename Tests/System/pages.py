"""Things that a user does on Earshot's pages, shared by the tests and the measurements."""

import struct
import zlib
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from rig import Host
from rig.browser import Browser
from steps import ready, start


class Page(Browser):
    """What the owner's page and a guest's have in common."""

    def entry(self, text: str) -> WebElement:
        """The newest line of the open conversation that holds the text."""
        found: WebElement = self.wait_for(
            "[...args[0].firstElementChild.children].findLast((each) =>"
            " each.textContent.includes(args[1]))",
            self.find("log", "Messages"),
            text,
        )
        return found

    def wait_for_mark(self, text: str, mark: str) -> None:
        self.find("image", mark, within=self.entry(text))

    def write(self, text: str) -> None:
        self.find("textbox", "Message").send_keys(text)

    def say(self, text: str) -> None:
        self.write(text)
        self.click("Send")

    def pick(self, *paths: Path) -> None:
        """Chooses files, or one folder. The system's own dialog is out of a driver's reach."""
        is_folder = paths[0].is_dir()
        self.find("button", "Send a folder" if is_folder else "Send files", is_enabled=True)
        field = self.driver.find_element(By.ID, "folder" if is_folder else "files")
        field.send_keys("\n".join(map(str, paths)))

    def wait_for_picture(self, name: str) -> int:
        """Returns its own width, once it is decoded."""
        return int(self.wait_for("args[0].naturalWidth", self.find("image", name)))

    def confirm(self, title: str, verb: str) -> None:
        self.click(verb, within=self.find("dialog", title))


class OwnerPage(Page):
    """`earshot ui`, and a browser on the same host that shows it."""

    def __init__(self, host: Host, *arguments: str | Path, inbox: Path | None = None) -> None:
        self.inbox = inbox or host.home / "inbox"
        self.process = start(host, "ui", "--to", self.inbox, *arguments)
        self.name: str = ready(self.process)["name"]
        self.url: str = ready(self.process)["url"]
        super().__init__(host)
        self.open(self.url)

    def device(self, name: str, showing: str = "") -> WebElement:
        """Its row in the list, once that also shows the other text."""
        found: WebElement = self.wait_for(
            "matching('link', null, args[1], args[2]).find((each) =>"
            " each.querySelector('bdi').textContent === args[0])",
            name,
            showing,
            self.find("navigation", "Devices"),
        )
        return found

    def choose(self, name: str) -> None:
        self.device(name).click()
        self.find("heading", text=name)

    def prompt(self, wish: str) -> WebElement:
        return self.find("group", text=wish)

    def answer(self, wish: str, label: str = "Accept") -> None:
        self.click(label, within=self.prompt(wish))

    def invite(self, name: str) -> None:
        self.choose(name)
        self.click("Invite")

    def connect(self, other: "OwnerPage") -> None:
        """Leaves each with their conversation open."""
        self.invite(other.name)
        other.answer("wants to chat")
        self.device(other.name, "Connected")
        other.device(self.name, "Connected")
        other.find("heading", text=self.name)


class GuestPage(Page):
    """A phone's browser."""

    def __init__(self, host: Host) -> None:
        super().__init__(host, is_phone=True)

    def ask_to_join(self, owner: OwnerPage, name: str) -> None:
        self.open(owner.process.events("guests")[-1]["url"])
        self.find("textbox", "Your name").send_keys(name)
        self.click("Ask to join")
        self.find("heading", "Waiting to be let in")

    def join(self, owner: OwnerPage, name: str) -> None:
        self.ask_to_join(owner, name)
        owner.answer("wants to join")
        self.find("textbox", "Message")
        owner.find("heading", text=name)


def make_picture(path: Path, width: int) -> Path:
    """A grey square, as a PNG."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, width, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + b"\x80" * width) * width))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    return path


class Pages:
    """Opens the pages of one test, and knows what went wrong in their consoles."""

    def __init__(self) -> None:
        self._opened: list[Page] = []

    def owner(self, host: Host, *arguments: str | Path) -> OwnerPage:
        page = OwnerPage(host, *arguments)
        self._opened.append(page)
        return page

    def guest(self, host: Host) -> GuestPage:
        page = GuestPage(host)
        self._opened.append(page)
        return page

    def errors(self) -> list[str]:
        return [error for page in self._opened for error in page.take_errors()]
