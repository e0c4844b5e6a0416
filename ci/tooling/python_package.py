"""The stage that builds the Python package as a user's pip would, and tests the installed wheel."""

import os
import shutil
from pathlib import Path

import builds
import deps
import toolkits
from report import Report
from system import BUILD, JOBS, ROOT, has_gpu, run

FOLDER = BUILD / "python"


def _race_corpus(report: Report, python: list[str | Path]) -> None:
    name, toolkit = "the race corpus", toolkits.own()
    if not has_gpu() or int(toolkit.release.split(".")[0]) < 13:
        report.skip(name, "it needs a GPU and CUDA 13")
        return
    folder = FOLDER / "corpus"
    compiler = [
        f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}",
        f"-DCMAKE_CUDA_ARCHITECTURES={os.getenv('CUDAARCHS', 'native')}",
    ]
    run("cmake", "-S", ROOT / "races/test/corpus", "-B", folder, *compiler)
    builds.build(folder)
    without_frameworks = "--only=^(?!torch_|triton_|cupy_|jax_)"
    report.check(name, *python, ROOT / "races/test/run_corpus.py", "--build", folder, without_frameworks)


def run_tests(report: Report, name: str, python: Path, *variables: str) -> list[str | Path]:
    """Runs pytest on the package that is installed for `python`. Returns the command that starts it as the tests do."""
    if driver := builds.simulated_driver():
        folders = filter(None, [str(driver), os.getenv("LD_LIBRARY_PATH")])
        variables += (f"LD_LIBRARY_PATH={os.pathsep.join(folders)}",)
    # Hundreds of tests start the command, and each would compile it anew.
    command: list[str | Path] = ["env", "--unset=PYTHONDONTWRITEBYTECODE", *variables, python]
    junit = BUILD / name / "results.xml"
    report.run_suite(
        name, junit, *command, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={junit}", urgent=True
    )
    return command


def everything(report: Report) -> None:
    """The sdist, a wheel built from it in an isolated environment, and pytest and the race corpus on that wheel."""
    tools = deps.python_tools("package")
    dist, site = FOLDER / "dist", FOLDER / "site"
    for folder in (dist, site):
        shutil.rmtree(folder, ignore_errors=True)
    strict = "-Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", tools / "python", "-m", "build", strict, "--outdir", dist, ROOT)
    (wheel,) = dist.glob("*.whl")
    run(tools / "pip", "install", "--quiet", "--no-compile", "--target", site, f"{wheel}[races]")
    report.check("the cuda-events command", "env", f"PYTHONPATH={site}", site / "bin/cuda-events", "--version")
    _race_corpus(report, run_tests(report, "python", tools / "python", f"PYTHONPATH={site}"))
