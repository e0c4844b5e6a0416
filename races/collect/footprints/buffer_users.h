// Which work has lately been given each buffer. Unlike the model's shadow memory, this is known as soon as work is
// issued.

#pragma once

#include "launch_history.h"

namespace races
{

struct buffer_user
{
  history_ptr history; // Null for a copy, and for launches that have been merged.
  std::uint32_t word;
  id stream;
  position place;
  pointer_role fixed_role = pointer_role::unknown; // For one without a history.
  bool is_former          = false; // It had an earlier buffer at these addresses, or may only have had a stale pointer.

  [[nodiscard]] pointer_role role() const
  {
    return history ? history->role_of(word) : fixed_role;
  }
};

// A launch or copy, and an earlier user of its buffer in another stream or branch.
struct meeting
{
  buffer_user later;
  buffer_user earlier;
  bool is_ordered;
  id site; // Of the buffer's allocation.
};

// Its functions need the session's lock.
class buffer_users
{
public:
  explicit buffer_users(const checker& model)
      : model_(model)
  {}

  // Whether the stream's next work, in that role, could race with an earlier user of the range.
  [[nodiscard]] bool has_partner(byte_range range, id stream, pointer_role role) const;

  // They hold the buffers of all users that the stream's next work will not follow.
  [[nodiscard]] std::vector<byte_range> unordered_ranges(id stream) const;

  // `follows` tells which earlier work the user is ordered after. Appends its meetings. It may come late, after
  // users that were issued after it.
  void add(const buffer& memory,
           const buffer_user& user,
           const std::function<bool(position)>& follows,
           std::vector<meeting>& meetings);

  // Unordered work is marked for such a user, but does not meet it.
  void add_possible(const buffer& memory, buffer_user user);

  // The memory is handed out again, after all its users or after those that the event completes.
  void forget(byte_range range);
  void forget(byte_range range, id event);

  // The range of the buffer that has had users at this address, or an empty one.
  [[nodiscard]] buffer buffer_at(std::uint64_t address) const;

private:
  struct used_buffer
  {
    buffer memory;
    std::vector<buffer_user> users;
  };

  // A chain's latest uses.
  struct use_log
  {
    std::array<std::pair<byte_range, std::uint64_t>, 32> uses{}; // With their ticks.
    std::size_t count            = 0;
    std::uint64_t latest         = 0;
    std::uint64_t latest_dropped = 0;
  };

  void merge_into(std::vector<buffer_user>& users, buffer_user user) const;
  used_buffer* start_using(const buffer& memory, bool is_late);
  void log_use(byte_range range, position place);

  const checker& model_;
  range_map<used_buffer> buffers_;
  std::vector<use_log> logs_; // By chain.
};

} // namespace races
