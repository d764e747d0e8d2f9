"""The `matchrank` command."""

import signal
import sys

from ._native import command_line


def main() -> int:
    # Python's own handler would only note the signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command_line(["matchrank", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
