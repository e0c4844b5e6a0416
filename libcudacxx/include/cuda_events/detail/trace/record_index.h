// Finds the entry that a wait is bound to.

#pragma once

#include <cuda_events/detail/trace/describe.h>

#include <unordered_map>

CUDA_EVENTS_BEGIN_DETAIL

class record_index
{
public:
  explicit record_index(const std::vector<trace_entry>& entries)
      : entries_(entries)
  {
    positions_.reserve(entries.size());
    for (std::size_t position = 0; position < entries.size(); ++position)
    {
      if (const auto* record = std::get_if<record_entry>(&entries[position]))
      {
        positions_.emplace(record->event_id, position);
      }
      else if (const auto* submit = std::get_if<graph_submit_entry>(&entries[position]))
      {
        positions_.emplace(submit->event_id, position);
      }
    }
    positions_.erase(0);
  }

  // Of the record or submit; nothing if the wait has none, or it is not among these entries.
  [[nodiscard]] std::optional<std::size_t> position_of(const wait_entry& wait) const
  {
    const auto found = positions_.find(wait.event_id);
    return found != positions_.end() ? std::optional<std::size_t>{found->second} : std::nullopt;
  }

  // Calls `use` with the record or submit at that position.
  template <class Use>
  auto visit(std::size_t position, Use use) const
  {
    const auto* record = std::get_if<record_entry>(&entries_[position]);
    return record != nullptr ? use(*record) : use(*std::get_if<graph_submit_entry>(&entries_[position]));
  }

  // The record's label or the submit's graph; empty if there is neither.
  [[nodiscard]] std::string label_of(const wait_entry& wait) const
  {
    const std::optional<std::size_t> position = position_of(wait);
    return position ? visit(*position, labeller{}) : std::string{};
  }

private:
  struct labeller
  {
    std::string operator()(const record_entry& record) const
    {
      return record.label;
    }

    std::string operator()(const graph_submit_entry& submit) const
    {
      return submit.label.empty() ? graph_name(submit.graph_id) : submit.label;
    }
  };

  const std::vector<trace_entry>& entries_;
  std::unordered_map<std::uint64_t, std::size_t> positions_;
};

CUDA_EVENTS_END_DETAIL
