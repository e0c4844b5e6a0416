"""What only a process of its own can show: imports, a missing driver, faults, signals, terminals and exits."""

import os

import pytest

EVERY_CALL = """
    import cuda_events as ce
    for call in (lambda: ce.measure(print), lambda: ce.do_bench(print), lambda: ce.Stopwatch().time("a"),
                 lambda: ce.sync_for(2**40, 1)):
        try:
            call()
        except ce.Error as error:
            print(error.status, error)
"""


def test_importing_starts_nothing(python):
    python("""
        import os, sys, cuda_events
        cuda_events.Stopwatch().report()
        assert "libcuda" not in open("/proc/self/maps").read()
        assert len(os.listdir("/proc/self/task")) == 1
        assert not {"torch", "triton", "cupy", "jax", "numpy", "pandas"} & set(sys.modules)
    """)


def test_a_missing_driver_is_an_error_with_a_status(python, simulated):
    probe = "import contextlib, ctypes\nwith contextlib.suppress(OSError): print(ctypes.CDLL('libcuda.so.1'))"
    if python(probe, LD_LIBRARY_PATH="").stdout:
        pytest.skip("the machine has a libcuda.so.1 of its own")
    lines = python(EVERY_CALL, LD_LIBRARY_PATH="").stdout.splitlines()
    assert len(lines) == 4 and all(line.startswith("35 ") and "no NVIDIA driver" in line for line in lines)


def test_a_missing_device_is_an_error_with_a_status(python):
    lines = python(EVERY_CALL, SIMULATED_DRIVER_DEVICES="0", CUDA_VISIBLE_DEVICES="").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["100"] * 4


def test_a_fault_is_an_error_with_a_status(python):
    done = python("""
        import cuda_events, driver
        driver.start()
        try:
            cuda_events.measure(lambda: driver.launch("test_trap"))
        except cuda_events.Error as error:
            print(error.status, error)
    """)
    assert done.stdout.startswith(("719 ", "715 ")) and "earlier GPU work failed" in done.stdout


@pytest.mark.parametrize(
    "endless",
    [
        "ce.measure(spin, min_time=1e4, max_time=1e4, max_samples=10**9)",
        "ce.measure(spin, graph_runs=4, warmup_time=3600)",  # It calls no Python.
        "ce.measure(lambda: (spin(), next(calls) > 10 and time.sleep(1e4)), warmup_time=0, gate_timeout=1e4)",
        "with driver.stalled(stream): ce.measure(spin, stream=stream)",
        "with driver.stalled(stream): ce.sync_for(driver.record(stream), 1e4)",
        "with driver.stalled(stream): watch.time('a', stream).stop(); watch.sync()",
    ],
)
def test_ctrl_c_ends_a_wait_and_leaves_no_gate_closed(python, endless):
    done = python(f"""
        import itertools, os, signal, threading, time
        import cuda_events as ce, driver
        signal.signal(signal.SIGINT, signal.default_int_handler)
        driver.start()
        spin, calls, stream, watch = driver.spinning(20), itertools.count(), driver.new_stream(), ce.Stopwatch()
        ce.measure(spin)
        try:
            threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT)).start()
            {endless}
        except KeyboardInterrupt:
            driver.synchronize()
            print("interrupted", ce.measure(spin).disqualified)
    """)
    assert done.stdout == "interrupted False\n"


def test_other_threads_run_while_it_waits(python):
    done = python("""
        import threading, time, cuda_events, driver
        driver.start()
        stream, spin = driver.new_stream(), driver.spinning(20)
        cuda_events.measure(spin)
        worker = threading.Thread(target=lambda: (driver.start(), cuda_events.measure(spin, stream=stream), print("b")))
        with driver.stalled(stream):
            worker.start()
            time.sleep(0.2)
            print("a")  # Only this thread can let the worker go on, and it needs the GIL for that.
        worker.join()
    """)
    assert done.stdout == "a\nb\n"


@pytest.mark.parametrize("option", ["", "progress=False"])
def test_a_long_run_shows_progress_on_a_terminal_and_clears_it(python, option):
    reader, terminal = os.openpty()
    python(f"""
        import os, cuda_events, driver
        driver.start()
        os.dup2(os.open("{os.ttyname(terminal)}", os.O_WRONLY | os.O_NOCTTY), 2)
        cuda_events.measure(driver.spinning(500), min_time=1, max_time=60, {option})
    """)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 65536)
    os.close(reader)
    os.close(terminal)
    assert (b"measuring: " in shown and b"%\r\x1b[K\r\x1b[K" in shown) == (not option)


@pytest.mark.parametrize(
    "work", ["watch.time('a').stop()", "ce.sync_for(event, 0.01)", "ce.measure(driver.spinning(20), max_time=60)"]
)
def test_the_interpreter_exits_cleanly_beside_a_busy_daemon_thread(python, work):
    done = python(f"""
        import threading, time, warnings
        import cuda_events as ce, driver
        warnings.simplefilter("ignore")
        busy = threading.Event()
        def serve():
            driver.start()
            watch, event = ce.Stopwatch(), driver.record(0)
            while True:
                {work}
                busy.set()
        threading.Thread(target=serve, daemon=True).start()
        assert busy.wait(60)
    """)
    assert done.stderr == ""
