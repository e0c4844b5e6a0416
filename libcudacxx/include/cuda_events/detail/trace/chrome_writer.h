// Writes a timeline in Chrome's trace event format.

#pragma once

#include <cuda_events/detail/text/write.h>
#include <cuda_events/detail/trace/timeline.h>

#include <ostream>

CUDA_EVENTS_BEGIN_DETAIL

class chrome_writer
{
public:
  chrome_writer(std::ostream& out, const std::vector<trace_entry>& entries)
      : out_(out)
      , entries_(entries)
      , records_(entries)
      , timeline_(entries, records_)
  {}

  void write(std::size_t dropped)
  {
    text_ = R"({"version":1,"displayTimeUnit":"ns","otherData":{"generator":"cuda-events","dropped":)"
          + std::to_string(dropped) + R"(},"traceEvents":[)";
    name_tracks();
    for (std::size_t position = 0; position < entries_.size(); ++position)
    {
      std::visit([&](const auto& one) { write_entry(one, position); }, entries_[position]);
    }
    text_ += "\n]}\n";
    flush();
  }

private:
  // A device, or none for the host, and whether its tracks are queues: Kokkos's Serial instance 1 is not CUDA's
  // device 1.
  using process = std::pair<std::optional<int>, bool>;

  void name_tracks()
  {
    const std::vector<process> owners = processes_of_tracks();
    std::map<process, std::size_t> processes;
    for (const process& each : owners)
    {
      processes.emplace(each, 0);
    }
    std::size_t last_id = 0;
    for (auto& [each, id] : processes)
    {
      id = ++last_id;
      name(
        "process_name", R"("pid":)" + std::to_string(id), each.first ? device_name(*each.first, each.second) : "host");
    }
    for (std::size_t index = 0; index < owners.size(); ++index)
    {
      track_ids_.push_back(R"("pid":)" + std::to_string(processes[owners[index]]) + R"(,"tid":)"
                           + std::to_string(++last_id));
      name("thread_name", track_ids_.back(), timeline_.tracks[index].name);
    }
  }

  [[nodiscard]] std::vector<process> processes_of_tracks() const
  {
    std::vector<process> owners;
    owners.reserve(timeline_.tracks.size());
    for (const track& each : timeline_.tracks)
    {
      owners.emplace_back(each.device, false);
    }
    for (std::size_t position = 0; position < entries_.size(); ++position)
    {
      const auto on_queue            = [&](const auto* entry) { return entry != nullptr && is_on_queue(*entry); };
      const trace_entry* const entry = &entries_[position];
      if (on_queue(std::get_if<record_entry>(entry)) || on_queue(std::get_if<wait_entry>(entry))
          || on_queue(std::get_if<graph_submit_entry>(entry)))
      {
        owners[timeline_.slices[position].track].second = true;
      }
    }
    return owners;
  }

  // In brackets, since Perfetto puts the pid or tid after a name, and most of ours end in a number already.
  void name(const char* what, const std::string& ids, const std::string& text)
  {
    begin_event(R"("ph":"M",)", what);
    text_.append(",").append(ids).append(R"(,"args":{"name":)").append(json_string('[' + text + ']')).append("}}");
  }

  void write_entry(const record_entry& record, std::size_t position)
  {
    write_slice(timeline_.slices[position],
                "record",
                record.label.empty() ? "record" : record.label,
                event_argument(record) + flag("captured", record.captured)
                  + flag("gpu_time", record.reached.base != 0));
  }

  void write_entry(const wait_entry& wait, std::size_t position)
  {
    if (is_fence(wait)) // It is a host wait for no record, so readers that know no fences still draw it.
    {
      write_slice(timeline_.slices[position],
                  "host_wait",
                  fence_title(wait),
                  R"("event_id":0,"captured":false,"completed":true,"fence":true,"label":)"
                    + json_string(fence_label(wait)) + R"(,"instance":)" + json_string(fenced_name(wait)));
      return;
    }
    std::string subject             = records_.label_of(wait);
    subject                         = wait.event_id == 0 ? unbound_subject(wait) : subject;
    const char* const host_category = wait.asynchronous ? "async_wait" : "host_wait";
    write_slice(timeline_.slices[position],
                wait.on_host() ? host_category : "wait",
                subject.empty() ? "wait" : "wait for " + subject,
                event_argument(wait) + flag("captured", wait.captured) + flag("completed", wait.completed));
    const std::optional<std::size_t> record = records_.position_of(wait);
    const slice& whole                      = timeline_.slices[position];
    // If the host gave up before the GPU got there, the arrow would point back in time.
    if (record && timeline_.slices[*record].begin < whole.end)
    {
      // Perfetto draws an arrow from the slice that begins first, which a host wait may well do.
      const slice last{whole.track, whole.end - 1, whole.end};
      if (wait.on_host())
      {
        write_slice(last, "wait_end", wait.completed ? "done" : "gave up", event_argument(wait));
      }
      write_arrow(timeline_.slices[*record], last);
    }
  }

  void write_entry(const region_entry& region, std::size_t position)
  {
    write_slice(timeline_.slices[position], "region", region.label, R"("thread":)" + std::to_string(region.thread));
  }

  template <class GraphEntry>
  void write_entry(const GraphEntry& entry, std::size_t position)
  {
    write_slice(
      timeline_.slices[position], "graph", describe(entry), R"("graph_id":)" + std::to_string(entry.graph_id));
  }

  template <class Entry>
  static std::string event_argument(const Entry& entry)
  {
    return R"("event_id":)" + std::to_string(entry.event_id);
  }

  static std::string flag(const char* key, bool value)
  {
    return std::string{",\""} + key + (value ? "\":true" : "\":false");
  }

  void write_slice(const slice& span, const char* category, const std::string& title, const std::string& arguments)
  {
    begin_event(R"("ph":"X",)", title);
    locate(category, span.track, span.begin);
    text_.append(R"(,"dur":)").append(microseconds(span.end - span.begin));
    text_.append(R"(,"args":{)").append(arguments).append("}}");
  }

  void write_arrow(const slice& record, const slice& wait)
  {
    const std::string id = R"(,"id":)" + std::to_string(++last_arrow_) + '}';
    begin_event(R"("ph":"s",)", "dependency");
    locate("dependency", record.track, record.begin);
    text_ += id;
    begin_event(R"("ph":"f","bp":"e",)", "dependency");
    locate("dependency", wait.track, wait.begin);
    text_ += id;
  }

  void begin_event(const char* phase, std::string_view title)
  {
    if (text_.size() > 1U << 16U)
    {
      flush();
    }
    text_.append(separator_).append(phase).append(R"("name":)").append(json_string(title));
    separator_ = ",\n{";
  }

  void locate(const char* category, std::size_t on, std::int64_t time)
  {
    text_.append(R"(,"cat":")").append(category).append("\",").append(track_ids_[on]);
    text_.append(R"(,"ts":)").append(microseconds(time - timeline_.origin));
  }

  // Exact, which a double is not after some months. The argument is not negative.
  static std::string microseconds(std::int64_t time_ns)
  {
    std::string fraction = std::to_string(1000 + (time_ns % 1000));
    fraction[0]          = '.';
    return std::to_string(time_ns / 1000) + fraction;
  }

  void flush()
  {
    write_text(out_, text_);
    text_.clear();
  }

  std::ostream& out_;
  const std::vector<trace_entry>& entries_;
  const record_index records_;
  const timeline timeline_;
  std::vector<std::string> track_ids_;
  std::string text_;
  const char* separator_    = "\n{";
  std::uint64_t last_arrow_ = 0;
};

CUDA_EVENTS_END_DETAIL
