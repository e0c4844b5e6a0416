// What the benchmarks share: interleaved timing of host calls, tables, and a main that needs a real GPU.

#pragma once

#include <cuda/stream>

#include <cuda_events/detail/driver/context.h>
#include <cuda_events/detail/text/units.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include <unistd.h>

namespace bench
{
using clock = std::chrono::steady_clock;
using cuda_events::detail::fixed;
using cuda_events::detail::format_duration;

//! Runs an operation the given number of times.
using batch = std::function<void(int)>;

//! Keeps the compiler from dropping or hoisting what made `value`.
template <class T>
void keep(const T& value)
{
  asm volatile("" : : "r,m"(value) : "memory");
}

//! A batch of `operation`, which is inlined into the loop.
template <class Operation>
batch repeat(Operation operation)
{
  return [operation](int calls) {
    for (int call = 0; call < calls; ++call)
    {
      operation();
    }
  };
}

inline double nanoseconds_since(clock::time_point start)
{
  return std::chrono::duration<double, std::nano>{clock::now() - start}.count();
}

inline double median(std::vector<double> values)
{
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

//! Each contender's median nanoseconds a call. They take turns, in an order that rotates, so that drift hits all alike.
//! `settle` runs, untimed, before each batch.
inline std::vector<double>
interleave(const std::vector<batch>& contenders, const std::function<void()>& settle, int calls = 200, int rounds = 501)
{
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = -rounds / 10; round < rounds; ++round)
  {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn)
    {
      const std::size_t index = (turn + static_cast<std::size_t>(round + rounds)) % contenders.size();
      settle();
      const clock::time_point start = clock::now();
      contenders[index](calls);
      const double time = nanoseconds_since(start) / calls;
      if (round >= 0)
      {
        times[index].push_back(time);
      }
    }
  }
  std::vector<double> medians(times.size());
  std::transform(times.begin(), times.end(), medians.begin(), median);
  return medians;
}

inline std::string times(double ratio)
{
  return fixed(ratio, ratio < 100 ? 2 : 0) + "x";
}

//! The process's resident memory.
inline long resident_kib()
{
  long pages    = 0;
  long resident = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> resident;
  return resident * ::sysconf(_SC_PAGESIZE) / 1024;
}

//! Prints rows of cells in aligned columns; the first row is the header.
inline void print_table(const std::vector<std::vector<std::string>>& rows)
{
  std::vector<std::size_t> widths;
  for (const auto& row : rows)
  {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
    {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows)
  {
    for (std::size_t column = 0; column < row.size(); ++column)
    {
      std::cout << cuda_events::detail::pad_right(row[column], column + 1 < row.size() ? widths[column] + 2 : 0);
    }
    std::cout << '\n';
  }
  std::cout << std::endl;
}

//! Runs `benchmark` after naming the GPU. Gives 77, "skipped", without a real one.
inline int run(const std::function<void()>& benchmark)
{
  std::string name(256, '\0');
  if (cuda_events::detail::driver::device_name(name.data(), 255, 0).status != cudaSuccess
      || name.find("imulated") != std::string::npos)
  {
    std::cout << "skipped: a benchmark needs a real GPU\n";
    return 77;
  }
  std::cout << std::unitbuf << "GPU: " << name.c_str() << "\n\n";
  try
  {
    benchmark();
    return 0;
  }
  catch (const std::exception& error)
  {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
} // namespace bench
