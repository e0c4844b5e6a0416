"""Fails the tests that race. This runs under the checker, in the process that the launcher has started."""

import ctypes
import itertools
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_cuda_events import LAUNCHER_VARIABLE

from .channel import Channel
from .side_stream import SideStream

_MARKERS = "expect", "skip"
_MARKER = pytest.StashKey[str]()


class Races:
    def __init__(self, config: pytest.Config) -> None:
        self._collector = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
        self._collector.cuda_events_races_begin_test.argtypes = ctypes.c_uint64, ctypes.c_bool
        self._channel = Channel.connect(Path(os.environ[LAUNCHER_VARIABLE]))
        config.add_cleanup(self._channel.close)
        self._pid = os.getpid()
        self._side_stream: SideStream | None = None
        self._numbers = itertools.count(1)
        self._current = 0, False
        self._item: pytest.Item | None = None
        self._failures: list[str] = []  # For the running test's next report.
        self._has_raced = False

    def pytest_report_header(self, config: pytest.Config) -> str:
        return "cuda-events: checking for races" + (", on a side stream" if config.option.cuda_side_stream else "")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        """What races while modules are imported belongs to no test."""
        if not session.config.pluginmanager.hasplugin("dsession"):  # The controller of xdist runs no tests.
            del os.environ[LAUNCHER_VARIABLE]  # A pytest that a test starts is a run of its own.
            if session.config.option.cuda_side_stream:
                self._side_stream = SideStream()
                session.config.add_cleanup(self._side_stream.close)
        yield
        self._ask(with_marker=False)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._item, self._has_raced = item, False
        self._begin(next(self._numbers), is_own_work=True)
        if self._side_stream:
            self._side_stream.use(item.get_closest_marker("cuda_default_stream") is None)
        yield

    @pytest.hookimpl(specname="pytest_runtest_setup", tryfirst=True)
    def pytest_read_marker(self, item: pytest.Item) -> None:
        if marker := item.get_closest_marker("cuda_races"):
            if len(marker.args) != 1 or marker.args[0] not in _MARKERS:
                pytest.fail('the marker must be cuda_races("expect") or cuda_races("skip")', pytrace=False)
            item.stash[_MARKER] = marker.args[0]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:  # noqa: ANN401
        """Any test may race with what a shared fixture has left unfinished, and no marker accepts its own races."""
        number, is_own_work = self._current
        if fixturedef.scope != "function":
            self._begin(next(self._numbers), is_own_work=False)
        yield
        if fixturedef.scope != "function":
            self._begin(number, is_own_work=is_own_work)
            self._ask(with_marker=False)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:  # noqa: ANN401
        if self._item and _MARKER in self._item.stash:
            self._ask(with_marker=fixturedef.scope == "function")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.when == "setup" and report.passed:
            return  # A race in a fixture is told with those of the test.
        self._ask(with_marker=True)
        is_whole_call = report.when == "call" and type(report) is pytest.TestReport  # It is no subtest's.
        if self._failures:
            _fail(report, "\n".join(self._failures))
            self._failures.clear()
        elif item.stash.get(_MARKER, "") == "expect" and is_whole_call and report.passed and not self._has_raced:
            _fail(report, 'The test is marked with cuda_races("expect"), but it has no race.')

    def _begin(self, number: int, *, is_own_work: bool) -> None:
        self._current = number, is_own_work
        self._collector.cuda_events_races_begin_test(number, is_own_work)

    def _ask(self, *, with_marker: bool) -> None:
        self._collector.cuda_events_races_flush()
        question = {
            "pid": self._pid,
            "test": self._item.nodeid if self._item else "",
            "marker": self._item.stash.get(_MARKER, "") if self._item and with_marker else "",
            "side_stream": self._side_stream is not None and self._side_stream.is_in_use,
        }
        self._channel.send(question)
        answer = self._channel.receive()
        self._has_raced |= answer["has_raced"]
        if answer["failure"] and self._item:
            self._failures.append(answer["failure"])


def _fail(report: pytest.TestReport, text: str) -> None:
    """A race fails even a test that was skipped halfway, or that is expected to fail for another reason."""
    if report.failed:
        text += f"\nThe test also failed by itself:\n\n{report.longreprtext}"
    report.outcome, report.longrepr = "failed", text
    vars(report).pop("wasxfail", None)
