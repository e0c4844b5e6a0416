// Where the program met each limit of the checker, and whether a race could have hidden there.

#pragma once

#include "finding.h"

#include <deque>

namespace races
{

class blind_spots
{
public:
  explicit blind_spots(totals& counts)
      : counts_(counts)
  {}

  // `within` is the work whose own accesses were not all seen, if that is what the reason means.
  void add(const std::string& key, id site, std::uint64_t count = 1, std::optional<position> within = {});

  // For each work, when it is issued.
  void add_work(const work& task, const vector_clock& clock);

  // The host may use some of the GPU's memory, so one stream is enough for a race.
  void add_host_memory()
  {
    has_host_memory_ = true;
  }

  // Of the counts in the totals, those where no race can have hidden so far.
  [[nodiscard]] std::map<std::string, std::uint64_t> harmless() const;

  // The others, by reason and site, as far as those are known.
  [[nodiscard]] const std::map<std::string, std::map<id, std::uint64_t>>& places() const
  {
    return places_;
  }

private:
  struct spot
  {
    std::uint64_t tick;
    const std::string* key;
    id site;
    std::uint64_t count;
  };

  struct chain_state
  {
    std::uint64_t latest_work = 0;
    std::uint64_t overlapped  = 0; // No work after this tick has run beside other work.
    std::deque<spot> alone; // In work that nothing has run beside so far.
  };

  void add_place(const std::string& key, id site, std::uint64_t count);

  totals& counts_;
  std::vector<chain_state> chains_;
  std::map<std::string, std::uint64_t> alone_;
  std::map<std::string, std::map<id, std::uint64_t>> places_;
  id first_stream_          = 0;
  bool has_several_streams_ = false;
  bool has_host_memory_     = false;
};

} // namespace races
