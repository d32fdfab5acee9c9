"""Where the programs that the rig runs are found."""

import os
import shutil
from pathlib import Path

from .errors import RigError

REPOSITORY = Path(__file__).resolve().parents[3]


def find_tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise RigError(f"{name} was not found. scripts/test installs what the tests need.")
    return str(Path(path).absolute())


def earshot_binary() -> Path:
    path = Path(os.environ.get("EARSHOT_BINARY") or REPOSITORY / ".build/debug/earshot")
    if not path.is_file():
        raise RigError(f"{path} does not exist. Run swift build, or set EARSHOT_BINARY.")
    return path.absolute()
