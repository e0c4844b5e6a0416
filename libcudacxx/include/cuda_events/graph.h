//! @file
//! CUDA graphs, built from callables and events.

#pragma once

#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/graph/stage.h>
#include <cuda_events/detail/sync/state.h>
#include <cuda_events/graph_ref.h>

#include <unordered_set>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A node of a `graph`, to name as a predecessor of later ones.
class graph_node
{
public:
  //! The handle, which the graph owns.
  [[nodiscard]] constexpr ::cudaGraphNode_t get() const noexcept
  {
    return handle_;
  }

private:
  friend class graph;

  constexpr graph_node(::cudaGraphNode_t handle, std::uint64_t graph_id) noexcept
      : handle_(handle)
      , graph_id_(graph_id)
  {}

  ::cudaGraphNode_t handle_;
  std::uint64_t graph_id_;
};

//! How a `graph` is instantiated.
struct graph_options
{
  //! Whether each kernel keeps the priority of the stream that it was launched on inside `graph::add`. The stream that
  //! the callable receives has the default priority. Otherwise all have that of the stream that the graph is submitted
  //! to.
  bool keep_priorities = false;
};

//! Owns a CUDA graph and its instance. It is move-only, and for one thread at a time. A call that throws leaves it as
//! it was. One that is empty (moved from or `no_init`) may be assigned or destroyed; using it throws.
//!
//! Each `add` throws `cuda::cuda_error` if a predecessor belongs to another graph, or once the graph is instantiated.
class graph
{
public:
  //! Creates a graph without nodes, for that device. Traces show `label`, which is copied.
  CUDA_EVENTS_ABI explicit graph(::cuda::device_ref device, std::string_view label = {})
      : graph(::cuda::no_init)
  {
    const detail::context_identity ctx =
      detail::identify_context(detail::primary_context(device.get(), creating), creating);
    create(ctx, ctx, label);
  }

  //! The same for the context of a `cuda::stream_ref`, which it does not keep. The kernels of a graph run in the
  //! context that it was made for, on whatever stream it is submitted: so use this for a green context.
  template <class Stream,
            std::enable_if_t<std::is_convertible_v<const Stream&, ::cuda::stream_ref>
                               && !std::is_convertible_v<const Stream&, ::cuda::device_ref>,
                             int> = 0>
  CUDA_EVENTS_ABI explicit graph(const Stream& stream, std::string_view label = {})
      : graph(::cuda::no_init)
  {
    ::cudaStream_t handle = ::cuda::stream_ref{stream}.get();
    detail::context own   = detail::context_of(handle, creating);
    create(detail::identify_context(own, creating), detail::event_context_of(handle, own, creating), label);
  }

  //! An empty graph object, as if moved from.
  explicit graph(::cuda::no_init_t /*tag*/) noexcept {}

  //! Takes the other's graph and leaves it empty. Its nodes stay valid.
  graph(graph&& other) noexcept
      : state_(std::exchange(other.state_, state{}))
  {}

  //! Destroys this graph, takes the other's and leaves it empty.
  graph& operator=(graph&& other) noexcept
  {
    graph taken{std::move(other)};
    std::swap(state_, taken.state_);
    return *this;
  }

  //! Destroys the graph. Submits that are under way still finish.
  ~graph()
  {
    if (get() != nullptr && !detail::is_destroyed(state_.owner))
    {
      if (state_.instance != nullptr)
      {
        detail::graph_deleter{}(state_.instance);
      }
      detail::graph_deleter{}(get());
    }
  }

  //! Calls `work(cuda::stream_ref)` once, now, and makes one node of all that it queues on that stream. It may fork to
  //! other streams if it joins them. The graph's context is current meanwhile. Its exceptions pass through.
  //! @throws cuda::cuda_error if it does what a capture forbids, allocates stream-ordered memory, or records or waits
  //! with `external`: use `add_record` and `add_wait` for that.
  template <class Work>
  CUDA_EVENTS_ABI graph_node add(Work&& work, const std::vector<graph_node>& after = {}, std::string_view label = {})
  {
    static_assert(std::is_invocable_v<Work, ::cuda::stream_ref>, "a graph's callable takes a cuda::stream_ref");
    static_cast<void>(predecessors(after)); // Before the callable has any effect.
    const detail::owned_graph stage = capture(std::forward<Work>(work));
    if (stage == nullptr)
    {
      return add_node(::cudaGraphNodeTypeEmpty, after, label, detail::driver::graph_add_empty);
    }
    return add_node(::cudaGraphNodeTypeGraph, after, label, detail::driver::graph_add_child, stage.get());
  }

  //! Adds a node that records `event` at each submit. The event must outlive the graph.
  template <class Event>
  CUDA_EVENTS_ABI graph_node add_record(Event&& event,
                                        const std::vector<graph_node>& after = {},
                                        std::string_view label               = {})
  {
    ::cudaEvent_t handle = lvalue_handle(std::forward<Event>(event));
    return add_listed(
      state_.recorded, ::cudaGraphNodeTypeEventRecord, after, label, detail::driver::graph_add_record, handle);
  }

  //! Adds a node that waits for the record of `event` that is latest at each submit. The event must outlive the graph.
  template <class Event>
  CUDA_EVENTS_ABI graph_node add_wait(Event&& event,
                                      const std::vector<graph_node>& after = {},
                                      std::string_view label               = {})
  {
    ::cudaEvent_t handle = lvalue_handle(std::forward<Event>(event));
    return add_listed(
      state_.awaited, ::cudaGraphNodeTypeWaitEvent, after, label, detail::driver::graph_add_wait, handle);
  }

  //! Makes the graph ready to submit, with the default options, unless it is ready. It cannot be changed afterwards.
  CUDA_EVENTS_ABI void instantiate()
  {
    instantiate(state_.options);
  }

  //! The same with those options.
  //! @throws cuda::cuda_error if it is already instantiated with others.
  CUDA_EVENTS_ABI void instantiate(const graph_options& options)
  {
    constexpr const char* operation = "instantiate a graph";
    if (state_.instance == nullptr)
    {
      const detail::context_scope scope{valid_context(operation), operation};
      const detail::relaxed_capture_scope relaxed{operation};
      const unsigned long long chosen = options.keep_priorities ? ::cudaGraphInstantiateFlagUseNodePriority : 0;
      ::cudaGraphExec_t instance      = nullptr;
      detail::check_status(detail::driver::graph_instantiate(&instance, get(), chosen), operation);
      state_.instance = instance;
      state_.options  = options;
      state_.traced.instantiated();
    }
    else if (options.keep_priorities != state_.options.keep_priorities)
    {
      detail::refuse(cudaErrorIllegalState, operation, "the graph is already instantiated with other options");
    }
  }

  //! Queues one run of the graph on `stream`, and instantiates it first if need be.
  //! @throws cuda::cuda_error if the stream is capturing, which is left unharmed.
  CUDA_EVENTS_ABI void submit(::cuda::stream_ref stream)
  {
    constexpr const char* operation = "submit a graph";
    static_cast<void>(valid_context(operation));
    detail::refuse_capture(stream.get(), operation);
    instantiate();
    detail::on_stream(
      stream.get(), operation, [this](::cudaStream_t on) { return detail::driver::graph_launch(state_.instance, on); });
    state_.traced.submitted({detail::explicit_stream(stream.get(), operation)}, state_.recorded, state_.awaited);
  }

  //! The graph's handle, which this object still owns.
  [[nodiscard]] ::cudaGraph_t get() const noexcept
  {
    return state_.traced.handle;
  }

  //! The instance's handle, which this object still owns; null until the graph is instantiated.
  [[nodiscard]] ::cudaGraphExec_t get_exec() const noexcept
  {
    return state_.instance;
  }

  //! The `graph_id` of its entries in a trace.
  [[nodiscard]] std::uint64_t id() const noexcept
  {
    return state_.traced.id;
  }

  //! Whether it holds a graph.
  [[nodiscard]] explicit operator bool() const noexcept
  {
    return get() != nullptr;
  }

  //! A view of the graph.
  operator graph_ref() const& noexcept
  {
    return {get(), id()};
  }

  //! A view of a temporary would dangle.
  operator graph_ref() const&& = delete;

private:
  static constexpr const char* creating = "create a graph";
  static constexpr const char* adding   = "add a node to a graph";

  struct state
  {
    detail::traced_graph traced;
    detail::context_identity ctx; // Where its kernels run.
    detail::context_identity owner; // Which its handles end with. A green context's outlive it.
    ::cudaGraphExec_t instance = nullptr;
    graph_options options;
    std::vector<::cudaEvent_t> recorded;
    std::vector<::cudaEvent_t> awaited;
  };

  CUDA_EVENTS_ABI void create(detail::context_identity ctx, detail::context_identity owner, std::string_view label)
  {
    const detail::context_scope scope{ctx.handle, creating};
    const int device     = detail::device_of(ctx.handle, creating);
    ::cudaGraph_t handle = nullptr;
    detail::check_status(detail::driver::graph_create(&handle, 0), creating);
    state_.ctx    = ctx;
    state_.owner  = owner;
    state_.traced = {handle, device, detail::new_graph_id()};
    state_.traced.created(label);
  }

  template <class Event>
  CUDA_EVENTS_ABI static ::cudaEvent_t lvalue_handle(Event&& event)
  {
    static_assert(detail::is_native<Event>, "only an event backed by a cudaEvent_t can be in a graph");
    static_assert(std::is_lvalue_reference_v<Event> || !detail::is_owner<Event>,
                  "a graph's event must outlive it, so it cannot be a temporary");
    return detail::checked(detail::handle_of(event), adding);
  }

  [[nodiscard]] CUDA_EVENTS_ABI detail::context valid_context(const char* operation) const
  {
    detail::checked(get(), operation);
    if (CUDA_EVENTS_UNLIKELY(detail::is_destroyed(state_.ctx)))
    {
      detail::refuse(cudaErrorContextIsDestroyed,
                     operation,
                     "the graph's device has been reset, or its context destroyed; build the graph again");
    }
    return state_.ctx.handle;
  }

  // Checks that a node may be added after these, and gives their handles, each once.
  [[nodiscard]] CUDA_EVENTS_ABI std::vector<::cudaGraphNode_t> predecessors(const std::vector<graph_node>& after) const
  {
    static_cast<void>(valid_context(adding));
    if (state_.instance != nullptr)
    {
      detail::refuse(
        cudaErrorIllegalState, adding, "the graph is already instantiated, and cannot be changed any more");
    }
    std::vector<::cudaGraphNode_t> handles;
    std::unordered_set<::cudaGraphNode_t> seen;
    for (const graph_node& node : after)
    {
      if (node.graph_id_ != id())
      {
        detail::refuse(cudaErrorInvalidValue, adding, "a predecessor is a node of another graph");
      }
      if (seen.insert(node.get()).second)
      {
        handles.push_back(node.get());
      }
    }
    return handles;
  }

  template <class Work>
  CUDA_EVENTS_ABI detail::owned_graph capture(Work&& work) const
  {
    const detail::context_scope scope{state_.ctx.handle, adding};
    detail::stage_capture stage{state_.ctx.handle};
    std::forward<Work>(work)(::cuda::stream_ref{stage.stream()});
    return stage.finish();
  }

  template <class Call, class... Subject>
  CUDA_EVENTS_ABI graph_node
  add_node(int type, const std::vector<graph_node>& after, std::string_view label, Call& call, Subject... subject)
  {
    detail::listed_node node{nullptr, type, predecessors(after)};
    {
      const detail::context_scope scope{state_.ctx.handle, adding};
      const detail::relaxed_capture_scope relaxed{adding};
      detail::check_status(call(&node.handle, get(), node.predecessors.data(), node.predecessors.size(), subject...),
                           adding);
    }
    state_.traced.added(node, label);
    return {node.handle, id()};
  }

  // Adds an event's node, and the event to `list`.
  template <class Call>
  CUDA_EVENTS_ABI graph_node add_listed(std::vector<::cudaEvent_t>& list,
                                        int type,
                                        const std::vector<graph_node>& after,
                                        std::string_view label,
                                        Call& call,
                                        ::cudaEvent_t event)
  {
    if (list.size() == list.capacity())
    {
      list.reserve((2 * list.size()) + 1); // Now, so that nothing can fail once the node is there.
    }
    const graph_node node = add_node(type, after, label, call, event);
    list.push_back(event);
    return node;
  }

  state state_;
};

CUDA_EVENTS_END_NAMESPACE
