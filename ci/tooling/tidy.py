"""The clang-tidy stage. It checks every C++ file of the project; a header through the files that include it."""

import itertools
import re
import sysconfig
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import compile_commands
import deps
import suites
import toolkits
from linters import CXX_SOURCE_SUFFIXES, cxx_files
from report import Report
from system import BUILD, JOBS, ROOT, CommandError, run

Flags = tuple[str, ...]

# For files that CMake does not compile, such as lit's.
PLAIN: Flags = ("-std=c++17", f"-I{ROOT / 'libcudacxx/include'}", "-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE")
CUPTI_USERS = ("stalls/collect", "stalls/test")
SANITIZER_USERS = ("races/collect", "races/test/scripted")
INCLUDE = re.compile(r'(?m)^#[ \t]*include[ \t]*([<"])([^>"]+)[>"].*$')


def _portable_flags(words: list[str]) -> Flags:
    """The part of a g++ or nvcc command line that clang needs."""
    joined = re.sub(r"\n-isystem[\n=]", "\n-isystem", "\n".join(words)).splitlines()
    return tuple(word for word in joined if word.startswith(("-I", "-isystem", "-D", "-std=", "-fopenmp")))


def _cmake_flags(folder: Path) -> dict[Path, Flags]:
    """The flags of each file that CMake compiles. A file built several ways is checked in the first."""
    flags: dict[Path, Flags] = {}
    for command in compile_commands.read(folder):
        is_unity = "Unity" in command.file.parts
        for file in _includes(command.file) if is_unity else [command.file]:
            flags.setdefault(Path(file), _portable_flags(command.words))
    return flags


def _includes(file: Path) -> list[str]:
    return [path for _, path in INCLUDE.findall(file.read_text())]


def _units() -> list[Path]:
    """The source files, and the headers that no file includes."""
    files = [ROOT / file for file in cxx_files()]
    included = tuple({"/" + path.lstrip("./") for file in files for path in _includes(file)})
    return [
        file
        for file in files
        if ".fail" not in file.suffixes and (file.suffix in CXX_SOURCE_SUFFIXES or not str(file).endswith(included))
    ]


def _obstacle(file: Path, known_to_cmake: bool) -> str | None:
    """Why clang cannot parse the file here."""
    includes = _includes(file)
    if "cuda_events/sender.h" in includes:
        return "only nvcc can parse CCCL's senders"
    if not known_to_cmake and any(path.startswith(("rmm/", "c10/", "cupti.h")) for path in includes):
        return "CMake did not find the library that it needs"
    if not known_to_cmake and file.suffix == ".cu" and any("kokkos" in path for path in includes):
        return "it needs a Kokkos with CUDA"
    return None


def _can_share_a_unit(file: Path) -> bool:
    """False for a header, and for a file whose includes depend on a macro that it defines or tests.

    Also false if a using-declaration looks unused: in a shared unit, another file's use of the name would hide that.
    """
    text = file.read_text()
    preamble = re.split(r"(?m)^#include(?![\s\S]*^#\s*include)", text)[0]
    code = re.sub(r'//.*|"[^"\n]*"|#include.*', "", text)
    return (
        file.suffix in CXX_SOURCE_SUFFIXES
        and not re.search(r"(?m)^#\s*(if|define)|user_macros|^extern", preamble)
        and all(re.search(rf"(?<![:.\w]){name}\b", code) for name in re.findall(r"(?m)^using [\w:]+::(\w+);", code))
    )


def _find(path: str, beside: Path) -> str:
    neighbour = beside.parent / path
    return str(neighbour.resolve()) if neighbour.exists() else path


def _concatenate(files: list[Path], unit: Path) -> Path:
    """Parsing the headers takes most of the time, so many files share one parse.

    They are pasted rather than included, since some checks look only at the main file.
    """
    includes: Counter[str] = Counter()
    bodies = []
    for number, file in enumerate(files):
        text = file.read_text()
        own = (_find(path, beside=file) if mark == '"' else path for mark, path in INCLUDE.findall(text))
        includes |= Counter(own)  # A file's own repeats stay, for the check that looks for those.
        body = INCLUDE.sub("", text)
        # A file that adds to a namespace of its headers must stay outside any other.
        bodies.append(
            body
            if re.search(r"(?m)^(namespace [\w:]+|CUDA_EVENTS_BEGIN_\w+)$", body)
            else f"namespace file_{number}\n{{\n{body}}}\n"
        )
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("".join(f"#include <{include}>\n" for include in includes.elements()) + "".join(bodies))
    return unit


@cache
def _python_flags() -> Flags:
    nanobind = run(deps.python_tools("package") / "python", "-m", "nanobind", "--include_dir").strip()
    return (f"-isystem{nanobind}", f"-isystem{sysconfig.get_path('include')}")


@cache
def _sanitizer_flags() -> Flags:
    headers = deps.python_tools("package").parent.glob("lib/*/site-packages/nvidia/*/compute-sanitizer/include")
    return tuple(f"-I{folder}" for folder in headers)  # Ahead of the toolkit's headers of the same names.


@cache
def _cupti_flags() -> Flags:
    headers = deps.python_tools("package").parent.glob("lib/*/site-packages/nvidia/*/include")
    return tuple(f"-isystem{folder}" for folder in headers)


def _batches(report: Report) -> list[tuple[Flags, list[Path]]]:
    """The files that can be checked together, the most first."""
    known = _cmake_flags(suites.configure_own_toolkit(report))
    kokkos = report.optional("clang-tidy with Kokkos", deps.kokkos_include)
    plain = (*PLAIN, f"-isystem{kokkos}") if kokkos else PLAIN
    toolkit = toolkits.own()
    cuda = ("-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit.root}")
    common = (*(f"-isystem{include}" for include in toolkit.include_path), *deps.clang_host_flags(), "-w")
    files: dict[object, list[Path]] = defaultdict(list)
    flags: dict[object, dict[str, None]] = defaultdict(dict)
    for file in _units():
        if reason := _obstacle(file, file in known):
            report.skip(f"clang-tidy {file.relative_to(ROOT)}", reason)
            continue
        unknown = (*PLAIN, *_python_flags()) if file.is_relative_to(ROOT / "python/bindings") else plain
        for folder in SANITIZER_USERS:
            if file.is_relative_to(ROOT / folder):
                # One of those headers has no include guard, so each folder gets a batch of its own.
                unknown += (*_sanitizer_flags(), f"-DBATCH_{Path(folder).name}")
        if any(file.is_relative_to(ROOT / folder) for folder in CUPTI_USERS):
            unknown += (*_cupti_flags(), "-DBATCH_stalls")
        own = (*known.get(file, unknown), *common, *(cuda if file.suffix in (".cu", ".cuh") else ("-xc++",)))
        # More include folders do no harm, unless one holds another CCCL.
        settings = frozenset(flag for flag in own if not flag.startswith(("-I", "-isystem")) or "cccl" in flag)
        key = settings if _can_share_a_unit(file) else file
        files[key].append(file)
        flags[key] |= dict.fromkeys(own)
    return sorted(((tuple(flags[key]), files[key]) for key in files), key=lambda batch: -len(batch[1]))


def everything(report: Report) -> None:
    """clang-tidy on the headers, tests, examples and benchmarks."""
    tidy = deps.python_tools("lint") / "clang-tidy"

    def command(file: Path, flags: Flags) -> list[str | Path]:
        return [tidy, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file, "--", *flags]

    def clean_files(number: int, batch: tuple[Flags, list[Path]]) -> list[Path]:
        flags, files = batch
        unit = _concatenate(files, BUILD / "tidy" / f"batch_{number}{files[0].suffix}")
        try:
            run(*command(unit, flags))
        except CommandError:
            report.log(f"   {unit} has findings, so its {len(files)} files are checked one by one")
            return []
        return files

    batches = _batches(report)
    with ThreadPoolExecutor(JOBS) as pool:
        shared = (batch for batch in batches if len(batch[1]) > 1)
        clean = {file for files in pool.map(clean_files, itertools.count(), shared) for file in files}
    report.passed += len(clean)
    rest = [(file, flags) for flags, files in batches for file in files if file not in clean]
    report.check_all({f"clang-tidy {file.relative_to(ROOT)}": command(file, flags) for file, flags in rest})
