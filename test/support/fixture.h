// Fixtures, and the reasons to skip a test.
#pragma once

#include <sim/control.h>

#include <vector>

namespace test
{
//! Each of these skips the test, with the reason, unless its need is met.
void needs_driver();
void needs_simulated_driver();
void needs_gpu();
void needs_two_devices();
void needs_our_core();

//! Skips without a driver. The test starts with no current context. Afterwards the context stack and capture mode must
//! be as before and, on the simulated driver, no event, stream, graph, allocation or capture may be left over. Pinned
//! pages, modules and primary contexts are not counted: the library keeps those on purpose.
class fixture
{
public:
  fixture();
  fixture(const fixture&)            = delete;
  fixture& operator=(const fixture&) = delete;
  ~fixture();

protected:
  //! For tests of `graph_runs`, whose private stream the library keeps on purpose, once for each context.
  void allow_one_kept_stream();

  explicit fixture(void (*need)(), bool with_context);

private:
  std::vector<CUcontext> contexts_;
  sim::live_handles before_;
  bool may_keep_stream_ = false;
};

//! The same, with device 0's primary context current, as in a program that has used the CUDA runtime.
struct context_fixture : fixture
{
  context_fixture()
      : fixture(needs_driver, true)
  {}
};

//! For tests that launch kernels through the runtime: skips without a GPU.
struct gpu_fixture : fixture
{
  gpu_fixture()
      : fixture(needs_gpu, true)
  {}
};

//! For tests of calls and injected failures: skips on a GPU.
struct simulated_fixture : fixture
{
  simulated_fixture()
      : fixture(needs_simulated_driver, false)
  {}
};
} // namespace test
