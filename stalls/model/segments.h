// Joins calls with their work, and hands them on in segments of bounded size.

#pragma once

#include "records.h"

#include <cstddef>
#include <vector>

namespace stalls
{

using position = std::int32_t;

constexpr position none = -1;

struct joined_call : call
{
  position first_work = 0;
  position end_work   = 0;

  [[nodiscard]] bool has_work() const
  {
    return end_work != first_work;
  }

  [[nodiscard]] bool lacks_work() const
  {
    return kind == call_kind::launch && (flags & during_capture) == 0 && !has_work();
  }
};

struct segment
{
  std::vector<joined_call> calls; // In the order of their starts.
  std::vector<work> works; // In the order of their calls.
  std::size_t lost_launches = 0; // Their work was never recorded.
};

class segmenter
{
public:
  static constexpr std::size_t segment_calls = 1U << 18U;

  void add(const call& made);
  void add(const work& done);

  // Whether so many calls have followed a segment's that its work must have come.
  [[nodiscard]] bool is_full() const
  {
    return calls_.size() >= segment_calls + (segment_calls / 2);
  }

  [[nodiscard]] bool empty() const
  {
    return calls_.empty();
  }

  // The earliest calls. If the process `was_cut_off`, the last launches are expected to lack their work.
  segment take(bool was_cut_off);

private:
  std::vector<call> calls_;
  std::vector<work> works_;
  nanoseconds taken_until_ = 0;
};

} // namespace stalls
