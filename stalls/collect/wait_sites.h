// Where a call that can wait comes from: its stack, and in a Python program the native function that made it.

#pragma once

#include "../../common/call_sites.h"
#include "../../common/callers.h"
#include "recorder.h"

namespace stalls
{

class wait_sites
{
public:
  // `on_pytorch` is called at the first site in PyTorch.
  wait_sites(recorder& records, std::function<void()> on_pytorch)
      : records_(records)
      , on_pytorch_(std::move(on_pytorch))
  {}

  // The number of the calling thread's, from 1 on. It may take the loader's lock.
  // It is 0 for a query that a framework makes for its own housekeeping, which waits for nothing.
  // A launch gives its kernel, whose name tells nvcc's frames from the user's.
  number current(call_kind kind, const char* kernel = nullptr);

private:
  number native_origin();

  recorder& records_;
  std::function<void()> on_pytorch_;
  common::stack_cache stacks_{records_};
  common::call_sites sites_{records_, stacks_};
  common::callers callers_{records_, stacks_};
  std::atomic<bool> follows_autograd_{false};

  // These need the recorder's lock.
  std::unordered_map<std::size_t, number> origins_by_stack_;
  std::vector<std::string> origins_{""};
  std::map<std::tuple<common::id, number, bool>, number> numbers_;
};

} // namespace stalls
