"""The collector reads CPython's frames by their offsets, so that is tested on whichever Python runs the tests."""

import ctypes
import shutil
import subprocess
import traceback
from pathlib import Path

import pytest

COLLECT = Path(__file__).parents[2] / "races" / "collect" / "sites"
SOURCE = """
#include "python_stack.cpp"
extern "C" const char* stack()
{
  static std::string text;
  const races::python_interpreter python;
  for (const auto& frame : python.stack())
  {
    const auto source = python.source_of(frame);
    text += source.file + ':' + std::to_string(source.line) + ':' + source.function + '\\n';
  }
  return text.c_str();
}
"""


def test_the_frames_are_those_of_a_traceback(tmp_path):
    if not shutil.which("c++"):
        pytest.skip("it needs a C++ compiler")
    compile_library = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{COLLECT}", "-xc++", "-", "-ldl", "-o"]
    subprocess.run([*compile_library, tmp_path / "stack.so"], input=SOURCE, text=True, check=True)
    stack = ctypes.CDLL(str(tmp_path / "stack.so")).stack  # The call releases the GIL.
    stack.restype = ctypes.c_char_p

    namespace = {"stack": stack, "traceback": traceback}
    exec(compile("def größe():\n    yield stack(), traceback.extract_stack()", "模型 🚀.py", "exec"), namespace)
    found, expected = next(namespace["größe"]())
    lines = [f"{frame.filename}:{frame.lineno}:{frame.name}" for frame in reversed(expected)]
    assert found.decode().splitlines() == lines[:64]
    assert lines[0] == "模型 🚀.py:2:größe"
