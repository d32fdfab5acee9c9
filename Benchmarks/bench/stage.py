"""Two hosts and a folder, made afresh for each row, and the commands that send files there."""

import contextlib
import itertools
import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from rig import Host, Process, Rig, RigError
from rig.meters import PeakMemory
from rig.ssh import Ssh
from steps import pair, start
from transfers import differences

from .model import Sizes
from .programs import CROC, OPENSSL, TIMEOUT, Program, result_of, serving

# Below the range from which the kernel gives ports to callers.
_ports = itertools.count(7000)


class Stage:
    """Alice calls, and Bob serves. Each way of copying returns the seconds of the whole command."""

    def __init__(self, rig: Rig, folder: Path, sizes: Sizes) -> None:
        self.rig, self.folder, self.sizes = rig, folder, sizes
        self.inbox = folder / "inbox"
        self.inbox.mkdir()
        self._copy_numbers = itertools.count()

    @cached_property
    def alice(self) -> Host:
        return self.rig.host("alice")

    @cached_property
    def bob(self) -> Host:
        return self.rig.host("bob")

    def keep_files_in_memory(self) -> None:
        """Call it before a host is made, so that each sees the mount."""
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3g", "tmpfs", self.folder], check=True)
        self.rig.at_end(lambda: subprocess.run(["umount", "--lazy", self.folder], check=True))
        self.inbox.mkdir()

    def new_address(self, on: Host | None = None) -> str:
        return f"{(on or self.bob).ipv4}:{next(_ports)}"

    def exchange(self, program: Program, work: str, count: int) -> dict[str, float]:
        server = caller = program
        cores = sorted(os.sched_getaffinity(0))
        if program.is_kept_apart and (half := len(cores) // 2):
            server, caller = program.on_cores(cores[:half]), program.on_cores(cores[-half:])
        arguments = (work, self.new_address(), str(count))
        with serving(self.bob, server, *arguments):
            return result_of(self.alice.start(*caller.command, "call", *arguments))

    @contextlib.contextmanager
    def iperf3(self, *options: str) -> Iterator[Process]:
        """Gives the client."""
        port = ("--port", str(next(_ports)))
        server = self.bob.start("iperf3", "--server", "--one-off", "--forceflush", *port)
        server.wait_for_text("Server listening")
        client = self.alice.start("iperf3", "--client", self.bob.ipv4, *port, *options)
        yield client
        client.kill()
        server.kill()

    def iperf3_rate(self, size: int) -> float:
        """In bytes a second, as its receiver counts them, without starting or connecting."""
        with self.iperf3("--json", "--zerocopy", "--bytes", str(size)) as client:
            client.wait_for_exit(0, timeout=TIMEOUT)
        return float(json.loads(client.stdout)["end"]["sum_received"]["bits_per_second"]) / 8

    def start_receiver(self) -> Process:
        """An `earshot receive` on Bob, who is paired with Alice."""
        _ = self._pairing
        receiver = start(self.bob, "receive", "--to", self.inbox)
        time.sleep(self.sizes.settling_seconds)
        return receiver

    def earshot_send(self, source: Path) -> float:
        with self._checking(source):
            began = time.monotonic()
            return seconds_until_done(self.alice.earshot("send", self.bob.name, source), began)

    def earshot_send_with_memory(self, source: Path) -> tuple[float, int]:
        """Also gives the sender's peak, in bytes."""
        with self._checking(source):
            began = time.monotonic()
            sender = self.alice.earshot("send", self.bob.name, source)
            peak = PeakMemory(sender)
            return seconds_until_done(sender, began), peak.stop()

    def openssl_send(self, source: Path) -> float:
        arguments = ("file", self.new_address(), str(source.stat().st_size))
        with serving(self.bob, OPENSSL, *arguments, self.inbox / source.name):
            return self._copy(source, *OPENSSL.command, "call", *arguments, source)

    def scp(self, source: Path) -> float:
        # SFTP's default of 32 KiB for each request would hold it back.
        options = (*self._ssh_options, "-X", f"buffer={255 << 10}")
        return self._copy(source, "scp", *options, source, self._remote_inbox)

    def croc(self, source: Path) -> float:
        """It always goes through a relay. That runs on Bob, and its start is not timed."""
        ports = [str(next(_ports)) for _ in range(5)]
        relay = self.bob.start(CROC, "--debug", "relay", "--ports", ",".join(ports))
        relay.wait_for_text("starting TCP server", count=len(ports))
        address = f"{self.bob.ipv4}:{ports[0]}"
        croc = (CROC, "--relay", address, "--relay6", "", "--no-compress", "--ignore-stdin")
        sending = ("--disable-clipboard", "send", "--no-local", source)
        # With an address, it does not look for the sender first.
        receiving = ("--ip", address, "--yes", "--out", self.inbox)
        secret = {"CROC_SECRET": "earshot-bench"}
        with self._checking(source):
            began = time.monotonic()
            sender = self.alice.start(*croc, *sending, environment=secret)
            # A receiver fails if it comes before this, which says that the sender has joined.
            relay.wait_for_text("err: <nil>")
            receiver = self.bob.start(*croc, *receiving, environment=secret)
            seconds = seconds_until_done(receiver, began)
        relay.kill()
        sender.kill()
        return seconds

    def rsync(self, source: Path) -> float:
        return self._copy(source, *self.rsync_command(source))

    def rsync_command(self, source: Path, *options: str) -> tuple[str | Path, ...]:
        shell = ("--rsh", shlex.join(["ssh", *self._ssh_options]))
        return "rsync", "--archive", *options, *shell, source, self._remote_inbox

    @cached_property
    def _pairing(self) -> None:
        pair(self.bob, self.alice)

    @cached_property
    def _ssh_options(self) -> list[str]:
        # The default, post-quantum key exchange is slower, and Earshot has none.
        options = Ssh(client=self.alice, server=self.bob).options
        return [*options, "-o", "KexAlgorithms=curve25519-sha256"]

    @property
    def _remote_inbox(self) -> str:
        return f"{self.bob.name}:{self.inbox}/"

    def _copy(self, source: Path, *command: str | Path) -> float:
        with self._checking(source):
            began = time.monotonic()
            return seconds_until_done(self.alice.start(*command), began)

    @contextlib.contextmanager
    def _checking(self, source: Path) -> Iterator[None]:
        os.sync()  # Or one command would pay for what the last one left unwritten.
        yield
        copy = self.inbox / source.name
        if found := differences(source, copy):
            raise RigError(f"The copy differs: {found[:5]}")
        if copy.is_dir():
            # Not deleted, since ext4 is slow to make files where many have just been removed.
            copy.rename(self.folder / f"copy{next(self._copy_numbers)}")
        else:
            copy.unlink()


def seconds_until_done(process: Process, began: float) -> float:
    process.wait_for_exit(0, timeout=TIMEOUT)
    return time.monotonic() - began
