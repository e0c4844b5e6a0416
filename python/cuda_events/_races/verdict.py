"""Decides whether the program was checked."""

from collections.abc import Iterator

from .._command.quantities import counted, size
from . import reasons
from .report import ProcessState, Report

_WORK = "kernels", "copies", "memsets"
_PASS_THROUGH = (
    "If a tool such as tox, sudo or a container clears the environment, make it pass CUDA_*, NVTX_INJECTION64_PATH "
    "and LD_PRELOAD through."
)


def causes(report: Report) -> list[str]:
    """Why the check is incomplete, in sentences. It is complete if there are none."""
    sentences = [f"The checker failed: {error.removesuffix('.')}." for error in report.errors]
    sentences += reasons.lost(report.blind_spots)
    if not report.complete:
        return [*sentences, "The rest of the run was not checked: it had not ended, or its log is cut off."]
    sentences += (sentence for process in report.processes for sentence in _unfinished_work(process))
    if sentences or _any_work(report):
        return sentences
    if report.processes:
        return [
            f"No GPU work was checked: no process that the checker saw ran a kernel, copy or memset. {_PASS_THROUGH}"
        ]
    return [f"No process was checked: the program never used CUDA, or the checker did not reach it. {_PASS_THROUGH}"]


def _any_work(report: Report) -> bool:
    """A process that is killed may have reported a finding, but no totals."""
    return bool(report.findings or report.known or report.suppressed) or any(report.checked[key] for key in _WORK)


def _unfinished_work(process: ProcessState) -> Iterator[str]:
    hint = "The disk of TMPDIR may be full, or the process may have run out of file descriptors."
    if not process.pid:
        yield f"A process could not write its records. {hint}"
        return
    if process.unwritten:
        yield f"The {process} could not write {size(process.unwritten)} of its records. {hint}"
    if process.in_flight:
        fate = "ended" if process.ended else "crashed, was killed, called _exit or is still running,"
        yield f"The {process} {fate} with {counted(process.in_flight, 'operation')} still in flight."
