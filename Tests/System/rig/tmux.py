"""A real terminal emulator, whose screen a test can read."""

import time
from collections.abc import Callable

from .errors import WaitError
from .host import Host
from .process import DEFAULT_TIMEOUT

PROMPT = "shell$"


class Tmux:
    """An interactive bash in a tmux of the host's own."""

    def __init__(self, host: Host, *, columns: int = 100, rows: int = 30) -> None:
        self._host = host
        self._options = ["-u", "-f", "/dev/null", "-S", str(host.home / ".runtime" / "tmux")]
        shell = f"env PS1='{PROMPT} ' HISTFILE= bash --norc --noprofile"
        self._run("new-session", "-d", "-x", str(columns), "-y", str(rows), shell)
        self.wait_for(PROMPT)

    def type(self, text: str) -> None:
        self._run("send-keys", "-l", "--", text)

    def press(self, *keys: str) -> None:
        self._run("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.type(line + "\r")

    def paste(self, text: str) -> None:
        """As a terminal does: with marks round it, if the program has asked for them."""
        self._run("set-buffer", "--", text)
        self._run("paste-buffer", "-p")

    def resize(self, columns: int) -> None:
        self._run("resize-window", "-x", str(columns))

    @property
    def title(self) -> str:
        return self._run("display-message", "-p", "#{pane_title}")

    def lines(self, *, with_colors: bool = False) -> list[str]:
        """All that has been shown and not erased, with wrapped rows joined."""
        options = ["-e"] if with_colors else []
        text = self._run("capture-pane", "-p", "-J", "-S", "-", *options)
        return [line.rstrip() for line in text.rstrip().splitlines()]

    def wait_until(self, holds: Callable[[list[str]], bool], what: str) -> list[str]:
        """Polls, since a screen announces nothing."""
        deadline = time.monotonic() + DEFAULT_TIMEOUT
        while not holds(lines := self.lines()):
            if time.monotonic() > deadline:
                raise WaitError("\n".join([f"The screen never showed {what}:", *lines]))
            time.sleep(0.02)
        return lines

    def wait_for(self, text: str) -> str:
        """Returns the last line that has the text."""
        lines = self.wait_until(lambda lines: any(text in line for line in lines), repr(text))
        return [line for line in lines if text in line][-1]

    def wait_for_last(self, line: str) -> list[str]:
        return self.wait_until(lambda lines: lines[-1:] == [line], f"{line!r} as its last line")

    def _run(self, *arguments: str) -> str:
        return self._host.run("tmux", *self._options, *arguments)
