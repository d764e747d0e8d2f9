"""Builds the first release, as the peer that today's whole run is timed against."""

import subprocess
from pathlib import Path

from command import BINARY, ROOT

COMMIT = "49400d9"


def first_release() -> Path:
    """It has other dependencies, so the first call takes as long as a fresh build."""
    folder = BINARY.parents[1].resolve() / COMMIT
    binary = folder / "target/release/matchrank"
    if not binary.exists():
        folder.mkdir(exist_ok=True)
        source = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "--extract"], input=source, cwd=folder, check=True)
        # Without a workspace of its own, cargo would take it for a part of the checkout's.
        with (folder / "Cargo.toml").open("a") as manifest:
            manifest.write("\n[workspace]\n")
        command = ["cargo", "build", "--release", "--locked", "--target-dir=target"]
        subprocess.run(command, cwd=folder, check=True)
    return binary
