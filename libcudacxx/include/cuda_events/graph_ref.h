//! @file
//! A view of a CUDA graph.

#pragma once

#include <cuda/stream>

#include <cuda_events/detail/graph/traced.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A graph that someone else owns. On a null graph its calls throw `cuda::cuda_error`.
class graph_ref
{
public:
  //! Views a graph made elsewhere, such as by a stream capture.
  constexpr graph_ref(::cudaGraph_t handle) noexcept
      : handle_(handle)
  {}

  //! A literal `0` is no graph.
  graph_ref(int) = delete;
  //! `nullptr` is no graph.
  graph_ref(std::nullptr_t) = delete;

  //! The handle.
  [[nodiscard]] constexpr ::cudaGraph_t get() const noexcept
  {
    return handle_;
  }

  //! Whether the handle is not null.
  [[nodiscard]] constexpr explicit operator bool() const noexcept
  {
    return handle_ != nullptr;
  }

  //! The nodes, in the driver's order.
  [[nodiscard]] CUDA_EVENTS_ABI std::vector<::cudaGraphNode_t> nodes() const
  {
    return detail::nodes_of(handle_, "list a graph's nodes");
  }

  //! The edges, each as a node and then one that follows it.
  [[nodiscard]] CUDA_EVENTS_ABI std::vector<std::pair<::cudaGraphNode_t, ::cudaGraphNode_t>> edges() const
  {
    return detail::edges_of(handle_, "list a graph's edges");
  }

  //! Tells the listeners of the graph as it is now: a `graph_create_entry`, then a `graph_add_node_entry` for each
  //! node, predecessors first. The entries name `device`, since a CUDA graph does not know its own.
  //! @return the entries' `graph_id`: a new one at each call, unless this is a view of a `graph`, which has its own.
  CUDA_EVENTS_ABI std::uint64_t trace(::cuda::device_ref device, std::string_view label = {}) const
  {
    detail::traced_graph traced{
      detail::checked(handle_, "trace a graph"), device.get(), id_ != 0 ? id_ : detail::new_graph_id()};
    traced.created(label);
    traced.added_all();
    return traced.id;
  }

private:
  friend class graph;

  constexpr graph_ref(::cudaGraph_t handle, std::uint64_t id) noexcept
      : handle_(handle)
      , id_(id)
  {}

  ::cudaGraph_t handle_;
  std::uint64_t id_ = 0;
};

CUDA_EVENTS_END_NAMESPACE
