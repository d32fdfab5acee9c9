"""Things that a user does with the earshot command, shared by the tests and the measurements."""

import shlex
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path

from rig import Event, Host, Process, WaitError
from rig.process import DEFAULT_TIMEOUT
from rig.tools import earshot_binary

SERVICE_TYPE = "_earshot._tcp"
# For a chat that joins one member, and is to take part in that member's whole group.
IN_GROUP = ("--accept", "all", "--everyone")


def start(host: Host, *arguments: str | Path) -> Process:
    """Starts a command that listens, with JSON output, and returns when it is ready."""
    process = host.earshot(*arguments, "--json")
    process.wait_for_event("ready")
    return process


def shell(host: Host, line: str, *, terminal: bool = False) -> Process:
    """Runs a pipeline, which fails if any part does."""
    command = line.replace("earshot", shlex.quote(str(earshot_binary())))
    return host.start("bash", "-o", "pipefail", "-c", command, terminal=terminal)


def open_dumb_chat(host: Host, *arguments: str) -> Process:
    """A person's chat, on a terminal where it draws with no control characters of its own."""
    process = host.earshot("chat", *arguments, terminal=True, environment={"TERM": "dumb"})
    process.wait_for_text("Chatting as")
    return process


def listen(host: Host, *arguments: str | Path) -> Process:
    """A chat that lets anyone in, and stays for as long as its input is open."""
    return start(host, "chat", "--accept", "all", *arguments)


def join(host: Host, listener: Process, *arguments: str | Path, by: str | None = None) -> Process:
    """A chat that has joined the listener, by its name unless `by` gives another PEER."""
    caller = start(host, "chat", by or ready(listener)["name"], *arguments)
    wait_until_joined(caller, listener)
    return caller


def wait_until_joined(one: Process, other: Process) -> None:
    one.wait_for_event("joined", peer=peer(other))
    other.wait_for_event("joined", peer=peer(one))


def say(sender: Process, text: str, *receivers: Process) -> None:
    """Sends a line, and waits until each receiver has it."""
    sender.write_line(text)
    for receiver in receivers:
        receiver.wait_for_event("message", peer=peer(sender), text=text)


def talk(one: Process, other: Process) -> None:
    """A line crosses in each direction."""
    say(one, "there", other)
    say(other, "and back", one)


def finish(host: Host, *arguments: str | Path, status: int = 0, typed: str = "") -> Process:
    """Runs a command to its end, with JSON output, and checks its exit status."""
    process = host.earshot(*arguments, "--json")
    process.write(typed)
    process.close_input()
    process.wait_for_exit(status)
    return process


def failure(host: Host, *arguments: str | Path) -> Event:
    """The one error of a command that must fail."""
    (error,) = finish(host, *arguments, status=1).events("error")
    return error


def ready(process: Process) -> Event:
    return process.events("ready")[0]


def peer(process: Process) -> dict[str, str]:
    """The process as others' events name it."""
    return {"id": ready(process)["id"], "name": ready(process)["name"]}


def texts(process: Process) -> list[str]:
    return [event["text"] for event in process.events("message")]


def peer_names(process: Process, event_name: str) -> list[str]:
    """Whom the events of one kind were about, sorted, with repeats."""
    return sorted(event["peer"]["name"] for event in process.events(event_name))


def peer_id(host: Host, *arguments: str | Path) -> str:
    return str(ready(finish(host, "id", *arguments))["id"])


def identity_file(host: Host) -> Path:
    (path,) = host.home.rglob("identity")
    return path


def copy_home(source: Host, destination: Host) -> None:
    shutil.copytree(source.home, destination.home, dirs_exist_ok=True)


def compare_digits(one: Host, other: Host) -> tuple[Process, Process]:
    """Two `pair` commands, each showing its digits and waiting for an answer."""
    waiting = start(one, "pair")
    calling = other.earshot("pair", one.name, "--json")
    for process in (calling, waiting):
        process.wait_for_event("code")
    return waiting, calling


def pair(one: Host, other: Host) -> None:
    processes = compare_digits(one, other)
    for process in processes:
        process.write_line("y")
    for process in processes:
        process.wait_for_exit(0)


def wait_until(condition: Callable[[], bool], what: str) -> None:
    """Polls, for the few things that no event announces."""
    deadline = time.monotonic() + DEFAULT_TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise WaitError(f"We waited {DEFAULT_TIMEOUT} s until {what}.")
        time.sleep(0.01)


def trust_each_other(one: Host, other: Host) -> None:
    """Pairs two devices that are not running."""
    finish(one, "trust", peer_id(other), other.name)
    finish(other, "trust", peer_id(one), one.name)


def stop(process: Process) -> None:
    process.send_signal(signal.SIGTERM)
    process.wait_for_exit(0)
