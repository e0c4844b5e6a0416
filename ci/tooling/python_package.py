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


def _simulated_driver() -> Path:
    folder = FOLDER / "driver"
    run("cmake", "-S", ROOT / "test/sim", "-B", folder, f"-DCUDAToolkit_ROOT={toolkits.own().root}")
    builds.build(folder)
    return folder / "sim"


def everything(report: Report) -> None:
    """The sdist, a wheel built from it in an isolated environment, and pytest on that wheel."""
    tools = deps.python_tools("package")
    dist, site = FOLDER / "dist", FOLDER / "site"
    for folder in (dist, site):
        shutil.rmtree(folder, ignore_errors=True)
    strict = "-Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"
    run("env", f"CMAKE_BUILD_PARALLEL_LEVEL={JOBS}", tools / "python", "-m", "build", strict, "--outdir", dist, ROOT)
    run(tools / "pip", "install", "--quiet", "--target", site, *dist.glob("*.whl"))
    report.check("the cuda-events command", "env", f"PYTHONPATH={site}", site / "bin/cuda-events", "--version")

    variables = [f"PYTHONPATH={site}"]
    if not has_gpu():
        folders = filter(None, [str(_simulated_driver()), os.getenv("LD_LIBRARY_PATH")])
        variables.append(f"LD_LIBRARY_PATH={os.pathsep.join(folders)}")
    junit = FOLDER / "results.xml"
    pytest: list[str | Path] = [tools / "pytest", "-p", "no:cacheprovider", f"--junitxml={junit}"]
    report.run_suite("python", junit, "env", *variables, *pytest, urgent=True)
