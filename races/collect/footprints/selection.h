// Chooses which launches are marked, and gives the others a footprint from those of earlier launches.

#pragma once

#include "buffer_users.h"
#include "reader.h"

namespace races
{

// A marked launch, from its issue until its footprint comes.
struct marked_launch
{
  history_ptr history;
  kernel_arguments arguments;
  std::vector<meeting> meetings; // Those that depend on what it turns out to do.
  id stream;
  position place;
};

// A kernel's launches from one call site have one history.
struct launch_origin
{
  id site;
  id name;
  id module;
  bool is_dependent;
  std::uint16_t traits;

  bool operator==(const launch_origin& other) const
  {
    return site == other.site && name == other.name && module == other.module && is_dependent == other.is_dependent;
  }
};

// Its functions take the session's lock.
class launch_selection
{
public:
  launch_selection(session& state, const memory_map& memory, footprint_reader& reader, buffer_lookup buffer_at)
      : session_(state)
      , memory_(memory)
      , reader_(reader)
      , buffer_at_(std::move(buffer_at))
  {}

  // For the stream's next launch. Nothing if it is to be marked. It may wait for the footprints of earlier launches.
  std::optional<predicted_footprint> predict(const launch_origin& origin, const kernel_arguments& arguments, id stream);

  // Calls `issue`, which gives the launch to the model. If it is marked, the result is for `learn`.
  std::shared_ptr<marked_launch> add_launch(const launch_origin& origin, const kernel_arguments& arguments, id stream, bool is_marked, const std::function<void()>& issue);

  // `seen` needs no uses yet. Without a footprint, because a part of it was lost, nothing is learned.
  void learn(marked_launch& launch, observed_launch seen, const footprint* accesses, const footprint& early);

  // For session::on_memory_use.
  void add_operation(const operation& op);

  void dump(); // DEBUG

private:
  struct origin_hash
  {
    std::size_t operator()(const launch_origin& origin) const
    {
      return device::mix(device::mix(origin.site, origin.name), origin.module);
    }
  };

  const history_ptr& history_of(const launch_origin& origin);
  [[nodiscard]] bool is_programs(const access& touched) const;
  void add_accesses(const footprint& accesses, id stream, position place, const std::function<bool(position)>& follows);

  session& session_;
  const memory_map& memory_;
  footprint_reader& reader_;
  buffer_lookup buffer_at_;
  std::unordered_map<launch_origin, history_ptr, origin_hash> histories_;
  std::size_t bytes_ = 0; // Of those.
  buffer_users users_{session_.model};
};

} // namespace races
