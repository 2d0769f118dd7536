import subprocess
import sys

from daskclust.engine.jit import kernel

KERNELS = """
import sys
import numpy as np
from daskclust.engine.jit import kernel

@kernel
def ones(n):
    return np.ones(n)

@kernel
def twos(n):
    return ones(n) * 2
"""
CACHED_THEN_NEW = """
assert ones(3).sum() == 3 and ones.stats.cache_hits and "scipy.linalg" not in sys.modules
assert twos(3).sum() == 6
"""


def test_a_kernel_with_nowhere_to_cache_still_runs():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # No file, and so no cache folder.
    assert kernel(namespace["double"])(21) == 42


def test_a_cached_kernel_runs_without_the_compiler_and_a_new_one_still_compiles(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    for script in ("assert ones(3).sum() == 3", CACHED_THEN_NEW):
        subprocess.run([sys.executable, "-c", f"from kernels import *\n{script}"], cwd=tmp_path, check=True)
