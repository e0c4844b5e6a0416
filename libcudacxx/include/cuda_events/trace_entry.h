//! @file
//! What a trace is made of.
//!
//! Entries compare without their times, threads and stream ids, so a test can spell out the entry that it expects,
//! given the `event_id` of the record. In each, `stream` is never the null stream: that appears as `cudaStreamLegacy`
//! or `cudaStreamPerThread`. Ids start at 1 and are never used again, unlike handles.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cuda/std/chrono>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A time on the host.
using host_time = std::chrono::steady_clock::time_point;

//! A time on a GPU. Two of them can be compared only if they have the same time base.
struct gpu_time
{
  std::uint64_t base = 0; //!< The time base, one for each context; 0 if the time is not known.
  ::cuda::std::chrono::nanoseconds offset{}; //!< From the origin of that base, which is arbitrary.
};

//! An event was recorded.
struct record_entry
{
  int device              = -1; //!< The stream's device.
  ::cudaStream_t stream   = nullptr; //!< The stream; null for an adapter's queue that is no CUDA stream.
  std::uint64_t stream_id = 0; //!< Tells that stream from earlier and later ones with the same handle.
  std::uint64_t event_id  = 0; //!< Names this record. The next record of the same event has another.
  std::string label{}; //!< The caller's label, or empty.
  bool captured = false; //!< The stream was capturing, so the record went into a graph.
  int thread    = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the call was made.
  gpu_time reached{}; //!< When the GPU got there, for a recorder with `gpu_times`.
};

//! The host or a stream waited for one event, or the host waited in a fence of Kokkos.
struct wait_entry
{
  int device              = -1; //!< The device of the stream that waits; -1 for the host, unless an adapter names one.
  ::cudaStream_t stream   = nullptr; //!< The stream that waits; null for the host.
  std::uint64_t stream_id = 0; //!< That stream's identity; 0 for the host.
  std::uint64_t event_id  = 0; //!< The record, or the submit of a graph, that it waits for; 0 if none was traced.
  bool completed          = true; //!< False if the host ran out of time, or saw another event finish first.
  bool never_recorded     = false; //!< It is certain that no call, traced or not, had recorded the event.
  bool host_signalled     = false; //!< The event is a `host_event`, which has no records.
  bool captured           = false; //!< The stream was capturing, so the wait went into a graph.
  bool asynchronous       = false; //!< `on_done` or `when_done` waited, so no thread was blocked.
  int thread              = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the wait began.
  host_time end{}; //!< When the host went on. The same as `time` if a stream waited and the host did not.
  bool fence = false; //!< The host waited in a fence of the Kokkos instance that `device` names, and for no record.
  std::string label{}; //!< The label of a fence; empty for any other wait.

  //! Whether the host waited, rather than a stream.
  [[nodiscard]] bool on_host() const noexcept
  {
    return stream == nullptr && stream_id == 0;
  }
};

//! A `stopwatch` region has finished on the GPU. It is reported when the stopwatch aggregates it, not when it ends.
struct region_entry
{
  int device              = -1; //!< The stream's device.
  ::cudaStream_t stream   = nullptr; //!< The stream, which may have been destroyed since.
  std::uint64_t stream_id = 0; //!< That stream's identity.
  std::string label{}; //!< The region's label.
  int thread = 0; //!< The id, in the operating system, of the thread that began the region.
  host_time time{}; //!< When the host began the region.
  host_time end{}; //!< When the host ended it.
  gpu_time reached{}; //!< When the GPU began it.
  ::cuda::std::chrono::nanoseconds duration{}; //!< How long it took on the GPU.
};

//! A graph was created, or `graph_ref::trace` was called.
struct graph_create_entry
{
  ::cudaGraph_t graph    = nullptr; //!< The graph; null for an adapter's graph that is no CUDA graph.
  int device             = -1; //!< Its device.
  std::uint64_t graph_id = 0; //!< Tells that graph from earlier and later ones with the same handle.
  std::string label{}; //!< The caller's label, or empty.
  int thread = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the call was made.
};

//! A node was added to a graph. Its predecessors have been reported before it.
struct graph_add_node_entry
{
  ::cudaGraph_t graph    = nullptr; //!< The graph.
  int device             = -1; //!< Its device.
  std::uint64_t graph_id = 0; //!< Its identity.
  ::cudaGraphNode_t node = nullptr; //!< The new node.
  std::vector<::cudaGraphNode_t> predecessors{}; //!< The nodes that it follows; none for a root.
  std::string label{}; //!< The caller's label, or empty.
  int type   = ::cudaGraphNodeTypeEmpty; //!< A `cudaGraphNodeType`, perhaps of a driver newer than the toolkit.
  int thread = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the call was made.
};

//! A graph was instantiated.
struct graph_instantiate_entry
{
  ::cudaGraph_t graph    = nullptr; //!< The graph.
  int device             = -1; //!< Its device.
  std::uint64_t graph_id = 0; //!< Its identity.
  int thread             = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the call was made.
};

//! A graph was submitted to a stream.
struct graph_submit_entry
{
  ::cudaGraph_t graph     = nullptr; //!< The graph.
  int device              = -1; //!< The stream's device.
  std::uint64_t graph_id  = 0; //!< The graph's identity.
  ::cudaStream_t stream   = nullptr; //!< The stream.
  std::uint64_t stream_id = 0; //!< That stream's identity.
  std::uint64_t event_id  = 0; //!< Stands for the records of the graph's `add_record` nodes; 0 if it has none.
  std::string label{}; //!< The graph's label, or empty.
  int thread = 0; //!< The calling thread's id in the operating system.
  host_time time{}; //!< When the call was made.
};

//! Any entry. It never gains an alternative, so you can visit it exhaustively.
using trace_entry = std::variant<record_entry,
                                 wait_entry,
                                 region_entry,
                                 graph_create_entry,
                                 graph_add_node_entry,
                                 graph_instantiate_entry,
                                 graph_submit_entry>;

CUDA_EVENTS_END_NAMESPACE

CUDA_EVENTS_BEGIN_DETAIL

// The members that take part in a comparison.
inline auto compared_members(const record_entry& e) noexcept
{
  return std::tie(e.device, e.stream, e.event_id, e.label, e.captured);
}

inline auto compared_members(const wait_entry& e) noexcept
{
  return std::tuple_cat(
    std::make_tuple(e.on_host()),
    std::tie(e.device, e.stream, e.event_id, e.completed, e.never_recorded, e.host_signalled, e.captured),
    std::tie(e.asynchronous, e.fence, e.label));
}

inline auto compared_members(const region_entry& e) noexcept
{
  return std::tie(e.device, e.stream, e.label);
}

inline auto compared_members(const graph_create_entry& e) noexcept
{
  return std::tie(e.graph, e.device, e.graph_id, e.label);
}

inline auto compared_members(const graph_add_node_entry& e) noexcept
{
  return std::tie(e.graph, e.device, e.graph_id, e.node, e.predecessors, e.label, e.type);
}

inline auto compared_members(const graph_instantiate_entry& e) noexcept
{
  return std::tie(e.graph, e.device, e.graph_id);
}

inline auto compared_members(const graph_submit_entry& e) noexcept
{
  return std::tie(e.graph, e.device, e.graph_id, e.stream, e.event_id, e.label);
}

template <class Entry, class Any = trace_entry>
inline constexpr bool is_entry = false;

template <class Entry, class... Entries>
inline constexpr bool is_entry<Entry, std::variant<Entries...>> = (std::is_same_v<Entry, Entries> || ...);

CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE

//! Whether the host waited in a fence, which `kokkos::fence_tracing` reports.
[[nodiscard]] inline bool is_fence(const wait_entry& wait) noexcept
{
  return wait.fence;
}

//! Whether the entry is such a wait.
[[nodiscard]] inline bool is_fence(const trace_entry& entry) noexcept
{
  const auto* const wait = std::get_if<wait_entry>(&entry);
  return wait != nullptr && is_fence(*wait);
}

//! The label of a fence, as a view of the entry. It is empty for any other wait.
[[nodiscard]] inline std::string_view fence_label(const wait_entry& wait) noexcept
{
  return wait.label;
}

//! The label of a fence, as a view of the entry. It is empty for any other entry.
[[nodiscard]] inline std::string_view fence_label(const trace_entry& entry) noexcept
{
  const auto* const wait = std::get_if<wait_entry>(&entry);
  return wait != nullptr ? fence_label(*wait) : std::string_view{};
}

//! Whether two entries are the same but for their times, threads and stream ids.
template <class Entry, std::enable_if_t<detail::is_entry<Entry>, int> = 0>
[[nodiscard]] bool operator==(const Entry& left, const Entry& right) noexcept
{
  return detail::compared_members(left) == detail::compared_members(right);
}

//! Whether two entries differ in more than their times, threads and stream ids.
template <class Entry, std::enable_if_t<detail::is_entry<Entry>, int> = 0>
[[nodiscard]] bool operator!=(const Entry& left, const Entry& right) noexcept
{
  return !(left == right);
}

CUDA_EVENTS_END_NAMESPACE
