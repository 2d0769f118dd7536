"""The decorator for compiled kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile `function` on first use: serial and without the GIL, since Dask supplies the threads.

    numba keys its cache on the defining file alone, so a kernel may call only kernels of its own file.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # No cache folder is writable, as in a read-only container.
        return cast(F, numba.njit(function, **options))


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, which lets them use vector instructions."""
    return kernel(function, fastmath={"reassoc"})


def inlined(function: F) -> F:
    """A helper for kernels, compiled into each caller."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, error_model="numpy", **options))
