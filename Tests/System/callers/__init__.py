"""Builds the Swift package in this folder as a stranger would: with Earshot from a git URL."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from rig.tools import REPOSITORY, find_tool

_BUILD_SECONDS = 900


@functools.cache
def build(scratch: Path) -> Path:
    """Returns the folder of the programs."""
    library, package = scratch / "earshot", scratch / "callers"
    _publish_working_tree(library)
    _assemble(package)
    options = ("--disable-dependency-cache", "--disable-index-store", "-debug-info-format", "none")
    _run(package, "swift", "build", *options, EARSHOT_URL=library.as_uri())
    return package / ".build/debug"


def _publish_working_tree(destination: Path) -> None:
    # Not every caller of git owns the checkout: scripts/isolated may go through sudo.
    tracked = _run(REPOSITORY, "git", "-c", f"safe.directory={REPOSITORY}", "ls-files", "-z")
    for name in tracked.split("\0"):
        if (REPOSITORY / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, destination / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in ("init --initial-branch=main", "add .", "commit -m Publish", "tag 1.0.0"):
        _run(destination, "git", *author, *step.split(), GIT_CONFIG_GLOBAL=os.devnull)


def _assemble(package: Path) -> None:
    shutil.copytree(Path(__file__).parent, package)
    sources = package / "Sources"
    shutil.copytree(sources / "Surface", sources / "SurfaceInSwift5")
    for layer in ("NoRoles/Sources/NoRoles/PeerManager", "ByConsent/Sources/ByConsent/ChatRoom"):
        shutil.copy(REPOSITORY / f"Examples/{layer}.swift", sources / "OneProcess")

    readme = (REPOSITORY / "README.md").read_text()
    (example,) = re.findall(r"```swift\n(import Earshot\n.*?)```", readme, re.DOTALL)
    (sources / "Readme").mkdir()
    (sources / "Readme/main.swift").write_text(example)


def _run(folder: Path, program: str, *arguments: str, **variables: str) -> str:
    result = subprocess.run(
        [find_tool(program), *arguments],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_BUILD_SECONDS,
    )
    assert result.returncode == 0, f"{program} {arguments}:\n{result.stdout}{result.stderr}"
    return result.stdout
