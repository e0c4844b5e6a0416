"""CuPy and JAX programs, in which the checker must find nothing."""

import importlib.util
import os

import corpus_harness
from corpus_harness import LISTING, SkippedError, program
from workloads import host_waits

if not LISTING and importlib.util.find_spec("numpy"):
    import numpy


@program(alone=True)
def jax_regression():
    """Gradient descent, with an upload and a download in each step."""
    if not importlib.util.find_spec("jax"):
        raise SkippedError
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # Tuning would take most of the time, and of the log.
    import jax

    @jax.jit
    def step(weights, inputs, targets):
        loss, gradient = jax.value_and_grad(lambda w: ((inputs @ w - targets) ** 2).mean())(weights)
        return weights - gradient, loss

    random = numpy.random.default_rng(0)
    truth = random.standard_normal((32, 8), numpy.float32)
    expected = numpy.zeros_like(truth)
    weights = jax.device_put(expected.copy())
    for inputs in random.standard_normal((6, 64, 32), numpy.float32):
        targets = inputs @ truth
        weights, loss = step(weights, jax.device_put(inputs), jax.device_put(targets))
        error = inputs @ expected - targets
        expected -= 2 * inputs.T @ error / error.size
        numpy.testing.assert_allclose(float(loss), (error**2).mean(), rtol=2e-2)
    numpy.testing.assert_allclose(numpy.asarray(weights), expected, atol=2e-2)
    assert jax.default_backend() == "gpu"


@program(alone=True)
def cupy_pipeline():
    """Three streams upload, multiply and download chunks. The host reads each result while the next is computed."""
    import cupy
    import cupyx

    random = numpy.random.default_rng(0)
    chunks = random.standard_normal((5, 64, 64), numpy.float32)
    uploads, computes, downloads = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))
    pending, results = [], []

    def read_oldest():
        host, downloaded, _ = pending.pop(0)
        downloaded.synchronize()
        results.append(host.copy())

    for chunk in chunks:
        host = cupyx.empty_pinned(chunk.shape, chunk.dtype)
        with uploads:
            x = cupy.asarray(chunk)
        computes.wait_event(uploads.record())
        with computes:
            y = cupy.tanh(x @ x)
        downloads.wait_event(computes.record())
        y.get(stream=downloads, out=host, blocking=False)
        pending.append((host, downloads.record(), (x, y)))  # The pool must not reuse x and y yet.
        if len(pending) > 1:
            read_oldest()
    read_oldest()
    numpy.testing.assert_allclose(results, numpy.tanh(chunks @ chunks), atol=1e-3)


@program(alone=True)
def cupy_managed_pool():
    """All arrays are managed. NumPy fills and checks one row in place while CuPy works on the next."""
    import cupy
    from corpus.cupy_support import host_view

    cupy.cuda.set_allocator(cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc)
    batches = numpy.random.default_rng(0).integers(0, 100, (6, 100_003), numpy.int32)
    inputs, outputs = (cupy.empty(batches.shape, numpy.int32) for _ in range(2))
    host_inputs, host_outputs = host_view(inputs), host_view(outputs)
    stream = cupy.cuda.Stream(non_blocking=True)

    def check(step):
        numpy.testing.assert_array_equal(host_outputs[step], numpy.sort(2 * batches[step] + 1).cumsum())

    host_inputs[0] = batches[0]
    for step in range(len(batches)):
        with stream:
            outputs[step] = cupy.sort(2 * inputs[step] + 1).cumsum(dtype=numpy.int32)
        if step + 1 < len(batches):
            host_inputs[step + 1] = batches[step + 1]
        if step > 0:
            check(step - 1)
        stream.synchronize()
    check(-1)


if __name__ == "__main__":
    host_waits.skip_if_asked()
    corpus_harness.main()
