// Stand-ins for the libraries whose housekeeping the collector knows. It knows them by the names of their files and of
// a few exported functions, so each has those names, and makes the driver calls that the real one makes.

#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace c10
{

struct Device
{
  std::int8_t type;
  std::int8_t index;
};

enum class DeviceType : std::int8_t
{
  CUDA = 1
};

void reportMemoryUsageToProfiler(void* block, std::int64_t change, std::size_t, std::size_t, Device device);

// Of one size. A block that was used in another stream is kept until an event in that stream has completed.
constexpr std::size_t block_bytes = 4096;
CUdeviceptr allocate_block();
void free_block(CUdeviceptr block, CUstream used_in = nullptr);

namespace cuda
{

// Blocks belong to the current stream.
struct CUDAStream
{
  std::uint64_t device;
  CUstream handle;

  [[nodiscard]] CUstream stream() const;
};

CUDAStream getCurrentCUDAStream(std::int8_t device);
void set_current_stream(CUstream stream);

} // namespace cuda

// As torch.Event.query does.
bool query_for_program(CUevent event);

} // namespace c10

namespace at
{

struct DataPtr
{
  char* data;
  std::array<void*, 3> rest;
};

struct HostAllocator
{
  virtual ~HostAllocator()                         = default;
  virtual DataPtr allocate(std::size_t size)       = 0;
  virtual void free(char* block, CUstream used_in) = 0;
};

HostAllocator* getHostAllocator(c10::DeviceType type);

} // namespace at

namespace c10d
{

struct ProcessGroupNCCL
{
  struct Watchdog
  {
    static void run(CUevent work);
  };

  // Makes the group's stream wait for the caller's work.
  static void begin_collective(CUstream own, CUevent callers_work);
};

} // namespace c10d

extern "C" CUdeviceptr nccl_allocate_own(std::size_t bytes);
extern "C" CUdeviceptr ncclMemAlloc(std::size_t bytes);
extern "C" void nccl_poll(CUevent event);
extern "C" void nccl_host_function(void*);

extern "C" CUdeviceptr cublas_allocate_workspace(std::size_t bytes);
extern "C" void cublas_poll(CUevent event);

extern "C" CUdeviceptr cupy_allocate(std::size_t bytes);
extern "C" char* cupy_allocate_staging(std::size_t bytes);
extern "C" void cupy_poll(CUevent event);

// A macro, so that the query is made by the library that uses it.
#define STAND_IN_POLL(event)                          \
  while (cuEventQuery(event) == CUDA_ERROR_NOT_READY) \
  {                                                   \
  }
