"""Type-checks the package for macOS. Takes the folder of Apple's C headers."""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from os import cpu_count
from pathlib import Path
from typing import Any

from sdk import SDK

ROOT = Path.cwd()
Target = dict[str, Any]
# SwiftPM's description leaves these out.
FEATURES = [
    *("-enable-upcoming-feature", "NonisolatedNonsendingByDefault"),
    *("-enable-upcoming-feature", "ExistentialAny"),
]

# Each must be refused, with this in the error, or a pass would mean nothing.
LINUX_ONLY = {
    "import Glibc": "no such module 'Glibc'",
    "import EarshotLibC\nlet a = accept4(0, nil, nil, 0)": "cannot find 'accept4'",
    "import CEarshotLibC\nlet a = inotify_init1(0)": "cannot find 'inotify_init1'",
    "import EarshotLibC\nlet a = CLOCK_BOOTTIME": "cannot find 'CLOCK_BOOTTIME'",
    "import EarshotLibC\nlet a = stat().st_mtim": "no member 'st_mtim'",
}


def targets_on_macos(folder: Path) -> dict[str, Target]:
    """Has SwiftPM read the manifest as it would on a Mac."""
    folder.mkdir()
    manifest = (ROOT / "Package.swift").read_text()
    (folder / "Package.swift").write_text(manifest.replace("#if os(Linux)", "#if false"))
    for name in ("Sources", "Tests"):
        (folder / name).symlink_to(ROOT / name)
    command = ["swift", "package", "--package-path", str(folder), "describe", "--type", "json"]
    return {each["name"]: each for each in json.loads(subprocess.check_output(command))["targets"]}


def sources_of(target: Target) -> list[Path]:
    return [ROOT / target["path"] / name for name in target["sources"]]


def resources_of(target: Target, folder: Path) -> list[Path]:
    """Declares the constants that SwiftPM would make of embedded files."""
    names = [re.sub(r"\W", "_", Path(each["path"]).name) for each in target.get("resources", [])]
    constants = "".join(f"static let {name}: [UInt8] = []\n" for name in names)
    source = folder / f"{target['name']}Resources.swift"
    source.write_text(f"enum PackageResources {{\n{constants}}}\n")
    return [source]


def check_modules(sdk: SDK, targets: dict[str, Target], options: list[str], folder: Path) -> None:
    needs = {name: target.get("target_dependencies", []) for name, target in targets.items()}
    checks = []
    with ThreadPoolExecutor(cpu_count()) as pool:
        for name in TopologicalSorter(needs).static_order():
            if name in targets:
                sources = sources_of(targets[name]) + resources_of(targets[name], folder)
                if targets[name]["type"] == "test":
                    checks.append(pool.submit(sdk.errors_in, name, sources, *options))
                else:
                    sdk.declare(name, sources, *options, *FEATURES)
                    checks.append(pool.submit(sdk.errors_in, name, sources, *options, *FEATURES))
    if errors := [check.result() for check in checks if check.result()]:
        sys.exit("\n".join(errors))
    print(f"These pass for macOS: {', '.join(sorted(targets))}.")


def check_refusals(sdk: SDK, options: list[str], folder: Path) -> None:
    source = folder / "linux.swift"
    for code, error in LINUX_ONLY.items():
        source.write_text(code)
        if error not in sdk.errors_in("LinuxOnly", [source], *options):
            sys.exit(f"error: this is Linux's alone, but the check lets it pass:\n{code}")
    print(f"{len(LINUX_ONLY)} pieces of code that are Linux's alone are refused.")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = targets_on_macos(folder / "package")
        sdk = SDK(folder / "sdk", Path(sys.argv[1]))
        options = ["-package-name", "earshot"]
        for target in targets.values():
            if target["type"] == "system-target":
                options += ["-Xcc", f"-fmodule-map-file={ROOT / target['path']}/module.modulemap"]
        modules = {n: t for n, t in targets.items() if t["type"] != "system-target"}
        check_modules(sdk, modules, options, folder)
        check_refusals(sdk, options, folder)


main()
