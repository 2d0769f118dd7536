from daskclust.engine.jit import kernel


def test_a_kernel_with_nowhere_to_cache_still_runs():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # No file, and so no cache folder.
    assert kernel(namespace["double"])(21) == 42
