"""Lets the Linux toolchain compile Swift for macOS, as far as a module's types."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

_HERE = Path(__file__).parent
_TARGET = "arm64-apple-macos26"
# These are built from the same source for both systems. Foundation is so only in part.
_SHARED_MODULES = [
    *("Swift", "SwiftOnoneSupport", "_Concurrency", "_StringProcessing", "_RegexParser"),
    *("_Builtin_float", "Synchronization", "Observation", "Dispatch", "_FoundationCollections"),
    *("Foundation", "FoundationEssentials", "FoundationInternationalization"),
]
# Those of Homebrew's libraries and Apple's. The rest of /usr/include is Linux's, and stays out.
_LIBRARY_HEADERS = [
    *("archive.h", "archive_entry.h", "curl", "gnutls", "histedit.h", "microhttpd.h"),
    *("openssl", "qrencode.h", "sqlite3.h", "uv", "uv.h"),
]
# Takes Glibc's place in the shared modules, so that `import Glibc` fails.
_C_LIBRARY = "Xlibc"


class SDK:
    """A folder with Apple's C headers, and the toolchain's own modules marked as made for macOS."""

    def __init__(self, folder: Path, apple_headers: Path) -> None:
        answer = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))
        toolchain = Path(answer["paths"]["runtimeResourcePath"])
        triple = answer["target"]["triple"]
        self._folder = folder
        self._host = toolchain / "host"
        self._system = folder / "resources/macosx"
        self._system.mkdir(parents=True)
        for name in ("shims", "clang", "_FoundationCShims"):
            (folder / "resources" / name).symlink_to(toolchain / name)
        self._gather_headers(apple_headers)
        for name in _SHARED_MODULES:
            self._retarget(toolchain / "linux" / f"{name}.swiftmodule", triple)
        testing = toolchain / f"linux/Testing.swiftmodule/{triple}.swiftinterface"
        (folder / "Testing.swiftinterface").write_text(testing.read_text().replace(triple, _TARGET))
        shutil.copy(_HERE / "Darwin.swiftinterface", folder)
        source = folder / "library.swift"
        source.write_text("@_exported import Darwin\n")
        self.declare(_C_LIBRARY, [source])

    def declare(self, module: str, sources: list[Path], *options: str) -> None:
        """Lets later modules import this one."""
        output = self._folder / f"{module}.swiftmodule"
        action = [
            "-emit-module",
            "-enable-testing",
            "-experimental-skip-all-function-bodies",
            "-o",
            str(output),
        ]
        if errors := self._compile(module, sources, *action, *options):
            sys.exit(errors)

    def errors_in(self, module: str, sources: list[Path], *options: str) -> str:
        return self._compile(module, sources, "-typecheck", *options)

    def _compile(self, module: str, sources: list[Path], *options: str) -> str:
        command = [
            *("swiftc", "-frontend", "-parse-as-library", "-swift-version", "6"),
            *("-target", _TARGET, "-disable-objc-interop", "-warnings-as-errors"),
            *("-sdk", self._folder / "MacOSX.sdk", "-resource-dir", self._folder / "resources"),
            *("-module-cache-path", self._folder / "cache", "-I", self._folder),
            *("-plugin-path", self._host / "plugins"),
            *("-in-process-plugin-server-path", self._host / "libSwiftInProcPluginServer.so"),
            *("-Xcc", "-fblocks", "-diagnostic-style", "llvm", "-module-name", module),
            *options,
            *sources,
        ]
        run = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        return f"{run.stderr}error: {module} does not compile for macOS." if run.returncode else ""

    def _gather_headers(self, apple_headers: Path) -> None:
        headers = self._folder / "MacOSX.sdk/usr/include"
        shutil.copytree(apple_headers, headers)
        shutil.copy(_HERE / "module.modulemap", headers)
        for place in ("", sysconfig.get_config_var("MULTIARCH")):
            for source in (Path("/usr/include", place, name) for name in _LIBRARY_HEADERS):
                if source.is_dir():
                    shutil.copytree(source, headers / source.name, dirs_exist_ok=True)
                elif source.exists():
                    shutil.copy(source, headers)

    def _retarget(self, module: Path, triple: str) -> None:
        """Each new name has the length of the old, so that the file's offsets hold."""
        target = "arm64-apple-macosx26.0.".ljust(len(triple), "0")
        data = (module / f"{triple}.swiftmodule").read_bytes()
        data = data.replace(triple.encode(), target.encode()).replace(b"Glibc", _C_LIBRARY.encode())
        (self._system / module.name).mkdir()
        (self._system / module.name / "arm64-apple-macos.swiftmodule").write_bytes(data)
