"""Runs pytest again under the checker, tells it each test's findings, and ends with the summary."""

import argparse
import contextlib
import os
import re
import selectors
import socket
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from pytest_cuda_events import CHECKER_OPTIONS, LAUNCHER_VARIABLE

from .._command import outputs, program, status
from .._command.console import RED, STDOUT, Console, Line, printable
from .._command.injection import CannotAttachError
from .._command.records import Record
from .._races import command, environment, finding_text, log, options
from .._races.findings import Finding, join
from .._races.monitor import Monitor
from .._races.report import Report
from .._races.results import Results
from . import channel

_POLL_SECONDS = 0.02
_FLAG = re.compile(rf"(?<![\w-])--({'|'.join(CHECKER_OPTIONS)})\b")
_DEFAULT_STREAM_FIX = (
    "this test ran on a side stream, and one access ignored that. Launch it on the current stream, such as "
    "at::cuda::getCurrentCUDAStream()"
)
_MARKER_HINT = "If the test may rely on the default stream, mark it with @pytest.mark.cuda_default_stream."


def run(config: pytest.Config) -> int:
    """Returns pytest's status."""
    if hasattr(config, "workerinput"):
        raise pytest.UsageError("--cuda-races cannot reach a worker on another machine, or one without its variables")
    if not all(isinstance(plugin, str) for plugin in config.invocation_params.plugins or ()):
        raise pytest.UsageError("--cuda-races starts a new process, which cannot have the objects of plugins=")
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    chosen = _options(config)
    try:
        with contextlib.ExitStack() as cleanup:
            return _check(chosen, cleanup)
    except CannotAttachError as cause:
        raise pytest.UsageError(printable(f"--cuda-races cannot attach, because {cause}")) from None
    except status.CommandError as error:
        raise pytest.UsageError(_for_pytest(str(error))) from None


def _options(config: pytest.Config) -> options.Options:
    parser = argparse.ArgumentParser(exit_on_error=False)
    options.declare(parser)
    given = {
        name: getattr(config.known_args_namespace, f"cuda_races_{name}".replace("-", "_")) for name in CHECKER_OPTIONS
    }
    words = [
        f"--{name}={value}" if CHECKER_OPTIONS[name] else f"--{name}"
        for name, value in given.items()
        if value not in (None, False)
    ]
    try:
        parsed = parser.parse_args(words)
    except argparse.ArgumentError as error:
        raise pytest.UsageError(_for_pytest(str(error))) from None
    parsed.program = _command_line(config)
    return options.convert(parser, parsed)


def _command_line(config: pytest.Config) -> list[str]:
    """A script that has called pytest.main is not run again, but the new process gets its path."""
    arguments = list(map(os.fspath, config.invocation_params.args))
    main = Path(sys.argv[0])
    program = main.parent.name if main.name == "__main__.py" else main.name
    if sys.argv[1:] == arguments and program in ("pytest", "py.test"):
        return [sys.executable, *sys.orig_argv[1:]]
    plugins = [f"-p{plugin}" for plugin in config.invocation_params.plugins or ()]
    start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import pytest; sys.exit(pytest.main())"
    return [sys.executable, "-c", start, *plugins, *arguments]


def _for_pytest(text: str) -> str:
    """With the options under pytest's names. A line of source stays as it is."""
    return printable(text if text.lstrip().startswith("| ") else _FLAG.sub(r"--cuda-races-\1", text))


def _check(chosen: options.Options, cleanup: contextlib.ExitStack) -> int:
    results, json = command.prepare(chosen, cleanup)
    log_file = outputs.open_output(chosen.log, log.FORMAT.kind, cleanup)
    temporary = outputs.temporary_folder("races")
    folder = Path(cleanup.enter_context(temporary)).absolute()
    variables = environment.for_program(chosen, folder, os.environ) | {LAUNCHER_VARIABLE: str(folder)}
    listener = cleanup.enter_context(channel.listen(folder))
    with program.running(chosen.program, variables) as running:
        monitor = Monitor(folder, results, None, json, log_file)
        own_status = _serve(listener, running, monitor, results)
        report = monitor.finish()
        monitor.commit()
        with results.output_failures.noting():
            lines = _closing_lines(own_status, report, chosen, results)
            Console(STDOUT).deliver(line._replace(text=_for_pytest(line.text)) for line in lines)
        temporary.cleanup()
    if own_status != 0:
        return own_status if own_status > 0 else status.die_of(-own_status)
    if report.has_race:
        return pytest.ExitCode.TESTS_FAILED
    if results.output_failures or (report.incomplete and not chosen.allow_unchecked):
        return pytest.ExitCode.INTERNAL_ERROR
    return pytest.ExitCode.OK


def _serve(listener: socket.socket, running: program.Program, monitor: Monitor, results: Results) -> int:
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as channels:
        selector.register(listener, selectors.EVENT_READ)
        while (own_status := running.wait(0)) is None:
            ready = selector.select(_POLL_SECONDS)
            monitor.poll()  # Whoever asks has written its records before.
            for key, _ in ready:
                if key.data is None:
                    connection = listener.accept()[0]
                    opened = channels.enter_context(contextlib.closing(channel.Channel(connection)))
                    selector.register(connection, selectors.EVENT_READ, opened)
                    continue
                try:
                    key.data.send(_answer(key.data.receive(), results))
                except OSError:
                    selector.unregister(key.fileobj)
    return own_status


def _answer(question: Record, results: Results) -> Record:
    """Gives the asker's test all that the asker and its child processes have found since its last question."""
    test, findings = question["test"], []
    has_raced = on_side_stream = False
    for process in results.processes:
        if question["pid"] == process.state.pid or str(question["pid"]) == process.owner:
            pairs = [pair for pair in process.claim(test) if not pair.suppressed_by]
            has_raced |= any(pair.doubt != "earlier_test" for pair in pairs)
            if marker := question["marker"]:
                for pair in pairs:
                    pair.suppressed_by = f'the marker cuda_races("{marker}")'
            elif pairs:
                findings.append((process, process.findings_of("", pairs)))
                on_side_stream |= question["side_stream"] and question["pid"] == process.state.pid
    failures = [each for each in results.baseline.new_among(join(findings)) if not each.possible]
    return {"has_raced": has_raced, "failure": "\n".join(map(_for_pytest, _failure(failures, on_side_stream)))}


def _failure(findings: list[Finding], side_stream: bool) -> Iterator[str]:
    for number, finding in enumerate(findings, 1):
        finding.number = number
        ignores_it = side_stream and any(side.is_on_default_stream for side in finding.shown.sides)
        lines = finding_text.describe(finding, with_count=True, fix=_DEFAULT_STREAM_FIX if ignores_it else "")
        yield from (line.text for line in lines)
    if side_stream and findings:
        yield _MARKER_HINT


def _closing_lines(own_status: int, report: Report, chosen: options.Options, results: Results) -> Iterable[Line]:
    for finding in report.findings:
        if finding.possible or not finding.tests:
            yield from finding_text.describe(finding, with_count=True)
    yield from command.closing_lines(own_status, report, chosen)
    yield from (Line(f"cuda-events races: error: {message}", RED) for message in results.output_failures)
    if own_status == 0 and report.has_race:
        yield Line(
            "The run fails, although no test did: a race came outside the tests, or after its test had ended.", RED
        )
