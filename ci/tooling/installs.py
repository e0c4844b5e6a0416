"""The stage that installs the Python package as users do: outside the checkout, and beside other packages."""

import shutil
import tempfile
from pathlib import Path

import builds
import deps
import manylinux
import python_package
from report import Report
from system import JOBS, ROOT, run, sources

STEPS = ROOT / "test" / "packaging" / "commands.sh"
# PyTorch for CUDA 12 and for CUDA 13, and toolkits that pin a version of the Compute Sanitizer API.
NEIGHBOURS = ("torch==2.8.0", "torch==2.11.0", "cuda-toolkit[all]==12.9.1", "cuda-toolkit[all]==13.0.2")
OTHER_SANITIZER = "nvidia-cuda-sanitizer-api==13.0.85"
# The race checker reads their frames by offsets that differ.
NEWEST_PYTHONS = {
    "3.13": "python=3.13.*=*_cp313",
    "3.13t": "python=3.13.*=*_cp313t",
    "3.14": "python=3.14.*=*_cp314",
    "3.14t": "python=3.14.*=*_cp314t",
    "3.15": "python=3.15.*=*_cp315",
}


def _environment(folder: Path, python: Path, *requirements: str | Path) -> Path:
    """Makes a virtual environment, and returns its Python."""
    run(python, "-m", "venv", folder)
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", folder / "bin/pip", "install", "--no-compile", *requirements)
    return folder / "bin" / "python"


def _repository(folder: Path) -> str:
    """The URL of a repository of the sources as they are, so that uncommitted work is what gets tested."""
    for file in sources():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, folder / file)
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run("git", *settings, *command, cwd=folder)
    return folder.as_uri().replace("file://", "git+file://localhost")  # pip 23 takes no URL without a host.


def _check_commands(report: Report, name: str, python: Path, races: str) -> None:
    variables = [f"LD_PRELOAD={deps.old_cxx_library()}"]
    if driver := builds.simulated_driver():
        variables.append(f"LD_LIBRARY_PATH={driver}")
    report.check(f"the commands, {name}", "env", *variables, STEPS, python.parent, races)


def everything(report: Report) -> None:
    """The manylinux wheel passes pytest, and installs beside PyTorch and cuda-toolkit. A git URL installs too."""
    oldest, *_, stable = manylinux.PYTHONS
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        wheel = manylinux.build(stable, folder)

        for neighbour in NEIGHBOURS:
            requirements = folder / "requirements.in"
            requirements.write_text(f"{wheel}\n{neighbour}\n")
            resolve = ("pip", "compile", "--no-cache", "--python", str(deps.python(stable)), str(requirements))
            report.check(f"the wheel resolves beside {neighbour}", deps.python_tools("wheel") / "uv", *resolve)

        tests = ("-r", ROOT / "ci/requirements/package.txt")
        python = _environment(folder / "wheel", deps.python(stable), "--only-binary=:all:", f"{wheel}[races]", *tests)
        _check_commands(report, "from the wheel", python, "attaches")
        others = (deps.conda(f"python-{name}", package) / "bin/python3" for name, package in NEWEST_PYTHONS.items())
        python_package.run_tests(report, "wheel", python, f"CUDA_EVENTS_PYTHONS={':'.join(map(str, others))}")

        run(python, "-m", "pip", "install", "--no-compile", OTHER_SANITIZER)
        _check_commands(report, f"beside {OTHER_SANITIZER}", python, "refuses")

        url = _repository(folder / "repository")
        python = _environment(folder / "git", deps.python(oldest), f"cuda-events[races] @ {url}")
        _check_commands(report, "from a git URL", python, "attaches")
