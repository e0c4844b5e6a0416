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


def everything(report: Report) -> None:
    """The sdist, a wheel built from it in an isolated environment, and pytest and the race corpus on that wheel."""
    tools = deps.python_tools("package")
    dist, site = FOLDER / "dist", FOLDER / "site"
    for folder in (dist, site):
        shutil.rmtree(folder, ignore_errors=True)
    strict = "-Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", tools / "python", "-m", "build", strict, "--outdir", dist, ROOT)
    run(tools / "pip", "install", "--quiet", "--target", site, *dist.glob("*.whl"))
    report.check("the cuda-events command", "env", f"PYTHONPATH={site}", site / "bin/cuda-events", "--version")

    variables = [f"PYTHONPATH={site}"]
    if driver := builds.simulated_driver():
        folders = filter(None, [str(driver), os.getenv("LD_LIBRARY_PATH")])
        variables.append(f"LD_LIBRARY_PATH={os.pathsep.join(folders)}")
    junit = FOLDER / "results.xml"
    pytest: list[str | Path] = [tools / "pytest", "-p", "no:cacheprovider", f"--junitxml={junit}"]
    report.run_suite("python", junit, "env", *variables, *pytest, urgent=True)
    _race_corpus(report, ["env", *variables, tools / "python"])
