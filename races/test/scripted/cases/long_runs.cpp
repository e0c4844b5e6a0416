// Runs that are long enough for launches to go unmarked.

#include "support.h"

#include <array>

namespace cases
{
namespace
{

constexpr int steps = 200;
constexpr int late  = 150;

// Most of these cases are about a buffer that is touched whole.
struct small_buffers
{
  CUdeviceptr data  = device_memory(256);
  CUdeviceptr other = device_memory(256);
};

} // namespace

extern "C" void late_wait(const setup& gpu)
{
  const small_buffers own;
  for (int step = 0; step < steps; ++step)
  {
    gpu.launch(gpu.first, writes(own.data)); // race: late_wait
    step == late ? gpu.order_if_mended() : order(gpu.first, gpu.second);
    gpu.launch(gpu.second, reads(own.data).writes(own.other)); // race: late_wait
    order(gpu.second, gpu.first);
  }
}

extern "C" void late_wait_with_new_sizes(const setup& gpu)
{
  for (int step = 0; step < steps; ++step)
  {
    gpu.launch(gpu.first, writes(gpu.data, 100 + step)); // race: late_wait_with_new_sizes
    step == late ? gpu.order_if_mended() : order(gpu.first, gpu.second);
    check(cuMemcpyDtoDAsync(gpu.other, gpu.data + 90, 4, gpu.second)); // race: late_wait_with_new_sizes
    order(gpu.second, gpu.first);
  }
}

// The value that it writes changes in each launch, and says nothing of where it writes.
extern "C" void late_reader_of_part(const setup& gpu)
{
  const small_buffers own;
  for (int step = 0; step < steps; ++step)
  {
    check(cuCtxSynchronize());
    gpu.launch(gpu.first, writes(own.data, 256, step)); // race: late_reader_of_part
  }
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(own.data + 100, 4)); // race: late_reader_of_part
}

extern "C" void late_reader_of_whole(const setup& gpu)
{
  const small_buffers own;
  for (int step = 0; step < steps; ++step)
  {
    check(cuCtxSynchronize());
    gpu.launch(gpu.first, writes(own.data, 100)); // race: late_reader_of_whole
  }
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(own.data)); // race: late_reader_of_whole
}

// The twin's reader takes bytes that the writer has never touched.
extern "C" void late_reader_beside_part(const setup& gpu)
{
  for (int step = 0; step < steps; ++step)
  {
    check(cuCtxSynchronize());
    gpu.launch(gpu.first, writes(gpu.data)); // race: late_reader_beside_part
  }
  gpu.launch(gpu.second, reads(gpu.data + (gpu.mended ? 256 : 0))); // race: late_reader_beside_part
}

// Its buffer is large, and never has the same size twice.
extern "C" void late_reader_meets_guess(const setup& gpu)
{
  CUdeviceptr data = 0;
  for (std::uint32_t step = 0, size = 2 * setup::bytes; step < 30; ++step, size += 256)
  {
    check(cuCtxSynchronize());
    check(cuMemAlloc(&data, size));
    gpu.launch(gpu.first, writes(data, size)); // race: late_reader_meets_guess
  }
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(data)); // race: late_reader_meets_guess
}

// In this case and the next four, the streams meet only once, just as the first kernel does something new.
extern "C" void index_moves_to_partner(const setup& gpu)
{
  CUfunction scatter = compiled_kernel("scatters");
  for (int step = 0; step <= late; ++step)
  {
    check(cuCtxSynchronize());
    check(cuMemsetD8Async(gpu.other, step == late && !gpu.mended ? 128 : 0, 1, gpu.first));
    launch(scatter, gpu.first, reads(gpu.other, 4).writes(gpu.data, 4)); // race: index_moves_to_partner
  }
  gpu.launch(gpu.second, writes(gpu.data + 128)); // race: index_moves_to_partner
}

extern "C" void index_moves_from_partner(const setup& gpu)
{
  const CUdeviceptr word = device_memory(4);
  CUfunction scatter     = compiled_kernel("scatters");
  for (int step = 0; step <= late; ++step)
  {
    check(cuCtxSynchronize());
    check(cuMemsetD8Async(word, step == late && gpu.mended ? 128 : 0, 1, gpu.first));
    launch(scatter, gpu.first, reads(word, 4).writes(gpu.data, 4)); // race: index_moves_from_partner
  }
  gpu.launch(gpu.second, writes(gpu.data, 64)); // race: index_moves_from_partner
}

extern "C" void size_grows_to_partner(const setup& gpu)
{
  for (int step = 0; step <= late; ++step)
  {
    check(cuCtxSynchronize());
    gpu.launch(gpu.first, writes(gpu.data, 100 + step)); // race: size_grows_to_partner
  }
  gpu.launch(gpu.second, reads(gpu.data + late + (gpu.mended ? 100 : 99))); // race: size_grows_to_partner
}

extern "C" void empty_range_grows(const setup& gpu)
{
  CUfunction fill = compiled_kernel("fills_range");
  for (int step = 0; step <= late; ++step)
  {
    check(cuCtxSynchronize());
    const int size = step == late && !gpu.mended ? 4 : 0;
    launch(fill, gpu.first, reads(gpu.data + size, 0).writes(gpu.data, size)); // race: empty_range_grows
  }
  gpu.launch(gpu.second, reads(gpu.data)); // race: empty_range_grows
}

extern "C" void reader_begins_to_write(const setup& gpu)
{
  for (int step = 0; step <= late; ++step)
  {
    check(cuCtxSynchronize());
    const int written = step == late && !gpu.mended ? 4 : 0;
    gpu.launch(gpu.first, reads(gpu.data, 1 + step).writes(gpu.data, written)); // race: reader_begins_to_write
  }
  gpu.launch(gpu.second, reads(gpu.data)); // race: reader_begins_to_write
}

// From the late step on, the twin's kernel writes less, and leaves the rest to the other stream.
extern "C" void buffer_shared_late(const setup& gpu)
{
  const small_buffers own;
  for (int step = 0; step < steps; ++step)
  {
    gpu.launch(gpu.first, writes(own.data, step >= late && gpu.mended ? 128 : 256)); // race: buffer_shared_late
    if (step == late)
    {
      gpu.launch(gpu.second, writes(own.data + 128, 128)); // race: buffer_shared_late
    }
    check(cuCtxSynchronize());
  }
}

extern "C" void index_collides_late(const setup& gpu)
{
  CUfunction scatter = compiled_kernel("scatters");
  for (int step = 0; step < steps; ++step)
  {
    check(cuMemsetD8Async(gpu.other, step == late && !gpu.mended ? 128 : 0, 1, gpu.first));
    launch(scatter, gpu.first, reads(gpu.other, 4).writes(gpu.data, 4)); // race: index_collides_late
    gpu.launch(gpu.second, writes(gpu.data + 128)); // race: index_collides_late
    check(cuCtxSynchronize());
  }
}

// The other stream begins late to write the index's old place, from which the twin has just moved.
extern "C" void old_index_reused(const setup& gpu)
{
  CUfunction scatter = compiled_kernel("scatters");
  for (int step = 0; step < steps; ++step)
  {
    check(cuMemsetD8Async(gpu.other, step >= late && gpu.mended ? 128 : 0, 1, gpu.first));
    launch(scatter, gpu.first, reads(gpu.other, 4).writes(gpu.data, 4)); // race: old_index_reused
    if (step >= late)
    {
      gpu.launch(gpu.second, writes(gpu.data, 64)); // race: old_index_reused
    }
    check(cuCtxSynchronize());
  }
}

extern "C" void late_wait_before_graph(const setup& gpu)
{
  const small_buffers own;
  begin_capture(gpu.second);
  gpu.launch(gpu.second, writes(own.other));
  gpu.launch(gpu.second, reads(own.data, 128)); // race: late_wait_before_graph
  CUgraphExec graph = instantiate(end_capture(gpu.second));
  for (int step = 0; step < steps; ++step)
  {
    if (step == late)
    {
      order(gpu.second, gpu.first);
      gpu.launch(gpu.first, writes(own.data, 4)); // race: late_wait_before_graph
      gpu.order_if_mended();
    }
    check(cuGraphLaunch(graph, gpu.second));
  }
}

extern "C" void late_read_by_host(const setup& gpu)
{
  const volatile char* const managed = managed_memory(4096);
  for (int step = 0; step < steps; ++step)
  {
    gpu.launch(gpu.first, writes(address_of(managed), 4096)); // race: late_read_by_host
    step == late ? gpu.synchronize_if_mended() : check(cuStreamSynchronize(gpu.first));
    expect(managed[100] <= 1); // race: late_read_by_host
  }
}

// The other launches are given the snapshot's buffer too, and leave it alone.
extern "C" void rare_snapshot(const setup& gpu)
{
  for (int step = 1; step <= steps; ++step)
  {
    const bool saves = step % 50 == 0;
    gpu.launch(gpu.first, reads(gpu.other, step).writes(gpu.data, saves ? 256 : 0)); // race: rare_snapshot
    if (saves)
    {
      step == late ? gpu.order_if_mended() : order(gpu.first, gpu.second);
      check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, 16, gpu.second)); // race: rare_snapshot
    }
    check(cuCtxSynchronize());
  }
}

extern "C" void optional_input_freed(const setup& gpu)
{
  for (int step = 0; step < steps; ++step)
  {
    CUdeviceptr input = 0;
    check(cuMemAllocAsync(&input, 256, gpu.first));
    const bool frees_early = step == late && !gpu.mended;
    if (frees_early)
    {
      check(cuMemFreeAsync(input, gpu.first)); // race: optional_input_freed
    }
    const accesses given = step % 2 == 0 ? reads(input) : accesses{};
    gpu.launch(gpu.first, given.writes(gpu.data, 1 + step)); // race: optional_input_freed
    if (!frees_early)
    {
      check(cuMemFreeAsync(input, gpu.first));
    }
  }
}

// Its size has never been 0 before.
extern "C" void empty_batch(const setup& gpu)
{
  const small_buffers own;
  for (int step = steps; step >= 0; --step)
  {
    check(cuCtxSynchronize());
    gpu.launch(gpu.first, writes(own.data, step));
  }
  gpu.launch(gpu.second, reads(own.data));
}

// One call site has more sizes than its first marks can learn, as when it serves all layers of a model.
extern "C" void late_reader_of_one_layer(const setup& gpu)
{
  std::array<CUdeviceptr, 12> layers{};
  const auto size_of = [](std::size_t layer) { return setup::bytes + (256 * (layer + 1)); };
  for (std::size_t layer = 0; layer < layers.size(); ++layer)
  {
    check(cuMemAlloc(&layers[layer], size_of(layer)));
  }
  for (int step = 0; step < 20; ++step)
  {
    check(cuCtxSynchronize());
    for (int other = 0; other < 300; ++other)
    {
      gpu.launch(gpu.first, writes(gpu.other));
    }
    for (std::size_t layer = 0; layer < layers.size(); ++layer)
    {
      gpu.launch(gpu.first, writes(layers[layer], size_of(layer))); // race: late_reader_of_one_layer
    }
  }
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(layers.back())); // race: late_reader_of_one_layer
}

extern "C" void many_launches(const setup& gpu)
{
  for (int step = 0; step < 10 * steps; ++step)
  {
    gpu.launch(gpu.first, reads(gpu.other).writes(gpu.data, 256, step));
  }
}

// A copy of their module would have variables of its own.
extern "C" void many_launches_with_variable(const setup& gpu)
{
  for (const char* const name : {"counts_launches", "points_to_table", "reads_second_table"})
  {
    for (int step = 0; step < steps; ++step)
    {
      launch(compiled_kernel(name), gpu.first, writes(gpu.data, 4));
    }
  }
}

extern "C" void attribute_raised_late(const setup& gpu)
{
  accesses arguments = writes(gpu.data);
  void* pointer      = &arguments;
  for (int step = 0; step < steps; ++step)
  {
    const int shared = (48 << 10) + (16 * (step / 40));
    check(cuFuncSetAttribute(gpu.touch, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
    check(cuLaunchKernel(gpu.touch, 1, 1, 1, 32, 1, 1, shared, gpu.first, &pointer, nullptr));
    check(cuCtxSynchronize());
  }
}

extern "C" void node_updated_late(const setup& gpu)
{
  CUgraph source   = new_graph();
  CUgraphNode node = nullptr;
  const kernel_node ones{gpu.touch, writes(gpu.data, 256, 1)};
  const kernel_node twos{gpu.touch, writes(gpu.data, 256, 2)};
  check(cuGraphAddKernelNode(&node, source, nullptr, 0, &ones));
  CUgraphExec graph = instantiate(source);
  for (int step = 0; step < steps; ++step)
  {
    if (step == steps / 4)
    {
      check(cuGraphExecKernelNodeSetParams(graph, node, &twos));
    }
    check(cuGraphLaunch(graph, gpu.first));
    check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, 1, gpu.first));
    check(cuStreamSynchronize(gpu.first));
    expect(gpu.pinned[0] == (step < steps / 4 ? 1 : 2));
  }
}

// Loading a module waits for the GPU.
extern "C" void copy_due_behind_gate(const setup& gpu)
{
  check(cuStreamWaitValue32(gpu.second, address_of(gpu.pinned), 1, CU_STREAM_WAIT_VALUE_GEQ));
  for (int step = 0; step < steps; ++step)
  {
    gpu.launch(gpu.first, writes(gpu.data));
    *static_cast<volatile char*>(gpu.pinned) = step >= steps / 4 ? 1 : 0;
  }
}

} // namespace cases
