"""Takes the Swift samples from Markdown pages, and compiles them against the built modules."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig.tools import REPOSITORY, find_tool

_SECONDS = 300
_FENCE = re.compile(
    r"^[ >]*(?P<fence>`{3,}|~{3,}) *swift\b.*\n(?P<code>(?s:.*?))^[ >]*(?P=fence)",
    re.MULTILINE | re.IGNORECASE,
)
_IMPORT = re.compile(r"^ *(?:@\w+ )?import .*$", re.MULTILINE)

# What a sample may use without declaring it.
_PRELUDE = """
import Earshot

var node: Node { fatalError() }
var session: Session { fatalError() }
var peer: Peer { fatalError() }
var nearby: NearbyPeer { fatalError() }
func askUser(_ question: String) async -> Bool { fatalError() }
"""


@dataclass(frozen=True)
class Sample:
    page: Path
    line: int
    code: str

    def as_source(self, name: str) -> str:
        """A sample that shows imports must show all that it needs. Any other gets Earshot."""
        imports = _IMPORT.findall(self.code) or ["import Earshot"]
        location = f'#sourceLocation(file: "{self.page}", line: {self.line})'
        body = f"{location}\n{_IMPORT.sub('', self.code)}#sourceLocation()"
        if "import PackageDescription" in imports:
            body += "\n_ = package"  # In a real manifest, SwiftPM is what uses it.
        # Readers paste it both into main.swift or a view, and into code on no actor.
        functions = [
            f"{isolation} func {name}_{number}() async throws {{\n{body}\n}}"
            for number, isolation in enumerate(["@MainActor", "nonisolated"])
        ]
        return "\n".join([*imports, *functions, ""])


def samples_in(page: Path) -> Iterator[Sample]:
    text = page.read_text()
    for found in _FENCE.finditer(text):
        yield Sample(page, text.count("\n", 0, found.start("code")) + 1, found["code"])


def complaints_about(samples: list[Sample], scratch: Path) -> str:
    """What the compiler says, by page and line. It is empty if all is well."""
    sources = {"Prelude": _PRELUDE}
    for number, sample in enumerate(samples):
        sources[f"sample{number}"] = sample.as_source(f"sample{number}")
    for name, source in sources.items():
        (scratch / f"{name}.swift").write_text(source)
    result = _swiftc(
        # Type checking alone would miss data races, which a later pass finds.
        *("-emit-sil", "-whole-module-optimization", "-o", scratch / "samples.sil"),
        *("-module-name", "Samples", "-swift-version", "6", "-warnings-as-errors"),
        # Or one sample's import would serve the others.
        *("-enable-upcoming-feature", "MemberImportVisibility"),
        *("-package-description-version", "6.2", "-diagnostic-style", "llvm"),
        *(f"-I{folder}" for folder in _module_folders()),
        *(scratch / f"{name}.swift" for name in sources),
    )
    return result.stderr or (f"swiftc ended with {result.returncode}." if result.returncode else "")


def _module_folders() -> list[Path]:
    toolchain = json.loads(_swiftc("-print-target-info").stdout)["paths"]["runtimeResourcePath"]
    c_modules = [path.parent for path in (REPOSITORY / "Sources").rglob("module.modulemap")]
    return [REPOSITORY / ".build/debug/Modules", Path(toolchain) / "pm/ManifestAPI", *c_modules]


def _swiftc(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [find_tool("swiftc"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS)
