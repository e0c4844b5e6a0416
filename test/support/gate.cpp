#include <support/driver.h>
#include <support/gate.h>

#include <catch2/catch_test_macros.hpp>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

namespace test
{
namespace
{
using namespace std::chrono_literals;

// Never freed, so that a stream can still read the word of a gate that has gone. A word only grows.
alignas(65536) std::array<std::uint32_t, 16384> gate_words;
std::atomic<std::uint32_t> gates_made{0};

CUdeviceptr device_address(std::uint32_t* word)
{
  static std::mutex registering;
  const std::lock_guard<std::mutex> lock{registering};
  CUdeviceptr address = 0;
  if (CU_TRY(cuMemHostGetDevicePointer, &address, word, 0) != CUDA_SUCCESS) // At first, and after a reset.
  {
    CU_CALL(cuMemHostRegister,
            gate_words.data(),
            sizeof gate_words,
            CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    CU_CALL(cuMemHostGetDevicePointer, &address, word, 0);
  }
  return address;
}

bool holds_within(std::chrono::milliseconds limit, const std::function<bool()>& condition)
{
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (std::chrono::steady_clock::now() < deadline)
  {
    if (condition())
    {
      return true;
    }
    std::this_thread::sleep_for(20us);
  }
  return condition();
}

std::function<bool()> idleness_of(CUstream stream)
{
  return [stream, context = context_of(stream)] {
    const context_scope scope{context};
    const relaxed_scope relaxed;
    const CUresult status = CU_TRY(cuStreamQuery, stream);
    check_status(status == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : status, "cuStreamQuery");
    return status == CUDA_SUCCESS;
  };
}
} // namespace

gate::gate(CUstream stream)
    : ticket_(gates_made.fetch_add(1, std::memory_order_relaxed) + 1)
    , word_(&gate_words.at(ticket_ % gate_words.size()))
{
  const context_scope scope{context_of(stream)};
  const relaxed_scope relaxed;
  CU_CALL(cuStreamWaitValue32, stream, device_address(word_), ticket_, CU_STREAM_WAIT_VALUE_GEQ);
  timed_out_ = std::async(std::launch::async, [this, ending = ending_.get_future()] {
    const bool late = ending.wait_for(8s) == std::future_status::timeout && !is_open();
    open();
    return late;
  });
}

gate::~gate()
{
  ending_.set_value();
  if (timed_out_.get())
  {
    FAIL_CHECK("a gate had to open by itself: the host was blocked behind it");
  }
}

void gate::open()
{
  __atomic_store_n(word_, ticket_, __ATOMIC_RELEASE);
}

void gate::open_soon(std::chrono::milliseconds delay)
{
  opener_ = std::async(std::launch::async, [this, delay] {
    std::this_thread::sleep_for(delay);
    open();
  });
}

bool gate::is_open() const
{
  return __atomic_load_n(word_, __ATOMIC_RELAXED) == ticket_;
}

bool eventually(const std::function<bool()>& condition)
{
  return holds_within(5s, condition);
}

bool never(const std::function<bool()>& condition)
{
  return !holds_within(5ms, condition);
}

bool finishes(CUstream stream)
{
  return eventually(idleness_of(stream));
}

bool is_held(CUstream stream)
{
  return never(idleness_of(stream));
}
} // namespace test
