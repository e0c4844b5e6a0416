// A counter in pinned memory, through which a stream signals the host, or the host a stream.

#pragma once

#include <cuda_events/detail/driver/counter_pages.h>
#include <cuda_events/detail/driver/stream_calls.h>

#include <memory>

CUDA_EVENTS_BEGIN_DETAIL

// A value that a stream can be made to wait for. It stays valid after its counter has gone.
struct counter_step
{
  device_address address;
  std::uint32_t value;

  CUDA_EVENTS_ABI void enqueue_wait(cudaStream_t stream, const char* operation) const
  {
    constexpr unsigned cyclic_at_least = 0;
    on_stream(stream, operation, [this](cudaStream_t handle) {
      return driver::stream_wait_value(handle, address, value, cyclic_at_least);
    });
  }
};

// Owns one cell. It is not thread-safe.
class pinned_counter
{
public:
  pinned_counter() noexcept = default;

  CUDA_EVENTS_ABI pinned_counter(context_identity ctx, const char* operation)
      : pinned_counter(counter_pages::of(ctx), operation)
  {}

  [[nodiscard]] explicit operator bool() const noexcept
  {
    return cell_ != nullptr;
  }

  [[nodiscard]] context_identity ctx() const noexcept
  {
    return cell_.get_deleter().pages->ctx();
  }

  // Whether this is a forked child, where the counter cannot be read.
  [[nodiscard]] bool is_inherited() const noexcept
  {
    return cell_.get_deleter().pages->is_inherited();
  }

  // Whether the latest step has been taken.
  [[nodiscard]] bool is_reached() const noexcept
  {
    return cell_->is_reached();
  }

  // A word beside the counter, which a kernel may write.
  [[nodiscard]] device_address payload_address() const noexcept
  {
    return cell_->address + offsetof(counter_cell, payload);
  }

  [[nodiscard]] std::uint32_t payload() const noexcept
  {
    return __atomic_load_n(&cell_->payload, __ATOMIC_ACQUIRE);
  }

  // Another counter of this context, whose next step is queued for the stream to take. Each step gets a cell of its
  // own, since an earlier write to the same cell might be on a slower stream, and land on top of it.
  [[nodiscard]] CUDA_EVENTS_ABI pinned_counter queue_next(cudaStream_t stream, const char* operation) const
  {
    pinned_counter next{*cell_.get_deleter().pages, operation};
    counter_cell& cell = *next.cell_;
    on_stream(stream, operation, [&](cudaStream_t handle) {
      return driver::stream_write_value(handle, cell.address, cell.target + 1, 0);
    });
    ++cell.target;
    return next;
  }

  // Reserves a step for take_step() to take, unless one is reserved, and returns it.
  [[nodiscard]] counter_step reserve_step() noexcept
  {
    cell_->target += is_reached() ? 1U : 0U;
    return {cell_->address, cell_->target};
  }

  // Takes the reserved step, if any, from the host. It makes no CUDA call.
  void take_step() noexcept
  {
    if (!is_inherited())
    {
      __atomic_store_n(&cell_->value, cell_->target, __ATOMIC_SEQ_CST);
    }
  }

private:
  struct cell_deleter
  {
    counter_pages* pages;

    void operator()(counter_cell* cell) const noexcept
    {
      pages->put_back(cell);
    }
  };

  CUDA_EVENTS_ABI pinned_counter(counter_pages& pages, const char* operation)
      : cell_(pages.take(operation), cell_deleter{&pages})
  {}

  std::unique_ptr<counter_cell, cell_deleter> cell_{nullptr, cell_deleter{nullptr}};
};

CUDA_EVENTS_END_DETAIL
