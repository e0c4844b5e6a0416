"""The stages that run lit suites. libcudacxx/test/lit.cfg.py describes their parameters."""

import os
from pathlib import Path

import builds
import deps
import toolkits
from report import Report
from system import BUILD, CXX, JOBS, ROOT
from toolkits import Toolkit

LIBRARY_TESTS = ROOT / "libcudacxx" / "test"

# These would triple the time: the tests that need nvcc or a second toolkit, and each private header alone.
_SLOW = r"\.cu$|dialects|nvcc|sender|nothing_beyond_cccl|/detail/"
_CORE_HEADERS = "headers/cuda/[^/]+$"
_PUBLIC_EXTENSIONS = "headers/cuda_events/[^/]+$"
_ON_EVERY_TOOLKIT = f"contracts/|every_toolkit/|{_CORE_HEADERS}"


def _run(report: Report, name: str, toolkit: Toolkit, suite: Path, *options: str, **parameters: object) -> None:
    folder = BUILD / "lit" / name
    parameters = {"cxx": CXX, "nvcc": toolkit.nvcc, "includes": _includes(toolkit), "build": folder, **parameters}
    definitions = [f"--param={key}={value}" for key, value in parameters.items() if value is not None]
    junit = folder / "results.xml"
    lit = deps.python_tools("lit") / "lit"
    report.run_suite(name, junit, lit, suite, f"-j{JOBS}", f"--xunit-xml-output={junit}", *definitions, *options)


def _includes(toolkit: Toolkit) -> str:
    return os.pathsep.join(map(str, toolkit.include_path))


def _kokkos(report: Report) -> Path | None:
    return report.optional("the Kokkos headers", deps.kokkos_include)


def _on_own_toolkit(report: Report, name: str, selection: str, **parameters: object) -> None:
    common = {
        "driver": builds.simulated_driver(),
        "precompile": "cuda/stream,cuda/std/chrono",
        "kokkos": _kokkos(report),
    }
    _run(report, name, toolkits.own(), LIBRARY_TESTS, selection, **common, **parameters)


def _on_other_toolkit(report: Report, release: str, name: str, tests: str) -> None:
    if release != toolkits.own().release:
        selection = [f"--filter=:: ({tests})", "--filter-out=kokkos|sender"]
        with report.attempt(name):
            _run(report, name, toolkits.get(release), LIBRARY_TESTS, *selection, precompile="cuda/stream")


def own_toolkit(report: Report) -> None:
    """Each public header alone, the contracts, include orders and run tests, with the host compiler."""
    _on_own_toolkit(report, "lit", f"--filter-out={_SLOW}")


def rest_on_own_toolkit(report: Report) -> None:
    """The other lit tests, and private headers alone; then the contracts with clang++ as C++20."""
    clang = report.optional("lit with clang++", deps.clang)
    cudax = report.optional("the sender headers alone", deps.cudax_include)
    reference = report.optional(
        "the comparison with CCCL 3.1", lambda: _includes(toolkits.get(toolkits.FIRST_NVIDIA_CORE))
    )
    _on_own_toolkit(report, "lit-all", f"--filter={_SLOW}", clang=clang, cudax=cudax, reference_includes=reference)
    if clang:
        selection = r"--filter=:: (contracts|user_code)/.*\.cpp|together"
        _run(
            report,
            "lit-clang",
            toolkits.own(),
            LIBRARY_TESTS,
            selection,
            cxx=clang,
            std="c++20",
            kokkos=_kokkos(report),
        )


def oldest_and_newest(report: Report) -> None:
    """The contracts, and the whole API with the host compiler and nvcc, on the oldest and the newest toolkit."""
    oldest, *_, newest = toolkits.PINS
    for release in (oldest, newest):
        _on_other_toolkit(report, release, f"cuda-{release}", _ON_EVERY_TOOLKIT)


def rest_on_other_toolkits(report: Report) -> None:
    """The same on the toolkits between those, and each public header alone on those two."""
    oldest, *between, newest = toolkits.PINS
    for release in between:
        _on_other_toolkit(report, release, f"cuda-{release}", _ON_EVERY_TOOLKIT)
    for release in (oldest, newest):
        _on_other_toolkit(report, release, f"cuda-{release}-headers", _PUBLIC_EXTENSIONS)


def abi(report: Report) -> None:
    """No inline function differs between differently built files without a name of its own."""
    _run(report, "abi", toolkits.own(), ROOT / "test" / "abi")


def packaging(report: Report) -> None:
    """A project outside the checkout builds and runs, by each way of getting the library."""
    _run(report, "packaging", toolkits.own(), ROOT / "test" / "packaging", driver=builds.simulated_driver())
