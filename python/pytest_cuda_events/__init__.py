"""The pytest plugin of cuda-events. pytest loads it in every run, so it imports that package only once it is used."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

LAUNCHER_VARIABLE = "CUDA_EVENTS_RACES_PYTEST"
"""It names the folder of the process that has started this one under the checker."""

# Those of `cuda-events races`, with the name of their value.
CHECKER_OPTIONS = {
    "json": "FILE",
    "log": "FILE",
    "baseline": "FILE",
    "suppressions": "FILE",
    "allow-unchecked": None,
    "mark-all": None,
    "host-reads": "off|pages|all",
    "gpu-memory": "MIB",
}
_LISTINGS = "help", "version", "collectonly", "markers", "showfixtures", "show_fixtures_per_test", "setupplan"
_TIMINGS = "cuda_events_timings"


class RunningTest:
    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.results: list[str] = []  # As JSON.
        self.unnamed_calls: dict[str, int] = {}  # By their parameters.


running_test: RunningTest | None = None
"""The package looks for this when it times something."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("cuda_events", "races between CUDA streams").addoption
    add("--cuda-races", action="store_true", help="fail each test that lacks a wait between streams or for the GPU")
    add(
        "--cuda-side-stream",
        action="store_true",
        help="the same, with the tests on a side stream, which exposes a kernel that ignores the current stream",
    )
    for name, value in CHECKER_OPTIONS.items():
        form: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        add(f"--cuda-races-{name}", help=f"as --{name} of cuda-events races", **form)


def _is_asked(options: object) -> bool:
    return getattr(options, "cuda_races", False) or getattr(options, "cuda_side_stream", False)


def _checks_races(options: object) -> bool:
    return _is_asked(options) and not any(getattr(options, name, False) for name in _LISTINGS)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """The checker must be there before a process starts, so this one only starts another, and loads no conftest.py."""
    options = early_config.known_args_namespace
    if not _checks_races(options):
        return
    if LAUNCHER_VARIABLE in os.environ:
        os.environ["CUDA_EVENTS_RACES_OWNER"] = str(os.getpid())
    else:
        options.noconftest = True
        args.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not _checks_races(config.known_args_namespace) or LAUNCHER_VARIABLE in os.environ:
        return None
    from cuda_events._pytest import launcher

    return launcher.run(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", 'cuda_races(what): with --cuda-races, "expect" a race in this test, or "skip" its races'
    )
    config.addinivalue_line("markers", "cuda_default_stream: keep this test on the default stream")
    config.pluginmanager.register(_Timings())
    if not _is_asked(config.known_args_namespace):
        # In addopts, the other options may wait for a run that has the first.
        if _is_asked(config.option) or any(
            str(word).startswith("--cuda-races-") for word in config.invocation_params.args
        ):
            raise pytest.UsageError("to check for races, give --cuda-races on the command line or in addopts")
    elif _checks_races(config.known_args_namespace):
        from cuda_events._pytest import races

        config.pluginmanager.register(races.Races(config))


class _Timings:
    """A test's results travel with its report, as they must from a worker of xdist."""

    def __init__(self) -> None:
        self._of_last_test: list[str] = []
        self._results: list[str] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        global running_test  # noqa: PLW0603
        outer, running_test = running_test, RunningTest(item)
        self._of_last_test = running_test.results
        yield
        running_test = outer

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if self._of_last_test:
            setattr(outcome.get_result(), _TIMINGS, self._of_last_test.copy())
            self._of_last_test.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._results += getattr(report, _TIMINGS, [])

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
        if self._results:
            from cuda_events._pytest import timings

            terminalreporter.section("CUDA times")
            terminalreporter.write(timings.table(self._results, under_checker=_checks_races(config.option)))
