// The kernels that most cases launch. Each works with any grid.

#pragma once

#include "support.h"

namespace corpus
{
constexpr unsigned blocks  = 4;
constexpr unsigned threads = 128;

__global__ void fill(int* data, int value, int size = count);
__global__ void copy(int* to, const int* from, int size = count);
__global__ void increment(int* data, int size = count);

//! Runs each kernel once, and synchronises. A first launch loads the kernel, which would block behind a closed gate.
void load_kernels();

//! Stream-ordered memory that holds ones, with no work in flight.
[[nodiscard]] int* pooled_ones(cudaStream_t stream);
} // namespace corpus
