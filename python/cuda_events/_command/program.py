"""Runs the program as if the user had started it, and stands in for it towards whoever sends signals."""

import contextlib
import ctypes
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from .status import cannot_run

_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2),
    *(signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF, signal.SIGIO, signal.SIGPWR, signal.SIGURG, signal.SIGWINCH),
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
}
_AWAITED = {*_FORWARDED, signal.SIGCHLD}
_SI_KERNEL = 0x80
_PR_SET_PDEATHSIG = 1


class Program:
    """A running program. A thread forwards signals to it, so that they do not wait while we read debug information."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._forwarder = threading.Thread(target=self._forward_signals, daemon=True)
        self._forwarder.start()

    def wait(self, timeout: float) -> int | None:
        """The status, which is negative for a signal, or None if the program is still running."""
        self._forwarder.join(timeout)
        return self._process.returncode

    def _forward_signals(self) -> None:
        while self._process.poll() is None:
            received = signal.sigwaitinfo(_AWAITED)
            if received.si_signo != signal.SIGCHLD:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    if not self._already_has(received):
                        self._process.send_signal(received.si_signo)

    def _already_has(self, received: signal.struct_siginfo) -> bool:
        """Whether the signal came from the program itself, or from the terminal to a process group that it is in."""
        if received.si_code != _SI_KERNEL:
            return received.si_pid == self._process.pid
        if received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid():
            return False  # A terminal that hangs up tells only the session's leader.
        return os.getpgid(self._process.pid) == os.getpgrp()


def inherited_environment() -> dict[str, str]:
    """The environment that we were started with. In os.environ, Python has set LC_CTYPE and symbolic RUST_BACKTRACE."""
    entries = (entry.partition("=") for entry in os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0"))
    return {name: value for name, _, value in entries if name}


@contextlib.contextmanager
def running(command: list[str], environment: dict[str, str]) -> Iterator[Program]:
    """Starts the program. Until the block ends no forwarded signal can end us, so the report is always finished."""
    set_process_option = ctypes.CDLL(None).prctl
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the status would be discarded.

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def prepare_child() -> None:
        set_process_option(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))  # We cannot forward that one.
        restore_signals()

    try:
        try:
            # No other thread exists yet, so preexec_fn is safe.
            process = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare_child)  # noqa: PLW1509
        except OSError as error:
            raise cannot_run(command[0], error) from None
        yield Program(process)
    finally:
        while signal.sigtimedwait(_FORWARDED, 0):
            pass
        restore_signals()
