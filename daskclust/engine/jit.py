"""The decorator for compiled kernels."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _LightCache(FunctionCache):
    """numba sets up its whole compiler before it looks in a cache, in 0.2 s. Compiled code needs only the runtime."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        context = copy.copy(target_context)
        context.refresh = lambda: rtsys.initialize(target_context)
        return super().load_overload(sig, context)


def kernel(function: F, **options: Any) -> F:
    """Compile `function` on first use: serial and without the GIL, since Dask supplies the threads.

    numba keys its cache on the defining file alone, so a kernel may call only kernels of its own file.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    compiled: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # No cache folder is writable, as in a read-only container.
        compiled._cache = _LightCache(function)
    return cast(F, compiled)


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, which lets them use vector instructions."""
    return kernel(function, fastmath={"reassoc"})


def inlined(function: F) -> F:
    """A helper for kernels, compiled into each caller."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, error_model="numpy", **options))
