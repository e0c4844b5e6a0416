"""The command's own exit statuses, and the error that carries one."""

import os
import resource
import signal

STALL = 1
BAD_INPUT = 2
RACE = 66
INTERNAL_FAILURE = 70
NOT_EXECUTABLE = 126
NOT_FOUND = 127


class CommandError(Exception):
    """Ends the command with a message and a status."""

    def __init__(self, message: str, status: int = BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status


def cannot_run(program: str, error: OSError) -> CommandError:
    status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    return CommandError(f"cannot run {program}: {error.strerror}", status)


def die_of(number: int) -> int:
    """Ends this process as the program ended. Returns a shell's status for that, should the signal not end it."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core dump would replace the program's.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    os.kill(os.getpid(), number)
    return 128 + number
