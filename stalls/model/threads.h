// How the host's threads follow each other. Their locks and queues are not recorded, so this is inferred from times.

#pragma once

#include "segments.h"

#include <unordered_set>

namespace stalls
{

class host_threads
{
public:
  explicit host_threads(const segment& part);

  // The call before it on its thread, or `none`.
  [[nodiscard]] position previous(position call) const
  {
    return previous_[call];
  }

  // If its thread has slept since that one, the call of another thread that probably woke it. Otherwise `none`.
  // For a download that serves a sleeper it is that sleep, which ends later, so that the two go together.
  [[nodiscard]] position waker(position call) const;

  [[nodiscard]] bool issues_work(number thread) const
  {
    return working_.count(thread) != 0;
  }

private:
  [[nodiscard]] bool carries_on(position call, nanoseconds since) const;

  const std::vector<joined_call>& calls_;
  std::vector<position> previous_;
  std::vector<position> next_;
  std::unordered_set<number> working_;
};

} // namespace stalls
