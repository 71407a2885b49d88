"""Errors that a user can act on. Each message names the file, the place and the remedy."""


class TellapartError(Exception):
    """The base of every error that is shown as a message rather than a traceback."""


class UsageError(TellapartError, ValueError):
    """An option or setting is unknown or out of range."""


class DataError(TellapartError, ValueError):
    """The data is missing, damaged, ambiguous or past a limit."""


class ModelError(TellapartError):
    """A model file is missing, damaged or not tellapart's."""


class OutputError(TellapartError):
    """An output cannot be written."""


class TrainingError(TellapartError):
    """A run could not produce a useful model."""


class MissingExtraError(TellapartError, ImportError):
    """The job needs an optional part of the install."""

    def __init__(self, job: str, extra: str) -> None:
        # pip takes the installed copy, however it was installed, and adds what the extra names.
        super().__init__(
            f'{job} needs the "{extra}" extra. In this environment, run: pip install "tellapart[{extra}]"'
        )


def cause_of(error: Exception) -> str:
    """A library's error, cut to what fits inside one of our sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
