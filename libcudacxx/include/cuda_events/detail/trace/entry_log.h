// A recorder's entries, packed.

#pragma once

#include <cuda_events/trace_entry.h>

#include <array>
#include <deque>
#include <memory>

CUDA_EVENTS_BEGIN_DETAIL

// Touching fresh memory is most of what it costs to keep an entry. Records and waits repeat but for their ids and
// times, so each keeps only those, and shares the rest with an earlier one: a fifth of the memory.
class entry_log
{
public:
  void append(const trace_entry& entry)
  {
    if (const auto* record = std::get_if<record_entry>(&entry))
    {
      append_shared(*record, 0);
      return;
    }
    if (const auto* wait = std::get_if<wait_entry>(&entry))
    {
      if (const auto length = static_cast<std::uint64_t>((wait->end - wait->time).count()); length <= UINT32_MAX)
      {
        append_shared(*wait, static_cast<std::uint32_t>(length));
        return;
      }
    }
    append_whole(entry);
  }

  // The copy stays where it is, and may be changed, until clear().
  trace_entry& append_whole(const trace_entry& entry)
  {
    const std::uint32_t pattern = add_pattern(entry);
    add_row().pattern           = pattern | whole;
    return patterns_.back();
  }

  [[nodiscard]] std::vector<trace_entry> unpack() const
  {
    std::vector<trace_entry> entries;
    entries.reserve(size());
    for (std::size_t index = 0; index < size_; ++index)
    {
      const row& each    = (*blocks_[index / block_size])[index % block_size];
      trace_entry& entry = entries.emplace_back(patterns_[each.pattern & ~whole]);
      if ((each.pattern & whole) != 0)
      {
        continue;
      }
      if (auto* wait = std::get_if<wait_entry>(&entry))
      {
        each.restore(*wait);
        wait->end = each.time + host_time::duration{each.length};
      }
      else
      {
        each.restore(*std::get_if<record_entry>(&entry));
      }
    }
    return entries;
  }

  [[nodiscard]] std::size_t size() const noexcept
  {
    return size_;
  }

  // Whether another entry is sure to fit.
  [[nodiscard]] bool has_room(std::size_t cap) const noexcept
  {
    return size() < cap && size() < whole / 2;
  }

  void clear() noexcept
  {
    blocks_.clear();
    size_ = 0;
    patterns_.clear();
    recent_ = {};
  }

private:
  static constexpr std::uint32_t whole = 1U << 31U; // The pattern is the entry.

  struct row
  {
    host_time time;
    std::uint64_t event_id;
    std::uint32_t length; // Of a wait.
    std::uint32_t pattern;

    template <class Entry>
    void restore(Entry& entry) const noexcept
    {
      entry.time     = time;
      entry.event_id = event_id;
    }
  };

  // A deque's blocks are so small that it would allocate for every twentieth row.
  static constexpr std::size_t block_size = 1024;
  using block                             = std::array<row, block_size>;

  struct slot
  {
    trace_entry* entry;
    std::uint32_t pattern;
  };

  row& add_row()
  {
    if (CUDA_EVENTS_UNLIKELY(size_ % block_size == 0))
    {
      blocks_.push_back(std::make_unique<block>());
    }
    return (*blocks_.back())[size_++ % block_size];
  }

  std::uint32_t add_pattern(const trace_entry& entry)
  {
    patterns_.push_back(entry);
    return static_cast<std::uint32_t>(patterns_.size() - 1);
  }

  template <class Entry>
  void append_shared(const Entry& entry, std::uint32_t length)
  {
    constexpr std::uint64_t mixer = 0x9E3779B97F4A7C15;
    std::size_t hash              = entry.label.empty() ? 0 : std::hash<std::string>{}(entry.label);
    hash += static_cast<std::size_t>(std::is_same_v<Entry, wait_entry>);
    hash += (entry.stream_id << 32U) + (static_cast<std::uint64_t>(entry.thread) << 1U);
    slot& recent         = recent_[((hash * mixer) >> 56U) % recent_.size()];
    Entry* const pattern = std::get_if<Entry>(recent.entry);
    if (pattern != nullptr)
    {
      pattern->event_id = entry.event_id; // No row reads it, and now the comparison passes over it.
    }
    if (CUDA_EVENTS_UNLIKELY(pattern == nullptr || pattern->thread != entry.thread
                             || pattern->stream_id != entry.stream_id || *pattern != entry))
    {
      recent.pattern = add_pattern(entry);
      recent.entry   = &patterns_.back();
    }
    add_row() = {entry.time, entry.event_id, length, recent.pattern};
  }

  // Their items never move, so growing is no pause.
  std::vector<std::unique_ptr<block>> blocks_;
  std::deque<trace_entry> patterns_;
  std::size_t size_ = 0;
  std::array<slot, 256> recent_{};
};

CUDA_EVENTS_END_DETAIL
