"""Follows the manual's guides word for word, each in an empty folder.

It needs only the standard library, so it can check any installation:

    MATCHRANK=venv/bin/matchrank venv/bin/python tests/python/guides.py

`python` in a guide is the interpreter that runs this file. `matchrank` is the command that
MATCHRANK names, or else the one beside that interpreter or on the path.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
GUIDES = [DOCS / f"guide-{name}.md" for name in ("log", "seats", "compare")]
# A block is a file if the sentence before it says where to save it.
BLOCK = re.compile(r"(?:Save \w+ as `([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.S | re.M)
# Functions leave no doubt which programs run, whatever their files are called.
PRELUDE = """
python() { "$GUIDE_PYTHON" "$@"; }
matchrank() { command "$GUIDE_MATCHRANK" "$@"; }
"""


def follow(guide: Path, folder: Path) -> str:
    """Saves the guide's files and runs its commands. Returns all that they printed."""
    command = os.environ.get("MATCHRANK")
    environment = os.environ | {
        "GUIDE_PYTHON": sys.executable,
        "GUIDE_MATCHRANK": str(Path(command).absolute()) if command else "matchrank",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    printed = ""
    for name, language, code in BLOCK.findall(guide.read_text("utf-8")):
        if name:
            (folder / name).write_text(code, "utf-8")
            continue
        if language != "sh":
            raise RuntimeError(f"{guide.name} does not say where to save this:\n{code}")
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", PRELUDE + code],
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        # `recommend` answers a bad request with an error, and still exits with 0.
        if done.returncode or '"error"' in done.stdout or "warning:" in done.stderr:
            raise RuntimeError(f"{guide.name} fails at:\n{code}\n{done.stdout}{done.stderr}")
        printed += done.stdout
    if "Published" not in printed:
        raise RuntimeError(f"{guide.name} published no run")
    return printed


if __name__ == "__main__":
    for guide in GUIDES:
        with tempfile.TemporaryDirectory() as scratch:
            follow(guide, Path(scratch))
        print(f"{guide.name} runs")
