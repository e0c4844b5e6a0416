// What the driver's handles point to.

#pragma once

#include "../../../collect/code/cubin.h"
#include "../../../collect/footprints/device/table.h"
#include "queue.h"

#include <map>
#include <string>
#include <thread>

namespace scripted
{

// Work of any kind, for a stream or a graph's node. Only the members of its type are used.
struct operation
{
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUDA_KERNEL_NODE_PARAMS kernel{}; // Its pointers to arguments are null.
  std::vector<std::vector<char>> arguments{};
  CUDA_MEMCPY3D copy{}; // NOLINT(bugprone-invalid-enum-default-initialization): Only a copy uses it.
  CUDA_MEMSET_NODE_PARAMS memset{};
  CUDA_HOST_NODE_PARAMS host{};
  CUstreamBatchMemOpParams value{};
  CUevent event = nullptr;
  std::shared_ptr<CUgraph_st> child{};
  bool is_dependent = false; // Its edges are programmatic.
};

struct stream_capture
{
  CUgraph graph;
  CUstream origin;
  CUstreamCaptureMode mode;
  std::vector<CUstream> streams{};
  bool invalidated = false;
};

// A place in a capture.
struct capture_point
{
  std::shared_ptr<stream_capture> capture;
  std::vector<CUgraphNode> nodes;
};

} // namespace scripted

struct CUstream_st
{
  CUcontext context;
  unsigned flags = CU_STREAM_DEFAULT;
  scripted::work_ptr last{};
  scripted::capture_point captured{};
};

struct CUevent_st
{
  scripted::work_ptr recorded;
  scripted::capture_point captured;
};

struct CUctx_st
{
  CUresult error = CUDA_SUCCESS;
  CUstream_st legacy{this};
  std::map<std::thread::id, CUstream_st> per_thread;
  std::vector<scripted::work_ptr> ahead_of_legacy; // The blocking streams' work since the legacy stream's last.
  std::uint64_t next_grid_id = 1;
  std::map<std::uint64_t, races::device::leaf> leaves; // Those of the collector's table, by key.
};

struct CUfunc_st
{
  CUmodule module;
  std::string name;
  std::map<int, int> attributes{};
};

struct CUmod_st
{
  CUcontext context;
  bool is_patched = false;
  std::map<std::string, CUfunc_st> functions{};
  std::string image{};
  CUdeviceptr constants = 0;
};

struct CUgraphNode_st
{
  scripted::operation content;
  std::vector<CUgraphNode> after;
  std::vector<void*> argument_pointers{};
};

struct CUgraph_st
{
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes; // Each follows only earlier ones.
};
