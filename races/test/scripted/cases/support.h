// What the cases share. They use only the driver API, so that one program runs on a GPU and on the scripted driver.
//
// A case is a function `extern "C" void NAME(const setup& gpu)` in any file of this folder, and a row in
// python/tests/test_races_scripted.py. The lines that its finding must name end in `// race: NAME`.

#pragma once

#include "../touch.h"

#include <cuda.h>

#include <cstddef>
#include <string>

namespace cases
{

// These end the program with status 1.
void check(CUresult status, int line = __builtin_LINE());
void expect(bool condition, int line = __builtin_LINE());

// The arguments of `touch`: for example, `reads(a).writes(b + 4, 4)`.
struct accesses : scripted::touch_arguments
{
  accesses writes(CUdeviceptr address, std::uint32_t bytes = 256, std::uint8_t value = 1) const;
  accesses after_word_is_set(CUdeviceptr word) const;
  accesses as_volatile() const;
};

accesses reads(CUdeviceptr address, std::uint32_t bytes = 256);
accesses writes(CUdeviceptr address, std::uint32_t bytes = 256, std::uint8_t value = 1);

// Loads `touch` under that name into the current context, and runs it once, so that no later launch has to load it.
CUfunction load_kernel(const std::string& name);

// The module of kernels.cu, and one of its kernels. They end the program with status 77 on a GPU that cannot run it.
CUmodule compiled_module();
CUfunction compiled_kernel(const char* name);

void launch_dependent(CUfunction kernel, CUstream stream, accesses arguments);
void launch(CUfunction kernel, CUstream stream, accesses arguments);

// A kernel node's parameters, which point to its own members.
struct kernel_node : CUDA_KERNEL_NODE_PARAMS
{
  kernel_node(CUfunction kernel, const accesses& given);
  kernel_node(const kernel_node&)            = delete;
  kernel_node& operator=(const kernel_node&) = delete;

  accesses arguments;
  void* pointer = &arguments;
};

// Memory is filled with zeros.
CUdeviceptr device_memory(std::size_t bytes);
char* pinned_memory(std::size_t bytes);
char* managed_memory(std::size_t bytes);
CUdeviceptr address_of(const volatile void* pinned);

// A batch of one copy, whose source is read when the stream comes to it.
void upload_in_order(CUdeviceptr target, const void* source, std::size_t size, CUstream stream);

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent new_event();
CUevent record(CUstream stream);

// Makes `later` wait for the work that `earlier` has been given.
void order(CUstream earlier, CUstream later);

CUgraph new_graph();
void begin_capture(CUstream stream);
CUgraph end_capture(CUstream stream);
CUgraphExec instantiate(CUgraph graph);

// What every case starts with, in the current context. No work is pending.
struct setup
{
  static constexpr std::size_t bytes = 1U << 20U; // Of each buffer.

  bool mended;
  CUcontext context;
  CUfunction touch  = load_kernel("touch");
  CUstream first    = new_stream();
  CUstream second   = new_stream();
  CUdeviceptr data  = device_memory(bytes);
  CUdeviceptr other = device_memory(bytes);
  char* pinned      = pinned_memory(bytes);

  void launch(CUstream stream, const accesses& arguments) const;

  // Only if the case is mended, makes the second stream wait for the first.
  void order_if_mended() const;

  // The same for the host.
  void synchronize_if_mended() const;
};

} // namespace cases
