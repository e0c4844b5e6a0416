"""The clang-tidy stage. Headers are checked through the files that include them."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
import deps
import toolkits
from report import Report
from system import BUILD, JOBS, ROOT, run, sources

# lit and the packaging tests compile these, so CMake does not know them.
OUTSIDE_CMAKE = ("libcudacxx/test", "test/abi", "test/packaging")


def _portable_flags(command: str) -> list[str]:
    """The part of a g++ or nvcc command line that clang needs."""
    joined = re.sub(r" -isystem[ =]", " -isystem", command)
    return [word for word in shlex.split(joined) if word.startswith(("-I", "-isystem", "-D", "-std=", "-fopenmp"))]


def _cmake_units(folder: Path) -> dict[Path, list[str]]:
    """The flags of each of our files that CMake compiles. A file built several ways is checked in the first."""
    units: dict[Path, list[str]] = {}
    ours = {ROOT / file for file in _compiled_sources()}
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if "Unity" in file.parts or file in ours:
            units.setdefault(file, _portable_flags(entry["command"]))
    return units


def _names_cudax(flag: str) -> bool:
    return flag.startswith("-I") and (Path(flag[2:]) / "cuda" / "experimental" / "execution.cuh").exists()


def _compiled_sources() -> list[Path]:
    return [file for file in sources() if file.suffix in (".cpp", ".cu") and ".fail" not in file.suffixes]


def everything(report: Report) -> None:
    """clang-tidy on the headers, tests, examples and benchmarks."""
    tidy = deps.python_tools("lint") / "clang-tidy"
    toolkit, folder = toolkits.own(), BUILD / "suites"
    builds.use_test_libraries(report)
    builds.configure(folder, toolkit, *builds.EVERYTHING, *builds.use_extras(report))

    units = _cmake_units(folder)
    for file in [file for file, flags in units.items() if any(map(_names_cudax, flags))]:
        report.skip(f"clang-tidy {file}", "only nvcc can parse CCCL's senders")
        del units[file]
    plain = ["-std=c++17", f"-I{ROOT / 'libcudacxx' / 'include'}", "-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE"]
    units |= {ROOT / file: plain for file in _compiled_sources() if str(file).startswith(OUTSIDE_CMAKE)}

    common = [*(f"-isystem{include}" for include in toolkit.include_path), *deps.clang_host_flags(), "-w"]
    cuda = ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit.root}"]
    options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]

    def check(file: Path) -> str:
        # A unity build includes source files on purpose.
        exceptions = ["--checks=-bugprone-suspicious-include"] if "Unity" in file.parts else []
        return run(tidy, *options, *exceptions, file, "--", *units[file], *common, *(cuda * (file.suffix == ".cu")))

    with ThreadPoolExecutor(JOBS) as pool:
        for file, outcome in [(file, pool.submit(check, file)) for file in units]:
            with report.attempt(f"clang-tidy {file}"):
                outcome.result()
                report.passed += 1
