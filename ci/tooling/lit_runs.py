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


def own_toolkit(report: Report) -> None:
    """Headers alone, contracts, include orders and run tests; then the contracts with clang++ as C++20."""
    clang = report.optional("lit with clang++", deps.clang)
    kokkos = _kokkos(report)
    reference = report.optional("the comparison with CCCL 3.1", lambda: toolkits.get(toolkits.FIRST_NVIDIA_CORE))
    _run(
        report,
        "lit",
        toolkits.own(),
        LIBRARY_TESTS,
        driver=builds.simulated_driver(),
        clang=clang,
        precompile="cuda/stream,cuda/std/chrono",
        kokkos=kokkos,
        cudax=report.optional("the sender headers alone", deps.cudax_include),
        reference_includes=reference and _includes(reference),
    )
    if clang:
        selection = r"--filter=:: (contracts|user_code)/.*\.cpp|together"
        _run(report, "lit-clang", toolkits.own(), LIBRARY_TESTS, selection, cxx=clang, std="c++20", kokkos=kokkos)


def contracts(report: Report, name: str, suite: Path) -> None:
    """Runs only the contracts and the whole API of a copy of libcudacxx/test."""
    _run(report, name, toolkits.own(), suite, "--filter=:: contracts/|together")


def names(report: Report, name: str, suite: Path, released_include: Path) -> None:
    """Runs a suite that compares today's headers with a release's."""
    clang = report.optional("the names of the released headers", deps.clang)
    _run(report, name, toolkits.own(), suite, clang=clang, released_include=released_include, kokkos=_kokkos(report))


def other_toolkits(report: Report) -> None:
    """Headers and contracts on every other toolkit from 12.0, and one nvcc file on all but one."""
    releases = list(toolkits.PINS)
    for release in releases:
        if release != toolkits.own().release:
            # All public headers compile together everywhere. Alone, the extensions' do so on the oldest and newest.
            alone = "cuda(_events)?" if release in (releases[0], releases[-1]) else "cuda"
            without_nvcc = r"|\.cu$" if release == toolkits.HOST_CHECKS_ONLY else ""
            selection = [
                f"--filter=:: (contracts/|every_toolkit/|headers/{alone}/[^/]+$)",
                f"--filter-out=kokkos|sender{without_nvcc}",
            ]
            with report.attempt(f"cuda-{release}"):
                _run(
                    report,
                    f"cuda-{release}",
                    toolkits.get(release),
                    LIBRARY_TESTS,
                    *selection,
                    precompile="cuda/stream",
                )


def abi(report: Report) -> None:
    """No inline function differs between differently built files without a name of its own."""
    _run(report, "abi", toolkits.own(), ROOT / "test" / "abi")


def packaging(report: Report) -> None:
    """A project outside the checkout builds and runs, by each way of getting the library."""
    _run(report, "packaging", toolkits.own(), ROOT / "test" / "packaging", driver=builds.simulated_driver())
