"""What the tests do with the earshot command, with the patience that the guest needs."""

from pathlib import Path

from air import PATIENCE
from device import Device
from rig import Event, Process


def expect(process: Process, event: str, /, **fields: object) -> Event:
    return process.wait_for_event(event, timeout=PATIENCE, **fields)


def start(device: Device, *arguments: str | Path) -> Process:
    """Starts a command that listens, and returns when it is ready."""
    process = device.earshot(*arguments, "--json")
    expect(process, "ready")
    return process


def finish(process: Process, status: int = 0) -> Process:
    process.wait_for_exit(status, timeout=2 * PATIENCE)
    return process


def chat(caller: Device, listener: Device) -> tuple[Process, Process]:
    """Two chats that have joined over Bluetooth."""
    listening = start(listener, "chat", "--accept", "all")
    calling = start(caller, "chat", listener.name, "--timeout", str(PATIENCE))
    for process in (calling, listening):
        expect(process, "joined")
        expect(process, "path", path="bluetooth")
    return calling, listening


def talk(one: Process, other: Process) -> None:
    for sender, receiver in ((one, other), (other, one)):
        sender.write_line("hello")
        expect(receiver, "message", text="hello")


def receive(device: Device, *arguments: str) -> Process:
    return start(device, "receive", "--accept", "all", "--to", device.home / "in", *arguments)


def send(device: Device, receiver: Device, file: Path, *arguments: str) -> Process:
    options = ("--json", "--timeout", str(PATIENCE), *arguments)
    return device.earshot("send", receiver.name, file, *options)


def has_arrived(file: Path, receiver: Device) -> bool:
    return (receiver.home / "in" / file.name).read_bytes() == file.read_bytes()


def paths(process: Process) -> list[str]:
    return [event["path"] for event in process.events("path")]
