"""Builds the last release, to whose times and peaks today's are held."""

import os
import subprocess
from pathlib import Path

from command import ROOT, TODAY

# Each release moves this to its own commit.
LAST_RELEASE = "386c3aa"


def last_release() -> Path:
    """Its binary. The first call takes as long as a fresh build."""
    if named := os.environ.get("MATCHRANK_BASELINE"):
        if not (os.path.isfile(named) and os.access(named, os.X_OK)):
            raise SystemExit(f"MATCHRANK_BASELINE must name the last release's binary: {named}")
        return Path(named).resolve()
    folder = TODAY.parents[1] / LAST_RELEASE
    binary = folder / "target/release/matchrank"
    if not binary.exists():
        folder.mkdir(parents=True, exist_ok=True)
        source = subprocess.check_output(["git", "archive", LAST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "--extract"], input=source, cwd=folder, check=True)
        command = ["cargo", "build", "--release", "--locked", "--target-dir=target"]
        subprocess.run(command, cwd=folder, check=True)
    return binary
