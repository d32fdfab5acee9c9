"""Real file systems that keep fewer promises than ext4. Mount them before making the hosts."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from .errors import RigError
from .tools import find_tool

_SFTP_SERVER = "/usr/lib/openssh/sftp-server"


class Disks(contextlib.ExitStack):
    """Makes mounts in a folder, and takes them away at the end of a `with` statement."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._count = 0

    def tmpfs(self, size: int) -> Path:
        return self._mount("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs")

    def bindfs(self, backing: Path, *options: str) -> Path:
        return self._mount("bindfs", *options, backing)

    def sshfs(self, backing: Path) -> Path:
        """Its server is at the other end of a pipe, so it needs no network."""
        command = self._new("sftp")
        command.write_text(f"#!/bin/sh\nexec {_SFTP_SERVER}\n")
        command.chmod(0o755)
        return self._mount("sshfs", "-o", f"ssh_command={command}", f"nas:{backing}")

    def exfat(self, size: int) -> Path:
        image = self._new("image")
        with image.open("wb") as file:
            file.truncate(size)
        _run("mkfs.exfat", image)
        device = _run("losetup", "--find", "--show", image).strip()
        try:
            return self._mount("mount.exfat-fuse", device)
        finally:
            _run("losetup", "--detach", device)  # It goes when the mount does.

    def _new(self, name: str) -> Path:
        self._count += 1
        return self._folder / f"{name}{self._count}"

    def _mount(self, program: str, *arguments: str | Path) -> Path:
        point = self._new("mount")
        point.mkdir()
        _run(program, *arguments, point)
        self.callback(_run, "umount", "--lazy", point)
        return point


def has_loop_devices() -> bool:
    """Only the real root has."""
    return os.access("/dev/loop-control", os.W_OK)


def resize(tmpfs: Path, size: int) -> None:
    _run("mount", "-o", f"remount,size={size}", tmpfs)


def _run(program: str, *arguments: str | Path) -> str:
    command = [find_tool(program), *map(str, arguments)]
    # Into a file, since a daemon that it leaves behind may hold a pipe open.
    with tempfile.TemporaryFile("w+") as output:
        status = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ).returncode
        output.seek(0)
        if status != 0:
            raise RigError(f"{' '.join(command)} failed: {output.read()}")
        return output.read()
