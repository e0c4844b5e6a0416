// The two callbacks of Kokkos Tools that turn fences into entries.
//
// Kokkos has one slot for each, so they pass every fence on to the tool that held the slots before. Another tool may in
// turn take the slots from us, and another copy of this library in a plugin is just such a tool.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/driver/residency.h>
#include <cuda_events/detail/kokkos/instance.h>
#include <cuda_events/detail/trace/instance_id.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

CUDA_EVENTS_BEGIN_DETAIL

// `device` is as Kokkos Tools report it.
inline wait_entry fence_of(int device, std::string_view label)
{
  wait_entry entry;
  entry.device = instance_id{device}.as_fenced();
  entry.fence  = true;
  entry.label  = label;
  return entry;
}

// Each shared library has its own, so that the state always belongs to the callbacks that use it.
class CUDA_EVENTS_PER_LIBRARY fence_hooks
{
public:
  // Gives the function that ends the scope. It belongs to this copy of the library, whichever calls it.
  CUDA_EVENTS_ABI static auto open_scope() -> void (*)() noexcept
  {
    constexpr const char* operation = "trace Kokkos's fences";
    if (!::Kokkos::is_initialized()) // It would load its tool over the hooks.
    {
      refuse(cudaErrorInitializationError, operation, "Kokkos is not initialized; call Kokkos::initialize first");
    }
    keep_loaded_for_kokkos();
    if (!add_scope())
    {
      refuse(cudaErrorNotSupported, operation, "too many tools took Kokkos's fence callbacks and never gave them back");
    }
    return close_scope;
  }

private:
  using begin_function = void (*)(const char*, std::uint32_t, std::uint64_t*);
  using end_function   = void (*)(std::uint64_t);

  struct tool
  {
    begin_function begin;
    end_function end;
  };

  // One call of on_begin, until its on_end.
  struct open_fence
  {
    end_function next_end;
    wait_entry* entry; // Owned. Null if this call does not report the fence.
  };

  // It has no destructor, since Kokkos may be finalized after those have run.
  struct thread_state
  {
    std::array<open_fence, 32> open; // A ring: fences whose end we never saw are overwritten in time.
    std::size_t opened;
    std::size_t forwarding; // How many calls of on_begin are inside another tool.
  };

  // In the handle, which Kokkos sets to 0, this tells the copies further on that one of us reports the fence.
  static constexpr std::uint64_t claimed = 0xFE4C'0000'0000'0000;

  static thread_state& this_thread() noexcept
  {
    static thread_local thread_state state{};
    return state;
  }

  static tool installed() noexcept
  {
    const auto callbacks = ::Kokkos::Tools::Experimental::get_callbacks();
    return {callbacks.begin_fence, callbacks.end_fence};
  }

  static void install(tool hooks) noexcept
  {
    ::Kokkos::Tools::Experimental::set_end_fence_callback(hooks.end);
    ::Kokkos::Tools::Experimental::set_begin_fence_callback(hooks.begin);
  }

  // Those of the present callbacks that are not ours, and in place of ours the ones that they displaced.
  static tool without_us(tool present) noexcept
  {
    const tool& below = displaced_[top_];
    return {present.begin == on_begin ? below.begin : present.begin, present.end == on_end ? below.end : present.end};
  }

  static bool add_scope() noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    if (const tool present = installed(); scopes_ == 0 && (present.begin != on_begin || present.end != on_end))
    {
      const tool other  = without_us(present);
      std::size_t place = 0;
      while (is_buried_ && place <= top_
             && (displaced_[place].begin != other.begin || displaced_[place].end != other.end))
      {
        ++place;
      }
      if (place == displaced_.size())
      {
        return false;
      }
      displaced_[top_ = place] = other;
      install({on_begin, on_end});
    }
    ++scopes_;
    return true;
  }

  // If another tool has taken the slots, it may be calling us. So we stay, and only pass fences on.
  static void close_scope() noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    if (--scopes_ == 0)
    {
      const tool present = installed();
      is_buried_         = present.begin != on_begin || present.end != on_end;
      if (!is_buried_)
      {
        install(displaced_[top_]);
        is_buried_ = top_ != 0;
        top_ -= is_buried_ ? 1 : 0;
      }
    }
  }

  static void on_begin(const char* label, std::uint32_t device, std::uint64_t* handle)
  {
    thread_state& state = this_thread();
    const tool next     = state.forwarding <= top_ ? displaced_[top_ - state.forwarding] : tool{};
    const bool reports  = scopes_ != 0 && state.forwarding == 0 && *handle != claimed && process_sink() != nullptr;
    if (next.begin != nullptr)
    {
      const forwarding_scope inside{state, *handle, reports};
      next.begin(label, device, handle);
    }
    open_fence& fence = state.open[state.opened++ % state.open.size()];
    delete std::exchange(fence, {next.end, nullptr}).entry;
    if (reports)
    {
      // The label is copied, since Kokkos frees it before the fence ends.
      succeeds([&] {
        fence.entry       = new wait_entry{fence_of(static_cast<int>(device), label)};
        fence.entry->time = host_time::clock::now();
      });
    }
  }

  static void on_end(std::uint64_t handle)
  {
    thread_state& state = this_thread();
    // The fence began without us if another tool has taken only the first slot.
    open_fence unseen{displaced_[0].end, nullptr};
    open_fence& fence           = state.opened != 0 ? state.open[--state.opened % state.open.size()] : unseen;
    const end_function next_end = fence.next_end; // A listener's own fence would take the same place in the ring.
    const std::unique_ptr<wait_entry> entry{std::exchange(fence.entry, nullptr)};
    if (auto* const sink = static_cast<tracer*>(process_sink()); sink != nullptr && entry != nullptr)
    {
      entry->end    = host_time::clock::now();
      entry->thread = sink->reporting_thread();
      sink->report(std::move(*entry));
    }
    if (next_end != nullptr)
    {
      next_end(handle);
    }
  }

  class forwarding_scope
  {
  public:
    forwarding_scope(thread_state& state, std::uint64_t& handle, bool claim) noexcept
        : state_(state)
        , handle_(handle)
        , before_(std::exchange(handle, claim ? claimed : handle))
    {
      ++state_.forwarding;
    }

    forwarding_scope(const forwarding_scope&)            = delete;
    forwarding_scope& operator=(const forwarding_scope&) = delete;

    ~forwarding_scope()
    {
      --state_.forwarding;
      handle_ = handle_ == claimed ? before_ : handle_; // A value that a tool has set stays.
    }

  private:
    thread_state& state_;
    std::uint64_t& handle_;
    std::uint64_t before_;
  };

  static inline std::mutex lock_;
  static inline std::atomic<int> scopes_{0};
  // A tool that buried us may or may not call us. So a later scope takes the slots again, and a fence that comes back
  // to us goes to the tool that we displaced the time before. These change only when Kokkos's own slots do.
  static inline std::array<tool, 16> displaced_{};
  static inline std::size_t top_ = 0;
  static inline bool is_buried_  = false;
};

CUDA_EVENTS_END_DETAIL
