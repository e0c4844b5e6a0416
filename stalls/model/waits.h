// Which calls are waits, and of what kind.

#pragma once

#include "segments.h"

#include <unordered_map>

namespace stalls
{

enum class wait_kind : number
{
  stream,
  event,
  device,
  polling,
  upload,
  download,
  pageable_upload,
  pageable_download,
  allocation,
  free,
  pinned_allocation,
  pinned_free,
  callback,
  other_copy,
  hidden
};

// What the command knows of a call's site.
struct site_facts
{
  position place   = none; // The sites of one line share it, and are removed together.
  bool is_tuning   = false; // An autotuner is timing its candidates there.
  bool is_python   = false;
  bool learns_size = false; // An operator waits there for the size of its result.
};

using site_table = std::unordered_map<number, site_facts>;

struct wait
{
  position place = none; // That is so for a call that is no wait.
  wait_kind kind{};
  number bytes         = 0;
  bool is_continuation = false; // It synchronises after a copy of the same line, and the two count as one wait.
  bool is_tuning       = false;
  bool is_python       = false;
  bool learns_size     = false;
};

// One for each of the segment's calls.
std::vector<wait> find_waits(const segment& part, const site_table& sites);

} // namespace stalls
