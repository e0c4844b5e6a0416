// Streams, events and memory made without the library under test.
#pragma once

#include <support/driver.h>

#include <memory>

namespace test
{
using raw_stream = std::unique_ptr<CUstream_st, void (*)(CUstream)>;
using raw_event  = std::unique_ptr<CUevent_st, void (*)(CUevent)>;

raw_stream make_stream(CUcontext context = primary_context(), unsigned flags = CU_STREAM_NON_BLOCKING);
raw_event make_event(CUcontext context = primary_context(), unsigned flags = CU_EVENT_DEFAULT);

//! Zeroed words that both the host and device 0's streams can reach. Make it before any gate: freeing it synchronises.
class pinned_words
{
public:
  explicit pinned_words(std::size_t count = 1);

  //! Queues a write of one word.
  void write(CUstream stream, std::size_t index, std::uint32_t value) const;
  //! Reads one word as it is now.
  [[nodiscard]] std::uint32_t operator[](std::size_t index) const;
  [[nodiscard]] CUdeviceptr address(std::size_t index = 0) const;

private:
  std::shared_ptr<std::uint32_t> words_;
};
} // namespace test
