// Ways of using the null stream, as compiled into each of two files.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <vector>

struct null_stream_use
{
  const char* name;
  //! Puts something on the null stream, and gives a way to ask whether that has finished. It may use `spare`.
  std::function<bool()> (*start)(cudaStream_t spare);
};

namespace legacy
{
std::vector<null_stream_use> uses();
bool is_ordered_with(cudaStream_t stream);
} // namespace legacy

namespace per_thread
{
std::vector<null_stream_use> uses();
bool is_ordered_with(cudaStream_t stream);
} // namespace per_thread
