#include "records.h"

namespace races
{
namespace
{

template <class Number>
std::string number(Number value)
{
  return std::to_string(static_cast<std::uint64_t>(value));
}

template <class Enum>
std::string word_for(Enum value, std::initializer_list<const char*> words)
{
  return json_text(words.begin()[static_cast<std::size_t>(value)]);
}

std::string side(const checker& model, const work& task, access_kind kind)
{
  return json_object({
    {"access",
     word_for(kind,
              {"read",
               "write",
               "atomic_read",
               "atomic_write",
               "inferred_write",
               "possible_read",
               "partial_read",
               "read",
               "write",
               "atomic_read",
               "atomic_write"})},
    {"kind",
     word_for(task.kind,
              {"kernel", "copy", "memset", "allocation", "free", "host", "host_change", "host_free", "block_free"})},
    {"name", json_text(model.text_of(task.name))},
    {"stream", number(task.stream)},
    {"stream_name", json_text(model.text_of(task.stream_name))},
    {"range", json_text(model.text_of(task.range))},
    {"graph_launch", number(task.graph_launch)},
    {"launch_site", number(task.launch_site)},
    {"site", number(task.site)},
    {"tick", number(task.place.tick)},
    {"remembered", number((task.traits & is_remembered) != 0)},
  });
}

std::string describe(const checker& model, const allocation& memory)
{
  return json_object({
    {"address", number(memory.range.begin)},
    {"size", number(memory.range.size())},
    {"site", number(memory.site)},
    {"stream", number(memory.stream)},
    {"requested", number(memory.requested)},
    {"segment_of", json_text(model.text_of(memory.segment_of))},
    {"memory", word_for(memory.memory, {"device", "pinned", "managed", "stream_ordered", "constant"})},
    {memory.memory == memory_kind::constant ? "variable" : "allocator", json_text(model.text_of(memory.allocator))},
  });
}

std::string last_wait(const conflict& pair)
{
  if (pair.second->waits && pair.grid_wait == grid_wait_fault::none && pair.first->kind != work_kind::block_free
      && pair.first->stream != host_stream)
  {
    for (const wait_note& note : *pair.second->waits)
    {
      if (note.stream == pair.first->stream || note.stream == 0)
      {
        return json_object({{"site", number(note.site)}, {"record_site", number(note.record_site)}});
      }
    }
  }
  return "null";
}

std::string finding_line(const checker& model, std::size_t index)
{
  const conflict& pair = model.findings()[index].example;
  return record_line(
    "finding",
    {
      {"id", number(index + 1)},
      {"hazard",
       word_for(
         pair.type,
         {"use after free", "use before allocation", "read after write", "write after write", "write after read"})},
      {"doubt",
       word_for(pair.reservation,
                {"",
                 "inferred_store",
                 "kernel_flags",
                 "unseen_order",
                 "constant_read",
                 "not_reused",
                 "guessed_footprint",
                 "earlier_test"})},
      {"grid_wait", word_for(pair.grid_wait, {"", "missing", "late"})},
      {"through_chain", number(pair.through_chain)},
      {"kernel_site", number(pair.kernel_site)},
      {"first", side(model, *pair.first, pair.first_access)},
      {"second", side(model, *pair.second, pair.second_access)},
      {"address", number(pair.address)},
      {"bytes", number(pair.bytes)},
      {"allocation", pair.memory ? describe(model, *pair.memory) : "null"},
      {"later_allocation", pair.later_memory ? describe(model, *pair.later_memory) : "null"},
      {"reused", number(pair.is_reused)},
      {"last_wait", last_wait(pair)},
      {"behind", number(model.findings()[index].behind)},
    });
}

std::string by_reason(const std::map<std::string, std::uint64_t>& counts)
{
  record_fields fields;
  for (const auto& [reason, count] : counts)
  {
    fields.emplace_back(reason, number(count));
  }
  return json_object(fields);
}

std::string totals_line(const checker& model)
{
  const totals& counts      = model.counts();
  const std::string checked = json_object({
    {"kernels", number(counts.kernels)},
    {"marked_kernels", number(counts.marked_kernels)},
    {"copies", number(counts.copies)},
    {"memsets", number(counts.memsets)},
    {"graph_launches", number(counts.graph_launches)},
    {"host_transfers", number(counts.host_transfers)},
    {"streams", number(counts.streams)},
  });
  record_fields places;
  for (const auto& [reason, sites] : model.unchecked().places())
  {
    std::vector<std::string> rows;
    for (const auto& [site, count] : sites)
    {
      rows.push_back(json_object({{"site", number(site)}, {"count", number(count)}}));
    }
    places.emplace_back(reason, json_array(rows));
  }
  return record_line("totals",
                     {{"checked", checked},
                      {"unchecked", by_reason(counts.unchecked)},
                      {"harmless", by_reason(model.unchecked().harmless())},
                      {"places", json_object(places)},
                      {"in_flight", number(model.in_flight())}});
}

template <class Numbers>
std::vector<std::string> numbers(const Numbers& values)
{
  std::vector<std::string> texts(values.size());
  std::transform(values.begin(), values.end(), texts.begin(), number<std::uint64_t>);
  return texts;
}

} // namespace

std::string record_line(const operation& op)
{
  record_fields fields{{"op", json_text(operation_names.at(static_cast<std::size_t>(op.kind)))}};
  for_each_number(op, [&](const char* key, auto value) {
    if (value != decltype(value){})
    {
      fields.emplace_back(key, number(value));
    }
  });
  if (!op.text.empty())
  {
    fields.emplace_back("text", json_text(op.text));
  }
  if (!op.after.empty())
  {
    fields.emplace_back("after", json_array(numbers(op.after)));
  }
  std::vector<std::string> accesses;
  for (const access& each : op.accesses)
  {
    std::vector<std::string> parts = each.mask ? numbers(*each.mask) : std::vector<std::string>{};
    parts.insert(parts.begin(), {number(each.kind), number(each.range.begin), number(each.range.size())});
    accesses.push_back(json_array(parts));
  }
  if (!accesses.empty())
  {
    fields.emplace_back("accesses", json_array(accesses));
  }
  return record_line("op", std::move(fields));
}

std::string result_records::updates(const checker& model)
{
  std::string lines;
  for (; reported_sites_ < model.ordering_sites().size() && has_new_findings(model); ++reported_sites_)
  {
    lines += record_line("ordering_site", {{"site", number(model.ordering_sites()[reported_sites_])}});
  }
  while (has_new_findings(model))
  {
    lines += finding_line(model, reported_counts_.size());
    reported_counts_.push_back(1);
  }
  for (; reported_waits_ < model.shared_waits().size(); ++reported_waits_)
  {
    const shared_wait& wait = model.shared_waits()[reported_waits_];
    lines += record_line("shared_wait",
                         {{"finding", number(wait.finding)},
                          {"owner", number(wait.owner)},
                          {"place", word_for(wait.place, {"before", "after"})}});
  }
  for (std::size_t index = 0; index < reported_counts_.size(); ++index)
  {
    if (const std::uint64_t count = model.findings()[index].count; count != reported_counts_[index])
    {
      reported_counts_[index] = count;
      lines += record_line("count", {{"finding", number(index + 1)}, {"count", number(count)}});
    }
  }
  if (std::string line = totals_line(model); line != reported_totals_)
  {
    lines += line;
    reported_totals_ = std::move(line);
  }
  return lines;
}

} // namespace races
