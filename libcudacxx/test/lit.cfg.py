"""The lit suite. `ci/test lit` passes these parameters:

cxx, std             the host compiler, and the standard (default: c++17)
nvcc, includes       the toolkit's compiler, and its include folders joined by ':'
build                where to write
driver               the folder of the simulated driver; without it, programs run on the GPU
clang                a clang++ and
reference_includes   the include folders of CCCL 3.1, to compare our core with
kokkos, cudax        the include folders that the adapters need
precompile           which of the prefixes of support/header_tests.py are worth precompiling, joined by ','
"""

import os
import shlex
import site
import subprocess
import sys
from pathlib import Path

here = Path(__file__).resolve().parent
root = here.parents[1]
site.addsitedir(str(here / "support"))

from header_tests import FormatWithHeaders, precompile, public_headers, uses_our_core


def parameter(name):
    return lit_config.params.get(name) or lit_config.fatal(f"pass --param {name}=...; see {__file__}")


def system_flags(folders):
    return [word for folder in folders.split(os.pathsep) for word in ("-isystem", folder)]


config.name = "libcudacxx"
config.suffixes = [".cpp", ".cu", ".test"]
config.excludes = ["support"]
config.test_source_root = str(here)
config.test_exec_root = parameter("build")

ours = ["-I", str(root / "libcudacxx" / "include")]
standard = f"-std={lit_config.params.get('std', 'c++17')}"
toolkit_folders = [Path(folder) for folder in parameter("includes").split(os.pathsep)]
cxx = [parameter("cxx"), standard, *ours, *system_flags(parameter("includes")), "-Wall", "-Wextra", "-Werror"]
if "clang" not in subprocess.check_output([parameter("cxx"), "--version"], text=True):
    cxx.append("--param=ggc-min-heapsize=1048576")  # g++ is a tenth quicker if it collects no garbage below 1 GiB.
nvcc = [parameter("nvcc"), *ours, "-arch=compute_75", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]

# Ours are not system headers, so users' warning flags apply to them.
keep_warnings = "-DCUDA_EVENTS_DETAIL_KEEP_WARNINGS"
strict = ["-Wshadow", "-Wconversion", keep_warnings]
strict_nvcc = ["-Xcompiler=-Wshadow,-Wconversion", keep_warnings]

alone = {None: [*cxx, *strict, "-fsyntax-only", "-x", "c++"]}
if "kokkos" in lit_config.params:
    alone["kokkos"] = [*alone[None], "-isystem", parameter("kokkos")]
if "cudax" in lit_config.params:
    alone["sender"] = [*nvcc, "-std=c++17", "-I", parameter("cudax"), "-x", "cu", "-ptx", "-o", os.devnull]
prefixes = precompile([*cxx, *strict], config.test_exec_root, lit_config.params.get("precompile", "").split(","))
config.test_format = FormatWithHeaders(alone, prefixes)

driver = lit_config.params.get("driver")
search_path = os.pathsep.join(filter(None, [driver, os.environ.get("LD_LIBRARY_PATH")]))
config.environment["CXX"] = parameter("cxx")
config.environment["CUDACXX"] = parameter("nvcc")
config.environment["CUDAToolkit_ROOT"] = str(toolkit_folders[-1].parent)
config.environment["LC_ALL"] = "C"
if "CUDA_VISIBLE_DEVICES" in os.environ:
    config.environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]

commands = {
    "cxx": cxx,
    "bare_cxx": [parameter("cxx"), "-std=c++17"],
    "nvcc": [*nvcc, "-std=c++17"],
    "precompiled": [keep_warnings, "-include", str(prefixes["cuda/stream"])],
    "strict": strict,
    "strict_nvcc": strict_nvcc,
    "user_macros": [str(here / "support" / "user_macros.h")],
    "nvcc20": [*nvcc, "-std=c++20"],
    "cudart": [*(f"-L{toolkit_folders[-1].parent / name}" for name in ("lib", "lib64")), "-lcudart_static", "-lrt"],
    "ours": ours,
    "toolkit": system_flags(parameter("includes")),
    "libraries": ["-ldl", "-pthread"],
    "all_headers": [word for header in public_headers() for word in ("-include", header)],
    "run": ["env", f"LD_LIBRARY_PATH={search_path}"],
    "python": [sys.executable],
    "root": [str(root)],
    "support": [str(here / "support")],
    "expect_errors": [sys.executable, str(here / "support" / "expect_errors.py")],
}

if uses_our_core(cxx):
    config.available_features.add("our-core")
else:
    commands["libraries"] += commands["cudart"]
if any((folder / "cuda" / "stream_ref").exists() for folder in toolkit_folders):
    config.available_features.add("toolkit-stream-ref")
for name, flags in (("clang", []), ("kokkos", ["-isystem"]), ("cudax", ["-I"])):
    if name in lit_config.params:
        config.available_features.add(name)
        commands[name] = [*flags, parameter(name)]
if "clang" in lit_config.params and "reference_includes" in lit_config.params:
    config.available_features.add("cccl-3.1")
    commands["reference_toolkit"] = system_flags(parameter("reference_includes"))

config.substitutions += [(f"%{{{name}}}", shlex.join(words)) for name, words in commands.items()]
