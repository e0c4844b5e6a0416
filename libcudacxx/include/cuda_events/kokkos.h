//! @file
//! Events for Kokkos execution spaces, and Kokkos graphs and fences in traces. It needs Kokkos 3.4 or later, with or
//! without CUDA, and the CUDA toolkit's headers either way.

#pragma once

#include <cuda_events/detail/kokkos/cuda_state.h>
#include <cuda_events/detail/kokkos/fence_hooks.h>
#include <cuda_events/detail/kokkos/flag_state.h>
#include <cuda_events/detail/kokkos/graph_state.h>

#include <string>

CUDA_EVENTS_BEGIN_NAMESPACE

namespace kokkos
{
//! Stands for the work that an instance of `Exec` held at the latest record, so that one can wait for that work without
//! a fence. On `Kokkos::Cuda` it is a CUDA event with timing off; on any other space, a flag that queued work sets,
//! which needs no GPU and no driver.
//!
//! Copies share one event, and a move is a copy. It is thread-safe. It is also an event in the sense of `is_event_v`,
//! so `sync_for`, `on_done` and `when_done` take it. Failures throw `cuda::cuda_error`.
template <class Exec = ::Kokkos::DefaultExecutionSpace>
class Event
{
  static_assert(::Kokkos::is_execution_space<Exec>::value, "kokkos::Event needs an execution space");

public:
  //! The space whose instances can record it.
  using execution_space = Exec;

  //! An event without a label, never recorded. It makes no CUDA call.
  Event()
      : Event(std::string{})
  {}

  //! An event that was never recorded. Traces show `label`.
  explicit Event(std::string label)
      : shared_(std::make_shared<shared>(std::move(label)))
  {}

  //! An event that is recorded on `exec`.
  CUDA_EVENTS_ABI Event(std::string label, const Exec& exec)
      : Event(std::move(label))
  {
    record(exec);
  }

  //! Shares the other's event.
  Event(const Event&) noexcept = default;
  //! Shares the other's event from now on.
  Event& operator=(const Event&) noexcept = default;

  //! Records the event after all the work queued on `exec` so far. It does not fence, and leaves the current device as
  //! it was.
  CUDA_EVENTS_ABI void record(const Exec& exec) const
  {
    shared_->state.record_on(exec);
    if (detail::tracer* const sink = detail::active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      shared_->traced_device.store(detail::kokkos_device_id(exec), std::memory_order_relaxed);
      detail::at_place_of(exec, *sink, [&](const detail::trace_place& place) {
        sink->recorded_at(state().subject().key, place, label());
      });
    }
  }

  //! Blocks the host until the work before the latest record has finished. Later work on that instance is not awaited.
  CUDA_EVENTS_ABI void fence() const
  {
    if (detail::tracer* const sink = detail::active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      const detail::wait_note note = detail::begin_wait(*sink, *this);
      const int device             = shared_->traced_device.load(std::memory_order_relaxed);
      state().sync();
      sink->waited_at(note, detail::trace_place{nullptr, nullptr, device});
      return;
    }
    state().sync();
  }

  //! Whether the work before the latest record has finished. An event never recorded has.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_complete() const
  {
    return state().is_done();
  }

  //! The label that it was made with.
  [[nodiscard]] const std::string& label() const noexcept
  {
    return shared_->label;
  }

  //! Only on `Kokkos::Cuda`: the handle, which the event still owns. It is null before the first record, and another
  //! one after a record on another device.
  template <class Space = Exec, std::enable_if_t<detail::is_cuda_space<Space>, int> = 0>
  [[nodiscard]] ::cudaEvent_t cuda_event() const noexcept
  {
    return state().handle();
  }

private:
  friend struct detail::access;

  using state_type =
    std::conditional_t<detail::is_cuda_space<Exec>, detail::kokkos_cuda_state, detail::kokkos_flag_state<Exec>>;

  struct shared
  {
    explicit shared(std::string name)
        : label(std::move(name))
    {}

    state_type state;
    const std::string label;
    std::atomic<int> traced_device{-1};
  };

  [[nodiscard]] const state_type& state() const noexcept
  {
    return shared_->state;
  }

  std::shared_ptr<shared> shared_;
};

//! Whether an instance of `Exec` waits for an `Event<Source>` in its own queue. If not, `wait` blocks the host instead.
template <class Exec, class Source = Exec>
struct has_exec_wait_event : std::bool_constant<detail::is_cuda_space<Exec> && detail::is_cuda_space<Source>>
{};

//! The value of `has_exec_wait_event`.
template <class Exec, class Source = Exec>
inline constexpr bool has_exec_wait_event_v = has_exec_wait_event<Exec, Source>::value;

#if __cplusplus >= 202002L
//! In C++20: whether `E` has the members of an `Event` that instances of `Exec` can record.
template <class E, class Exec>
concept event_for = ::Kokkos::is_execution_space<Exec>::value
                 && std::is_copy_constructible_v<E> && requires(E & event, const E& view, const Exec& exec)
{
  event.record(exec);
  view.fence();
  static_cast<bool>(view.is_complete());
  std::string_view{view.label()};
};
#endif

//! A Kokkos graph with an identity in traces, which its copies share. Kokkos's own members work on it, untraced.
template <class Exec = ::Kokkos::DefaultExecutionSpace>
class Graph : public ::Kokkos::Experimental::Graph<Exec>
{
public:
  //! Shares a graph that Kokkos made and has not instantiated. It gives a `graph_create_entry` with `label` and, on
  //! CUDA, a `graph_add_node_entry` for each node of the native graph.
  CUDA_EVENTS_ABI explicit Graph(::Kokkos::Experimental::Graph<Exec> made, std::string_view label = {})
      : ::Kokkos::Experimental::Graph<Exec>(std::move(made))
      , state_(new detail::kokkos_graph_state{*this, label})
  {}

  //! Shares the other's graph. A move does the same.
  Graph(const Graph&) = default;
  //! Shares the other's graph from now on.
  Graph& operator=(const Graph&) = default;

private:
  friend struct detail::access;

  [[nodiscard]] detail::kokkos_graph_state& state() const noexcept
  {
    return *state_;
  }

  std::shared_ptr<detail::kokkos_graph_state> state_;
};

//! For as long as it lives, each of Kokkos's fences, on any thread, gives a `wait_entry` of the host for which
//! `is_fence` is true. A Kokkos tool that was loaded before still receives every fence. Scopes may overlap, and each
//! fence still gives one entry. Kokkos reports no fences before version 3.5.
//!
//! Kokkos does not guard its callbacks, so no other thread may be inside Kokkos when the first scope begins or the last
//! one ends.
class fence_tracing
{
public:
  //! Begins the scope. It makes no CUDA call, and does nothing where `CUDA_EVENTS_DISABLE_TRACING` is defined.
  //! @throws cuda::cuda_error if Kokkos is not initialized.
  CUDA_EVENTS_ABI fence_tracing()
#ifdef CUDA_EVENTS_DISABLE_TRACING
      : close_([]() noexcept {})
#else
      : close_(detail::fence_hooks::open_scope())
#endif
  {}

  //! A scope cannot be copied or moved.
  fence_tracing(const fence_tracing&) = delete;
  //! A scope cannot be copied or moved.
  fence_tracing& operator=(const fence_tracing&) = delete;

  //! Ends the scope. The last one gives Kokkos's fence callbacks back to the tool that had them.
  ~fence_tracing()
  {
    close_();
  }

private:
  void (*close_)() noexcept;
};

//! The entry that `exec.fence(label)` gives under `fence_tracing`, for a test to compare with. Kokkos does not tell the
//! instances of Serial, OpenMP or Threads apart in fences.
template <class Exec>
[[nodiscard]] wait_entry fence_entry(const Exec& exec, std::string_view label)
{
  static_assert(::Kokkos::is_execution_space<Exec>::value, "only an execution space instance can be fenced");
  return detail::fence_of(detail::kokkos_device_id(exec), label);
}

//! The entry that `Kokkos::fence(label)` gives for the space `Exec`. It gives one for each space that is enabled.
template <class Exec = ::Kokkos::DefaultExecutionSpace>
[[nodiscard]] wait_entry global_fence_entry(std::string_view label)
{
  wait_entry entry = kokkos::fence_entry(Exec{}, label);
  entry.device     = detail::instance_id{entry.device}.all_instances();
  return entry;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

//! As `event.record(exec)`.
template <class Exec>
void record(const Event<Exec>& event, const Exec& exec)
{
  event.record(exec);
}

//! Blocks the host until every event has finished.
template <class Source, class... Sources>
void wait(const Event<Source>& event, const Event<Sources>&... events)
{
  event.fence();
  (events.fence(), ...);
}

//! Makes later work on `exec` wait for the latest record of an event of any space; see `has_exec_wait_event`. It does
//! not fence, and leaves the current device as it was.
template <class Exec, class Source>
void space_depends_on(const Exec& exec, const Event<Source>& event)
{
  static_assert(::Kokkos::is_execution_space<Exec>::value, "only an execution space instance can depend on an event");
  const auto order = [&] {
    if constexpr (has_exec_wait_event_v<Exec, Source>)
    {
      const detail::instance_stream stream{exec};
      detail::state_of(event).enqueue_wait(stream.get());
    }
    else
    {
      detail::state_of(event).sync();
    }
  };
  if (detail::tracer* const sink = detail::active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    detail::wait_note note = detail::begin_wait(*sink, event);
    note.blocked           = !has_exec_wait_event_v<Exec, Source>;
    order();
    detail::at_place_of(exec, *sink, [&](const detail::trace_place& place) { sink->waited_at(note, place); });
    return;
  }
  order();
}

//! As `space_depends_on(exec, event)` for each event.
template <class Exec, class... Sources, std::enable_if_t<::Kokkos::is_execution_space<Exec>::value, int> = 0>
void wait([[maybe_unused]] const Exec& exec, const Event<Sources>&... events)
{
  (kokkos::space_depends_on(exec, events), ...);
}

//! Calls Kokkos's `create_graph`, which takes a closure after the instance, and traces the graph. A Kokkos that takes a
//! device handle instead is given the instance's.
template <class Exec, class... Arguments, std::enable_if_t<::Kokkos::is_execution_space<Exec>::value, int> = 0>
[[nodiscard]] Graph<Exec> create_graph(const Exec& exec, Arguments&&... arguments)
{
  return Graph<Exec>{detail::make_kokkos_graph(exec, std::forward<Arguments>(arguments)...)};
}

//! The same for a handle from `Kokkos::Experimental::get_device_handle`.
template <template <class> class Handle,
          class Exec,
          class... Arguments,
          std::enable_if_t<std::is_same_v<Handle<Exec>, detail::use_device_handle<Exec>>, int> = 0>
[[nodiscard]] Graph<Exec> create_graph(const Handle<Exec>& device, Arguments&&... arguments)
{
  return Graph<Exec>{detail::make_kokkos_graph(device, std::forward<Arguments>(arguments)...)};
}

//! Calls Kokkos's `instantiate`, and gives a `graph_instantiate_entry`. After that, or after a submit, it does nothing.
template <class Exec>
void instantiate(Graph<Exec>& graph)
{
  detail::kokkos_graph_state& state = detail::access::state(graph);
  if constexpr (detail::supports<detail::use_instantiate, Graph<Exec>>)
  {
    if (state.is_fresh())
    {
      graph.instantiate();
    }
  }
  state.instantiated();
}

//! Calls Kokkos's `submit`, which instantiates the graph if need be, and gives a `graph_submit_entry`. A Kokkos too old
//! to submit to any instance runs the graph on its own, between two fences.
template <class Exec>
void submit(const Graph<Exec>& graph, const Exec& exec)
{
  if constexpr (detail::supports<detail::use_submit_on, Graph<Exec>>)
  {
    graph.submit(exec);
  }
  else
  {
    exec.fence();
    graph.submit();
    detail::instance_of_graph(graph).fence();
  }
  detail::access::state(graph).submitted(exec);
}

CUDA_EVENTS_END_FUNCTIONS
} // namespace kokkos

CUDA_EVENTS_END_NAMESPACE
