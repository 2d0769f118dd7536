"""The failures that are explained to users without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad arguments or bad data. A retry cannot help."""


class RunError(RuntimeError):
    """The cluster or the storage failed, or changed under a job. A retry may help."""


class ClusteringWarning(UserWarning):
    """The result is valid, but may not be what was hoped for."""


def listed(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest
