"""The failures that are explained to users without a traceback."""

from collections.abc import Iterable

from daskclust.formatting import some


class InputError(ValueError):
    """Bad arguments or bad data. A retry cannot help."""


class RunError(RuntimeError):
    """The cluster or the storage failed, or changed under a job. A retry may help."""


class ClusteringWarning(UserWarning):
    """The result is valid, but may not be what was hoped for."""


def listed(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    return some(map(repr, names), limit)
