// GPU work for suites that nvcc does not compile. The simulated driver imitates these two kernels.
#pragma once

#include <cuda.h>

#include <chrono>

namespace test
{
//! Loads the kernels into the stream's context. The first launch does so too, which hangs behind a closed gate.
void load_kernels(CUstream stream);

//! Launches a kernel that takes at least about that long.
void spin(CUstream stream, std::chrono::nanoseconds time);

//! Tries to launch a block of 2,048 threads, through the driver, and ignores the error.
void launch_too_wide(CUstream stream);

//! Launches a kernel that faults, which ruins the context. Only for child processes.
void trap(CUstream stream);
} // namespace test
