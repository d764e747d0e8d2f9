"""The errors, sorted by who can put the fault right, and the checks of plain arguments."""

from numbers import Integral


class Error(Exception):
    """Any failure of matchrank. Its message names the cause and what to do."""


class InputError(Error, ValueError):
    """A setting, a table, a profile or a stored model is wrong."""


class GateError(Error):
    """The gate would not publish the run, which is kept for inspection."""


class ConflictError(Error):
    """Another run holds the output folder, or has published since this one began."""


class MachineError(Error):
    """The machine failed, as with a full disk."""


class DataWarning(UserWarning):
    """Something in the tables or the settings deserves a look, such as a column left out."""


def count(name: str, value: object, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"`{name}` takes a whole number from 1 to {most}, not {value!r}")
    return int(value)
