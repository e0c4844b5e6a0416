// Dependent launches and constant memory, which the collector knows from the code of kernels.cu.

#include "support.h"

namespace cases
{
namespace
{

struct compiled
{
  CUfunction plain       = compiled_kernel("plain");
  CUfunction never_waits = compiled_kernel("never_waits");
  CUfunction waits_first = compiled_kernel("waits_first");
  CUfunction loads_first = compiled_kernel("loads_first");
};

CUdeviceptr constant(const char* name)
{
  CUdeviceptr address = 0;
  check(cuModuleGetGlobal(&address, nullptr, compiled_module(), name));
  return address;
}

} // namespace

extern "C" void grid_wait_missing(const setup& gpu)
{
  const compiled kernels;
  launch(kernels.never_waits, gpu.first, writes(gpu.data, 4)); // race: grid_wait_missing
  CUfunction dependent = gpu.mended ? kernels.waits_first : kernels.never_waits;
  launch_dependent(dependent, gpu.first, reads(gpu.data, 4).writes(gpu.other, 4)); // race: grid_wait_missing
}

// Its store comes after the wait in any case.
extern "C" void grid_wait_late(const setup& gpu)
{
  const compiled kernels;
  launch(kernels.never_waits, gpu.first, writes(gpu.data, 4)); // race: grid_wait_late
  const accesses given = reads(gpu.mended ? gpu.other : gpu.data, 4).writes(gpu.data, 4);
  launch_dependent(kernels.loads_first, gpu.first, given); // race: grid_wait_late
}

extern "C" void grid_wait_skipped(const setup& gpu)
{
  CUfunction dependent = compiled_kernel("waits_if_filled");
  launch(compiled_kernel("never_waits"), gpu.first, writes(gpu.data, 4)); // race: grid_wait_skipped
  const accesses given = reads(gpu.data, 4).writes(gpu.other, 4, gpu.mended ? 1 : 0);
  launch_dependent(dependent, gpu.first, given); // race: grid_wait_skipped
}

extern "C" void middle_never_waits(const setup& gpu)
{
  const compiled kernels;
  launch(kernels.never_waits, gpu.first, writes(gpu.data, 4)); // race: middle_never_waits
  launch_dependent(gpu.mended ? kernels.waits_first : kernels.never_waits, gpu.first, {});
  launch_dependent(kernels.loads_first, gpu.first, reads(gpu.data, 4).writes(gpu.other, 4)); // race: middle_never_waits
}

extern "C" void programmatic_edge(const setup& gpu)
{
  const compiled kernels;
  const accesses given = reads(gpu.mended ? gpu.other : gpu.data, 4).writes(gpu.data, 4);
  begin_capture(gpu.first);
  launch(kernels.never_waits, gpu.first, writes(gpu.data, 4)); // race: programmatic_edge
  launch_dependent(kernels.loads_first, gpu.first, given); // race: programmatic_edge
  check(cuGraphLaunch(instantiate(end_capture(gpu.first)), gpu.second));
}

// Without a trigger, the first kernel has read its input when the second begins.
extern "C" void input_overwritten_early(const setup& gpu)
{
  const compiled kernels;
  CUfunction first = gpu.mended ? kernels.plain : kernels.never_waits;
  launch(first, gpu.first, reads(gpu.data, 4).writes(gpu.other, 4)); // race: input_overwritten_early
  launch_dependent(kernels.never_waits, gpu.first, writes(gpu.data, 4)); // race: input_overwritten_early
}

extern "C" void long_chain_without_waits(const setup& gpu)
{
  const compiled kernels;
  for (CUdeviceptr word = gpu.data; word != gpu.data + 8000; word += 4)
  {
    launch_dependent(kernels.never_waits, gpu.first, reads(gpu.other, 4).writes(word, 4));
  }
}

extern "C" void constant_table_filled(const setup& gpu)
{
  CUfunction kernel       = compiled_kernel("reads_second_table");
  const CUdeviceptr table = constant(gpu.mended ? "first_table" : "second_table");
  check(cuMemcpyDtoDAsync(table, gpu.data, 256, gpu.first)); // race: constant_table_filled
  launch(kernel, gpu.second, writes(gpu.other, 4)); // race: constant_table_filled
}

extern "C" void constant_table_filled_in_part(const setup& gpu)
{
  CUfunction kernel = compiled_kernel("reads_second_table");
  check(cuMemcpyDtoDAsync(constant("second_table") + 128, gpu.data, 128, gpu.first));
  launch(kernel, gpu.second, writes(gpu.other, 4));
}

} // namespace cases
