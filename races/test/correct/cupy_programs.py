"""Correct uses of CuPy's pool, in which the checker must find nothing. corpus_harness.py gives the usage."""

from concurrent.futures import ThreadPoolExecutor

import corpus_harness
from corpus_harness import LISTING, program

if not LISTING:
    import cupy
    from corpus.cupy_support import filled, holds


@program()
def cupy_temporaries_in_capture():
    """The temporaries go back to the pool during the capture, but nothing else is allocated for that stream."""
    x, y = filled(0), filled(0)

    def compute():
        cupy.negative((x + 1) * 2 + 1, out=y)

    with cupy.cuda.Stream(non_blocking=True) as stream:
        compute()  # This compiles the kernels, and gives the pool the blocks that the capture needs.
        stream.begin_capture()
        compute()
        graph = stream.end_capture()
        for step in range(3):
            x.fill(step)
            graph.launch(stream)
            assert holds(y, -2 * step - 3)


@program()
def cupy_second_thread():
    """Both threads allocate and free on streams of their own. The worker also frees an array of the main thread."""

    def add_up(inputs):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            first = total = inputs.pop()
            for _ in range(20):
                total = (total + first) * 1
            stream.synchronize()
        return total

    theirs, ours = [filled(1)], [filled(2)]
    with ThreadPoolExecutor(1) as worker:
        future = worker.submit(add_up, theirs)
        own_total = add_up(ours)
        other_total = future.result()
    assert holds(own_total + other_total, 63)


if __name__ == "__main__":
    corpus_harness.main()
