// One thread's streams, and the data that it hands from one to the other.
//
// produce() writes a new value to the device after a delay, deliver() copies it to the host, and check() looks at it.
// If a wait between two of them is missed, check() finds the value before.
#pragma once

#include <support/library.h>

#include <cuda_events/ipc.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <random>

namespace soak
{
inline void require(bool holds, const char* otherwise)
{
  if (!holds)
  {
    throw std::runtime_error{otherwise};
  }
}

//! A word of device memory, and the value that it is to hold once the queued work has run.
class word
{
public:
  word()
  {
    const test::context_scope scope{context_};
    CU_CALL(cuMemAlloc, &address_, sizeof value_);
  }

  word(const word&)            = delete;
  word& operator=(const word&) = delete;

  ~word()
  {
    const test::context_scope scope{context_};
    CU_TRY(cuMemFree, address_);
  }

  void write(cuda::stream_ref stream, std::uint32_t value)
  {
    const test::context_scope scope{context_};
    CU_CALL(cuMemsetD32Async, address_, value_ = value, 1, stream.get());
  }

  void copy(cuda::stream_ref stream, CUdeviceptr to) const
  {
    const test::context_scope scope{context_};
    CU_CALL(cuMemcpyAsync, to, address_, sizeof value_, stream.get());
  }

  [[nodiscard]] std::uint32_t value() const
  {
    return value_;
  }

private:
  CUcontext context_   = test::primary_context();
  CUdeviceptr address_ = 0;
  std::uint32_t value_ = 0;
};

//! Work under way, from one thread to whichever takes it.
struct parcel
{
  events::event_lease<> ready;
  const word* data;
  std::atomic<bool>* in_transit;
};

//! What all threads use at once.
struct commons
{
  events::event_pool pool;
  events::stopwatch watch;
  std::atomic<std::size_t> regions{0}; //!< Begun outside a capture.
  std::mutex post_lock;
  std::deque<parcel> post;
};

//! Make and destroy it while no thread captures.
class worker
{
public:
  worker(commons& all, unsigned index, unsigned seed)
      : shared(all)
      , random_(seed + (index << 24U))
      , last_value_(index << 27U)
  {}

  //! A number below `count`.
  unsigned pick(unsigned count)
  {
    return random_() % count;
  }

  void produce(cuda::stream_ref stream, word& into)
  {
    const test::context_scope scope{context_};
    test::spin(stream.get(), std::chrono::microseconds{pick(400)});
    into.write(stream, ++last_value_);
  }

  void produce(cuda::stream_ref stream)
  {
    produce(stream, data);
  }

  void deliver(cuda::stream_ref stream) const
  {
    data.copy(stream, delivered.address());
  }

  //! For a wait on the host.
  void produce_and_deliver(cuda::stream_ref stream)
  {
    produce(stream);
    deliver(stream);
  }

  void check(const word& source) const
  {
    if (const std::uint32_t found = delivered[0]; found != source.value())
    {
      throw std::runtime_error{"a wait was missed: found " + std::to_string(found) + ", not "
                               + std::to_string(source.value())};
    }
  }

  void check() const
  {
    check(data);
  }

  //! Checks that `consumer` has been made to wait for the production of `source`.
  void consume(const word& source) const
  {
    source.copy(consumer, delivered.address());
    drain(consumer);
    check(source);
  }

  void consume() const
  {
    consume(data);
  }

  static void drain(cuda::stream_ref stream)
  {
    const test::relaxed_scope relaxed;
    CU_CALL(cuStreamSynchronize, stream.get());
  }

  commons& shared;
  word data;
  word outbox;
  std::atomic<bool> outbox_in_transit{false};
  const test::pinned_words delivered;
  const cuda::stream producer{test::device};
  const cuda::stream consumer{test::device};
  const events::basic_event<events::flags::interprocess> exported{test::device};

private:
  CUcontext context_ = test::primary_context();
  std::mt19937 random_;
  std::uint32_t last_value_;
};
} // namespace soak
