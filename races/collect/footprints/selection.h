// Chooses which launches are marked, and gives the others a footprint from those of earlier launches.

#pragma once

#include "buffer_users.h"
#include "reader.h"
#include "variable_accesses.h"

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
  vector_clock clock;
  id newest_buffer; // No buffer with a higher number existed yet.
};

// A kernel's launches from one call site have one history.
struct launch_origin
{
  id site;
  id name;
  id module;
  bool is_dependent;
  std::uint16_t traits;
  const footprint_inputs* inputs; // It may be null, and is valid only during the launch.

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
  std::optional<predicted_footprint>
  predict(const launch_origin& origin, const kernel_arguments& arguments, id stream, bool takes_spot_check);

  // Calls `issue`, which gives the launch to the model. The result is for `learn`.
  std::shared_ptr<marked_launch> add_marked(const launch_origin& origin,
                                            const kernel_arguments& arguments,
                                            id stream,
                                            const std::function<void()>& issue);

  // The model has just been given the launch.
  void add_unmarked(const predicted_footprint& predicted, id stream);

  // `seen` needs no uses yet. Without a footprint, because a part of it was lost, nothing is learned.
  void learn(marked_launch& launch, observed_launch seen, const footprint* accesses, const footprint& early);

  // For session::on_memory_use.
  std::function<void()> prepare_operation(const operation& op);

private:
  struct origin_hash
  {
    std::size_t operator()(const launch_origin& origin) const
    {
      return device::mix(device::mix(origin.site, origin.name), origin.module);
    }
  };

  using buffer_roles = std::vector<std::pair<buffer, pointer_role>>;

  const history_ptr& history_of(const launch_origin& origin);
  [[nodiscard]] bool is_programs(const access& touched) const;
  [[nodiscard]] buffer_roles buffers_of(const footprint& accesses) const;
  void add_users(const buffer_roles& buffers, id stream, position place, const std::function<bool(position)>& follows);
  void add_latest_work(const buffer_roles& buffers, id stream);
  bool has_partner(const launch_history& history, const kernel_arguments& arguments, id stream);

  session& session_;
  const memory_map& memory_;
  footprint_reader& reader_;
  buffer_lookup buffer_at_;
  std::unordered_map<launch_origin, history_ptr, origin_hash> histories_;
  std::size_t bytes_      = 0; // Of those.
  std::uint64_t launches_ = 0;
  variable_accesses variables_{memory_};
  buffer_users users_{session_.lagging_model()};

  // What unordered work has used, as one stream sees it while the session's order stays the same.
  struct
  {
    id stream                   = 0;
    std::uint64_t order_version = 0;
    std::vector<byte_range> ranges;
  } unordered_;
};

} // namespace races
