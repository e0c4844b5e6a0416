"""The collector reads CPython's frames by their offsets, so that is tested on whichever Python runs the tests.

CUDA_EVENTS_PYTHONS may name further interpreters, separated by colons.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMON = Path(__file__).parents[2] / "common"
SOURCE = """
#include "python_stack.cpp"
extern "C" const char* stack()
{
  static std::string text;
  text.clear();
  const common::python_interpreter python;
  for (const auto& frame : python.stack())
  {
    const auto source = python.source_of(frame);
    text += source.file + ':' + std::to_string(source.line) + ':' + source.function + '\\n';
  }
  return text.c_str();
}
"""


PROGRAM = """
import ctypes, sys, threading, traceback
stack = ctypes.CDLL(sys.argv[1]).stack  # The call releases the GIL.
stack.restype = ctypes.c_char_p

def größe():
    yield stack(), traceback.extract_stack()

class Hot:
    def __init__(self):
        self.found, self.expected = next(größe())

def compare():
    for _ in range(100):
        hot = Hot()
    lines = [f"{frame.filename}:{frame.lineno}:{frame.name}" for frame in reversed(hot.expected)]
    print(hot.found.decode().splitlines() == lines, lines[0])

compare()
threading.Thread(target=compare).start()
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("c++"):
        pytest.skip("it needs a C++ compiler")
    file = tmp_path_factory.mktemp("stack") / "stack.so"
    compile_library = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{COMMON}", "-xc++", "-", "-ldl", "-o"]
    subprocess.run([*compile_library, file], input=SOURCE, text=True, check=True)
    return file


@pytest.mark.parametrize(
    "interpreter", [sys.executable, *filter(None, os.getenv("CUDA_EVENTS_PYTHONS", "").split(":"))]
)
def test_the_frames_are_those_of_a_traceback_also_in_a_hot_constructor_and_a_thread(library, tmp_path, interpreter):
    file = tmp_path / "模型 🚀.py"
    file.write_text(PROGRAM, encoding="utf-8")
    assert subprocess.check_output([interpreter, file, library], encoding="utf-8") == f"True {file}:7:größe\n" * 2
