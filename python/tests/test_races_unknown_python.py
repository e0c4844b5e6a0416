"""In an interpreter whose frames it cannot read, the checker finds the race and says why lines are missing."""

import json
import subprocess

import pytest
from test_races_support import races

pytest_plugins = ["scripted_driver"]

# It exports the functions by which the collector knows an interpreter, and has no Python frame.
INTERPRETER = """
#include <cstddef>
#include <cstdint>

const char* version;

extern "C" {
const char* Py_GetVersion() { return version; }
int Py_IsInitialized() { return 1; }
void* PyGILState_GetThisThreadState() { return nullptr; }
void PyCode_Addr2Line() {}
void PyUnicode_GetLength() {}
void PyUnicode_ReadChar() {}

int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
int cuCtxSynchronize();
int cuStreamCreate(void**, unsigned);
int cuMemAlloc_v2(std::uint64_t*, std::size_t);
int cuMemsetD8Async(std::uint64_t, unsigned char, std::size_t, void*);
}

int main(int, char** arguments)
{
  version = arguments[1];
  void *context, *one, *other;
  std::uint64_t buffer;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuStreamCreate(&one, 1)
      || cuStreamCreate(&other, 1) || cuMemAlloc_v2(&buffer, 4096) || cuMemsetD8Async(buffer, 1, 4096, one)
      || cuMemsetD8Async(buffer, 2, 4096, other) || cuCtxSynchronize();
}
"""


@pytest.fixture(scope="module")
def interpreter(tmp_path_factory, scripted_build):
    file = tmp_path_factory.mktemp("interpreter") / "interpreter"
    link = ["-rdynamic", scripted_build / "driver" / "libcuda.so.1", "-o", file]
    subprocess.run(["c++", "-xc++", "-", "-xnone", *link], input=INTERPRETER, text=True, check=True)
    return file


@pytest.mark.parametrize(
    ("version", "is_known"),
    [
        ("3.12.4 (main)", True),
        ("3.14.0 free-threading build (main)", True),
        ("3.9.20 (main)", False),
        ("3.16.0 (main)", False),
        ("3.15.0 free-threading build (main)", False),
    ],
)
def test_only_an_unknown_version_gets_a_note(tmp_path, on_scripted_driver, interpreter, version, is_known):
    done = races("--json", "report", "--", *on_scripted_driver, str(interpreter), version, cwd=tmp_path)
    assert done.returncode == 66, done.stderr
    assert len(json.loads((tmp_path / "report").read_text())["findings"]) == 1
    assert ("Python's lines are missing in 1 process" in done.stderr) == (not is_known), done.stderr
