// Races that appear only after hundreds of steps, when most launches run unmarked.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr int long_run  = 400;
constexpr int late_step = 333;

//! A negative place is skipped.
__global__ void scatter_to(int* data, const int* places, int value)
{
  if (const int place = places[threadIdx.x]; place >= 0)
  {
    data[place] = value;
  }
}

__global__ void set_places(int* places, int first)
{
  places[threadIdx.x] = first < 0 ? -1 : first + static_cast<int>(threadIdx.x);
}

enum class extent
{
  whole,
  part,
  changing
};

template <extent Extent>
bool one_late_wait(bool mended)
{
  const fixture f;
  for (int step = 0; step < long_run; ++step)
  {
    const int size = Extent == extent::whole ? count : 100 + (Extent == extent::part ? 0 : step);
    fill<<<(size / threads) + 1, threads, 0, f.first>>>(f.data, step, size); // race: one_late_wait
    if (mended || step != late_step)
    {
      wait_for(f.second, f.first);
    }
    copy<<<1, threads, 0, f.second>>>(f.result, f.data + 50, 50); // race: one_late_wait
    wait_for(f.first, f.second);
  }
  return device_holds(f.result, long_run - 1, 50);
}

//! No other stream has used the buffer before, as with a first checkpoint.
bool late_first_reader(bool mended)
{
  const fixture f;
  for (int step = 0; step < long_run; ++step)
  {
    check(cudaDeviceSynchronize());
    fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: late_first_reader
  }
  synchronize_if(mended, f.first);
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: late_first_reader
  return device_holds(f.result, 1);
}

//! The other stream fills the upper half all along. With `IsIdle`, the first kernel writes nothing until late.
template <bool IsIdle>
bool indices_collide_late(bool mended)
{
  const fixture f;
  for (int step = 0; step < long_run; ++step)
  {
    const int usual = IsIdle ? -1 : 0;
    set_places<<<1, threads, 0, f.first>>>(f.result, step == late_step && !mended ? count / 2 : usual);
    scatter_to<<<1, threads, 0, f.first>>>(f.data, f.result, 1); // race: indices_collide_late
    fill<<<blocks, threads, 0, f.second>>>(f.data + (count / 2), 2, count / 2); // race: indices_collide_late
    check(cudaDeviceSynchronize());
  }
  return device_holds(f.data + (count / 2), 2, count / 2);
}

//! The second stream begins late to fill the first kernel's old places, from which the twin has moved just then.
bool old_places_reused(bool mended)
{
  const fixture f;
  for (int step = 0; step < long_run; ++step)
  {
    set_places<<<1, threads, 0, f.first>>>(f.result, step >= late_step && mended ? count / 2 : 0);
    scatter_to<<<1, threads, 0, f.first>>>(f.data, f.result, 1); // race: old_places_reused
    if (step >= late_step)
    {
      fill<<<blocks, threads, 0, f.second>>>(f.data, 2, count / 2); // race: old_places_reused
    }
    check(cudaDeviceSynchronize());
  }
  return device_holds(f.data, 2, count / 2);
}

//! The streams meet only once, just as the indices move: to the other's bytes, or in the twin away from them.
template <bool MovesAway>
bool indices_move_at_first_meeting(bool mended)
{
  const fixture f;
  int* const half = f.data + (MovesAway ? 0 : count / 2);
  for (int step = 0; step <= late_step; ++step)
  {
    check(cudaDeviceSynchronize());
    set_places<<<1, threads, 0, f.first>>>(f.result, step == late_step && mended == MovesAway ? count / 2 : 0);
    scatter_to<<<1, threads, 0, f.first>>>(f.data, f.result, 1); // race: indices_move_at_first_meeting
  }
  fill<<<blocks, threads, 0, f.second>>>(half, 2, count / 2); // race: indices_move_at_first_meeting
  return device_holds(half, 2, count / 2);
}

__global__ void clip(int* data, const int* limit)
{
  if (const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x; data[index] > *limit)
  {
    data[index] = *limit;
  }
}

//! The kernel has only read its buffer, until its data makes it write.
bool reader_writes_at_first_meeting(bool mended)
{
  const fixture f;
  int* const limit = device_ints(1);
  for (int step = 0; step <= late_step; ++step)
  {
    check(cudaDeviceSynchronize());
    fill<<<1, 1, 0, f.first>>>(limit, step == late_step && !mended ? -1 : 1, 1);
    clip<<<count / threads, threads, 0, f.first>>>(f.data, limit); // race: reader_writes_at_first_meeting
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: reader_writes_at_first_meeting
  return device_holds(f.result, 0);
}

bool late_wait_for_graph(bool mended)
{
  const fixture f;
  int* const other = device_ints(0);
  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(other);
  increment<<<blocks, threads, 0, f.first>>>(f.data); // race: late_wait_for_graph
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < long_run; ++step)
  {
    check(cudaGraphLaunch(graph, f.first));
    if (mended || step != late_step)
    {
      wait_for(f.second, f.first);
    }
    copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: late_wait_for_graph
    wait_for(f.first, f.second);
  }
  return device_holds(f.result, long_run);
}

//! The graph's second kernel must be switched back to its patches, while the first runs on without.
bool graph_after_late_writer(bool mended)
{
  const fixture f;
  int* const other = device_ints(0);
  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(other);
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data, count / 2); // race: graph_after_late_writer
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < long_run; ++step)
  {
    if (step == late_step)
    {
      wait_for(f.second, f.first);
      fill<<<1, threads, 0, f.second>>>(f.data + 10, 1, 10); // race: graph_after_late_writer
      synchronize_if(mended, f.second);
    }
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.result + 10, 1, 10) && device_holds(other, long_run);
}

__device__ int module_table[count];

__global__ void copy_through_table(int* to, const int* const* from)
{
  to[threadIdx.x] = (*from)[threadIdx.x];
}

//! No argument points to the variable.
bool late_read_of_variable(bool mended)
{
  const fixture f;
  int* table           = nullptr;
  auto* const pointers = reinterpret_cast<int**>(f.data);
  check(cudaGetSymbolAddress(reinterpret_cast<void**>(&table), module_table));
  check(cudaMemset(table, 0, bytes));
  check(cudaMemcpy(f.data, static_cast<const void*>(&table), sizeof table, cudaMemcpyHostToDevice));
  for (int step = 0; step < long_run; ++step)
  {
    check(cudaDeviceSynchronize());
    copy_through_table<<<1, threads, 0, f.first>>>(f.result, pointers); // race: late_read_of_variable
  }
  synchronize_if(mended, f.first);
  fill<<<blocks, threads, 0, f.second>>>(table, 0); // race: late_read_of_variable
  return device_holds(f.result, 0);
}

bool late_managed_read(bool mended)
{
  const fixture f;
  int* const data = managed_ints(0);
  int sum         = 0;
  for (int step = 0; step < long_run; ++step)
  {
    fill<<<blocks, threads, 0, f.first>>>(data, 1); // race: late_managed_read
    synchronize_if(mended || step != late_step, f.first);
    sum += static_cast<volatile int*>(data)[count / 2]; // race: late_managed_read
  }
  return sum == long_run;
}
} // namespace

std::vector<pair> long_run_pairs()
{
  return {
    {"one_late_wait-whole", one_late_wait<extent::whole>, hazard::read_after_write},
    {"one_late_wait-part", one_late_wait<extent::part>, hazard::read_after_write},
    {"one_late_wait-changing", one_late_wait<extent::changing>, hazard::read_after_write},
    {"late_first_reader", late_first_reader, hazard::read_after_write},
    {"late_read_of_variable", late_read_of_variable, hazard::write_after_read},
    {"indices_collide_late-busy", indices_collide_late<false>, hazard::write_after_write},
    {"indices_collide_late-idle", indices_collide_late<true>, hazard::write_after_write},
    {"old_places_reused", old_places_reused, hazard::write_after_write},
    {"indices_move_at_first_meeting-toward", indices_move_at_first_meeting<false>, hazard::write_after_write},
    {"indices_move_at_first_meeting-away", indices_move_at_first_meeting<true>, hazard::write_after_write},
    {"reader_writes_at_first_meeting", reader_writes_at_first_meeting, hazard::read_after_write},
    {"late_wait_for_graph", late_wait_for_graph, hazard::read_after_write},
    {"graph_after_late_writer", graph_after_late_writer, hazard::read_after_write},
    {"late_managed_read", late_managed_read, hazard::read_after_write},
  };
}
} // namespace corpus
