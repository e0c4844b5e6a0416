// A green context of device 0, with a stream.
#pragma once

#include <support/resources.h>

namespace test
{
//! Skips the test before CUDA 12.5. End its graphs' and events' work, and any gate, before it is destroyed.
class green_context
{
public:
  static constexpr unsigned sm_count = 16;

  green_context();

  [[nodiscard]] CUcontext context() const;
  [[nodiscard]] CUstream stream() const;

private:
  std::shared_ptr<void> green_;
  CUcontext context_ = nullptr;
  std::shared_ptr<CUstream_st> stream_;
};
} // namespace test
