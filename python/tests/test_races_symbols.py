"""Locations in real binaries. The linker sends their launches to a function that prints the stack."""

import json
import shutil
import subprocess

import pytest
from test_races_support import PROCESS, check, exponential_name, finding, side, site

SOURCE = r"""
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

const char* program;
extern "C" __attribute__((noinline)) int print_stack()
{
  void* returns[64];
  const int count = backtrace(returns, 64);
  for (int i = 1; i < count; ++i)
  {
    Dl_info info;
    link_map* map;
    dladdr1(returns[i], &info, (void**) &map, RTLD_DL_LINKMAP);
    printf("%s{\"module\": \"%s\", \"offset\": %zu}", i == 1 ? "[" : ",", *map->l_name ? map->l_name : program,
           (size_t) returns[i] - 1 - map->l_addr);
  }
  puts("]");
  return 0;
}
extern "C" int succeed() { return 0; }

__global__ void fill(float*) {}
namespace ns { template <class T> __global__ void twice(T*) {} }
extern "C" __global__ void plain(float*) {}
namespace { __global__ void hidden(float*) {} }
__global__ void scale(float*, int) {}

static void produce()
{
  fill<<<1, 1>>>(nullptr); // launch
  puts("");
}
void cudaConsume(float* data)
{
  ns::twice<<<1, 1>>>(data); // launch
  puts("");
}
void scale(float* data)
{
  scale<<<1, 1>>>(data, 2); // launch
  puts("");
}
int main(int, char** arguments)
{
  program = arguments[0];
  produce();
  cudaConsume(nullptr);
  scale(nullptr);
  plain<<<1, 1>>>(nullptr); // launch
  hidden<<<1, 1>>>(nullptr); // launch
}
"""
KERNELS = ["_Z4fillPf", "_ZN2ns5twiceIfEEvPT_", "_Z5scalePfi", "plain", "_ZN12_GLOBAL__N_16hiddenEPf"]
LINES = [number for number, line in enumerate(SOURCE.splitlines(), 1) if line.endswith("// launch")]
STAND_INS = {
    "cudaLaunchKernel": "print_stack",
    "__cudaLaunchKernel": "print_stack",
    "__cudaPushCallConfiguration": "succeed",
    "__cudaPopCallConfiguration": "succeed",
}

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="it needs nvcc")


def build(folder, flags):
    """The records of one finding for each launch."""
    (folder / "pipeline.cu").write_text(SOURCE)
    wraps = [f"-Xlinker=--wrap={name},--defsym=__wrap_{name}={other}" for name, other in STAND_INS.items()]
    subprocess.run(["nvcc", *flags.split(), *wraps, "pipeline.cu", "-o", "pipeline"], cwd=folder, check=True)
    stacks = filter(None, subprocess.check_output([folder / "pipeline"], text=True).splitlines())
    records = [PROCESS]
    for number, (kernel, stack) in enumerate(zip(KERNELS, stacks, strict=True), 1):
        driver = {"module": "/usr/lib/libcuda.so.580.1", "offset": 5}
        records += [site(number, driver, *json.loads(stack)), finding(number, first=side("write", kernel, 14, number))]
    return records


def locations(report):
    return [each["first"]["location"] for finding in report["findings"] for each in finding["pairs"]]


@pytest.mark.parametrize("flags", ["-g -O0", "-g -O1 -Xcompiler=-no-pie", "-g -O2"])
def test_the_location_is_the_line_of_the_launch(tmp_path, flags):
    done, report = check(tmp_path, build(tmp_path, flags))
    assert [(each["file"], each["line"]) for each in locations(report)] == [
        (str(tmp_path.resolve() / "pipeline.cu"), line) for line in LINES
    ]
    assert f"pipeline.cu:{LINES[0]} in produce" in done.stderr and "compile with -g" not in done.stderr


def test_without_debug_information_it_is_the_function_and_then_the_address(tmp_path):
    records = build(tmp_path, "-O0")
    done, report = check(tmp_path, records)
    functions = [each["function"] for each in locations(report)]
    assert [functions[0], *functions[2:]] == ["produce()", "scale(float*)", "main", "main"]
    assert "compile with -g" in done.stderr
    (tmp_path / "pipeline").write_text("It is being rebuilt.")
    done, _ = check(tmp_path, records)
    assert done.returncode == 66 and "pipeline+0x" in done.stderr


def test_a_log_holds_the_lines_so_that_it_needs_no_binary(tmp_path):
    check(tmp_path, build(tmp_path, "-g"), "--log", tmp_path / "log")
    frames = json.loads((tmp_path / "log").read_text().splitlines()[2])["frames"]
    assert LINES[0] in [each.get("line") for each in frames] and "libcuda.so" not in frames[0]["module"]


def test_a_symbol_that_expands_exponentially_stays_mangled(tmp_path):
    name = exponential_name(36)
    (tmp_path / "library.c").write_text(f"int {name}(void) {{ return 1; }}")
    subprocess.run(["cc", "-shared", "library.c", "-o", "library.so"], cwd=tmp_path, check=True)
    symbols = subprocess.check_output(["nm", "library.so"], cwd=tmp_path, text=True).splitlines()
    (offset,) = (int(line.split()[0], 16) for line in symbols if line.endswith(name))
    stack = site(1, {"module": str(tmp_path / "library.so"), "offset": offset})
    assert locations(check(tmp_path, [PROCESS, stack, finding()])[1])[0]["function"] == name


def test_the_preloaded_library_is_never_the_location(tmp_path):
    stack = site(
        1, {"module": "/gone/libcuda_events_races_preload.so", "offset": 1}, {"module": "/gone/app", "offset": 2}
    )
    assert locations(check(tmp_path, [PROCESS, stack, finding()])[1])[0]["module"] == "/gone/app"
