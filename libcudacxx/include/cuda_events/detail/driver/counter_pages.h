// Pages of pinned memory, cut into counters that both the host and a stream can read and write.

#pragma once

#include <cuda_events/detail/driver/per_context.h>

#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

// A counter only ever moves forward, modulo 2^32, also from one user to the next. So a stream that still waits for an
// old value passes, whoever has the cell by then.
struct alignas(32) counter_cell
{
  // Just short of wrapping, so that the wrap is an everyday case and not one in four billion.
  static constexpr std::uint32_t first_value = 0xFFFFFFF8U;

  std::uint32_t value    = first_value;
  std::uint32_t target   = first_value; // Ahead of `value` while a write is to come.
  device_address address = 0;
  counter_cell* next     = nullptr;
  std::uint32_t payload  = 0; // For a kernel to report a number in.

  [[nodiscard]] bool is_reached() const noexcept
  {
    return __atomic_load_n(&value, __ATOMIC_ACQUIRE) == target;
  }
};

// The cells of one context. Its pages are ours, only registered with the driver, and are never unmapped: no
// reset, exit or late write can leave the host or a stream with freed memory.
class counter_pages
{
public:
  explicit counter_pages(context_identity ctx) noexcept
      : ctx_(ctx)
  {}

  static counter_pages& of(context_identity ctx)
  {
    return per_context<counter_pages>(ctx.id, ctx);
  }

  [[nodiscard]] context_identity ctx() const noexcept
  {
    return ctx_;
  }

  // Whether this is a forked child, which does not have the pages.
  [[nodiscard]] bool is_inherited() const noexcept
  {
    return in_forked_child_;
  }

  // A cell with no write to come.
  [[nodiscard]] CUDA_EVENTS_ABI counter_cell* take(const char* operation)
  {
    counter_cell* cell = take_reusable();
    while (cell == nullptr)
    {
      add_page(operation);
      cell = take_reusable();
    }
    return cell;
  }

  // A cell with a write to come is reused only after that write.
  void put_back(counter_cell* cell) noexcept
  {
    if (!is_inherited())
    {
      const std::lock_guard<std::mutex> guard{lock_};
      push(cell);
    }
  }

private:
  void push(counter_cell* cell) noexcept
  {
    cell->next = std::exchange(cell->is_reached() ? reusable_ : pending_, cell);
  }

  counter_cell* take_reusable() noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    if (takes_until_scan_ != 0)
    {
      --takes_until_scan_;
    }
    else if (reusable_ == nullptr)
    {
      std::size_t unreached = 0;
      for (counter_cell* cell = std::exchange(pending_, nullptr); cell != nullptr;)
      {
        unreached += cell->is_reached() ? 0U : 1U;
        push(std::exchange(cell, cell->next));
      }
      takes_until_scan_ = unreached / 8; // Keeps the scans linear while streams are stuck, for an eighth more memory.
    }
    return reusable_ != nullptr ? std::exchange(reusable_, reusable_->next) : nullptr;
  }

  CUDA_EVENTS_ABI void add_page(const char* operation)
  {
    const context_scope scope{ctx_.handle, operation};
    const relaxed_capture_scope relaxed{operation};
    const auto size  = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    void* const page = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
    {
      refuse(cudaErrorMemoryAllocation, operation, "the host has no memory for a page of counters");
    }
    ::madvise(page, size, MADV_DONTFORK); // Copy-on-write after a fork would separate our page from the GPU's.
    device_address address = 0;
    result outcome         = driver::host_register(page, size, cudaHostRegisterMapped);
    if (outcome.status == cudaSuccess)
    {
      outcome = driver::host_device_address(&address, page, 0);
      if (outcome.status != cudaSuccess)
      {
        driver::host_unregister(page);
      }
    }
    if (outcome.status != cudaSuccess)
    {
      ::munmap(page, size);
      fail(outcome, operation);
    }
    for (std::size_t offset = 0; offset < size; offset += sizeof(counter_cell))
    {
      auto* const cell = new (static_cast<char*>(page) + offset) counter_cell{};
      cell->address    = address + offset;
      put_back(cell);
    }
  }

  const context_identity ctx_;
  // That of the library copy which made this. Another copy may come to hold a cell without ever starting the driver.
  const bool& in_forked_child_ = in_forked_child;
  std::mutex lock_;
  counter_cell* reusable_       = nullptr;
  counter_cell* pending_        = nullptr;
  std::size_t takes_until_scan_ = 0;
};

CUDA_EVENTS_END_DETAIL
