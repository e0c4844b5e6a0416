#include "support.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace cases
{

void check(CUresult status, int line)
{
  if (status != CUDA_SUCCESS)
  {
    std::fprintf(stderr, "scripted_cases: the call at line %d failed with status %d\n", line, status);
    std::exit(1);
  }
}

void expect(bool condition, int line)
{
  if (!condition)
  {
    std::fprintf(stderr, "scripted_cases: the expectation at line %d does not hold\n", line);
    std::exit(1);
  }
}

accesses accesses::writes(CUdeviceptr address, std::uint32_t bytes, std::uint8_t value) const
{
  return {{read, address, spin_on, read_bytes, bytes, value, is_volatile}};
}

accesses accesses::after_word_is_set(CUdeviceptr word) const
{
  return {{read, write, word, read_bytes, write_bytes, fill, is_volatile}};
}

accesses accesses::as_volatile() const
{
  return {{read, write, spin_on, read_bytes, write_bytes, fill, 1}};
}

accesses reads(CUdeviceptr address, std::uint32_t bytes)
{
  return {{address, 0, 0, bytes, 0, 0, 0}};
}

accesses writes(CUdeviceptr address, std::uint32_t bytes, std::uint8_t value)
{
  return accesses{}.writes(address, bytes, value);
}

CUfunction load_kernel(const std::string& name)
{
  std::string ptx = scripted::touch_ptx;
  ptx.replace(ptx.find("touch"), std::strlen("touch"), name);
  CUmodule module   = nullptr;
  CUfunction kernel = nullptr;
  check(cuModuleLoadData(&module, ptx.c_str()));
  check(cuModuleGetFunction(&kernel, module, name.c_str()));
  launch(kernel, nullptr, {});
  check(cuCtxSynchronize());
  return kernel;
}

CUmodule compiled_module()
{
  static std::ifstream file{std::filesystem::canonical("/proc/self/exe").replace_filename("kernels.cubin")};
  static const std::string& image = *new std::string{std::istreambuf_iterator<char>{file}, {}};
  static CUmodule module          = nullptr;
  const CUresult status           = module == nullptr ? cuModuleLoadData(&module, image.data()) : CUDA_SUCCESS;
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU)
  {
    std::exit(77);
  }
  check(status);
  return module;
}

CUfunction compiled_kernel(const char* name)
{
  CUfunction kernel = nullptr;
  check(cuModuleGetFunction(&kernel, compiled_module(), name));
  return kernel;
}

void launch_dependent(CUfunction kernel, CUstream stream, accesses arguments)
{
  void* pointer = &arguments;
  CUlaunchAttribute overlap{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{1, 1, 1, 32, 1, 1, 0, stream, &overlap, 1};
  check(cuLaunchKernelEx(&config, kernel, &pointer, nullptr));
}

void launch(CUfunction kernel, CUstream stream, accesses arguments)
{
  void* pointer = &arguments;
  check(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, &pointer, nullptr));
}

kernel_node::kernel_node(CUfunction kernel, const accesses& given)
    : CUDA_KERNEL_NODE_PARAMS{kernel, 1, 1, 1, 32, 1, 1, 0, &pointer, nullptr, nullptr, nullptr}
    , arguments(given)
{}

CUdeviceptr device_memory(std::size_t bytes)
{
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, bytes));
  check(cuMemsetD8(memory, 0, bytes));
  check(cuCtxSynchronize());
  return memory;
}

char* pinned_memory(std::size_t bytes)
{
  void* memory = nullptr;
  check(cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  return static_cast<char*>(std::memset(memory, 0, bytes));
}

char* managed_memory(std::size_t bytes)
{
  CUdeviceptr memory = 0;
  check(cuMemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL));
  return static_cast<char*>(std::memset(reinterpret_cast<void*>(memory), 0, bytes));
}

CUdeviceptr address_of(const volatile void* pinned)
{
  return reinterpret_cast<CUdeviceptr>(pinned);
}

void upload_in_order(CUdeviceptr target, const void* source, std::size_t size, CUstream stream)
{
  CUdeviceptr from  = address_of(source);
  std::size_t first = 0;
  CUmemcpyAttributes order{CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, {}, {}, 0};
  check(cuMemcpyBatchAsync(&target, &from, &size, 1, &order, &first, 1, stream));
}

CUstream new_stream(unsigned flags)
{
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent new_event()
{
  CUevent event = nullptr;
  check(cuEventCreate(&event, CU_EVENT_DEFAULT));
  return event;
}

CUevent record(CUstream stream)
{
  CUevent event = new_event();
  check(cuEventRecord(event, stream));
  return event;
}

void order(CUstream earlier, CUstream later)
{
  check(cuStreamWaitEvent(later, record(earlier), 0));
}

CUgraph new_graph()
{
  CUgraph graph = nullptr;
  check(cuGraphCreate(&graph, 0));
  return graph;
}

void begin_capture(CUstream stream)
{
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph end_capture(CUstream stream)
{
  CUgraph graph = nullptr;
  check(cuStreamEndCapture(stream, &graph));
  return graph;
}

CUgraphExec instantiate(CUgraph graph)
{
  CUgraphExec executable = nullptr;
  check(cuGraphInstantiate(&executable, graph, 0));
  return executable;
}

void setup::launch(CUstream stream, const accesses& arguments) const
{
  cases::launch(touch, stream, arguments);
}

void setup::order_if_mended() const
{
  if (mended)
  {
    order(first, second);
  }
}

void setup::synchronize_if_mended() const
{
  if (mended)
  {
    check(cuStreamSynchronize(first));
  }
}

} // namespace cases
