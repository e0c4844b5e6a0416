// Entries, and the streams and nodes in them, in words.

#pragma once

#include <cuda_events/detail/text/json.h>
#include <cuda_events/detail/trace/instance_id.h>
#include <cuda_events/trace_entry.h>

#include <iterator>

CUDA_EVENTS_BEGIN_DETAIL

template <class Entry>
std::string stream_name(const Entry& entry)
{
  const char* kind = entry.stream == nullptr ? "queue " : "stream ";
  if (entry.stream == cudaStreamLegacy || entry.stream == cudaStreamPerThread)
  {
    kind = entry.stream == cudaStreamLegacy ? "legacy stream " : "per-thread stream ";
  }
  return kind + std::to_string(entry.stream_id);
}

inline std::string thread_name(int thread)
{
  return "thread " + std::to_string(thread);
}

// Only Kokkos's entries have a queue or a graph without a CUDA handle.
inline std::string device_name(int device, bool lacks_handle)
{
  const instance_id instance{device};
  return device >= 0 && (lacks_handle || instance.is_unmistakable()) ? instance.name()
                                                                     : "device " + std::to_string(device);
}

template <class Entry>
bool is_on_queue(const Entry& entry) noexcept
{
  return entry.stream == nullptr && entry.stream_id != 0;
}

inline std::string graph_name(std::uint64_t graph_id)
{
  return "graph " + std::to_string(graph_id);
}

inline std::string node_type_name(int type)
{
  static constexpr const char* names[] = {"kernel",
                                          "memcpy",
                                          "memset",
                                          "host function",
                                          "child graph",
                                          "empty",
                                          "event wait",
                                          "event record",
                                          "semaphore signal",
                                          "semaphore wait",
                                          "allocation",
                                          "free",
                                          "memory operations",
                                          "conditional",
                                          "memcpy batch",
                                          nullptr,
                                          "reserved",
                                          "external engine",
                                          "fabric copy batch"};
  const bool is_known = type >= 0 && type < static_cast<int>(std::size(names)) && names[type] != nullptr;
  return is_known ? names[type] : "type " + std::to_string(type);
}

// What a wait without a traced record is for.
inline const char* unbound_subject(const wait_entry& wait) noexcept
{
  if (wait.never_recorded)
  {
    return "an event never recorded";
  }
  return wait.host_signalled ? "a host event" : "an event with no traced record";
}

// What the pictures and the findings call a fence.
inline std::string fence_title(const wait_entry& fence)
{
  return fence_label(fence).empty() ? "fence" : "fence: " + std::string{fence_label(fence)};
}

inline std::string fenced_name(const wait_entry& fence)
{
  return instance_id{fence.device}.fenced_name();
}

inline std::string address_text(const void* address)
{
  char text[24];
  static_cast<void>(std::snprintf(text, sizeof text, "%p", address));
  return text;
}

inline std::string label_text(std::string_view label)
{
  return label.empty() ? std::string{} : ' ' + json_string(label);
}

template <class Entry>
std::string place_text(const Entry& entry)
{
  return stream_name(entry) + " of " + device_name(entry.device, is_on_queue(entry));
}

inline std::string describe(const record_entry& entry)
{
  return "record " + std::to_string(entry.event_id) + label_text(entry.label) + " on " + place_text(entry)
       + (entry.captured ? ", captured" : "");
}

inline std::string describe(const wait_entry& entry)
{
  if (is_fence(entry))
  {
    return "fence" + label_text(fence_label(entry)) + " of " + fenced_name(entry) + ", "
         + duration_text(entry.end - entry.time);
  }
  const std::string subject = entry.event_id != 0 ? "record " + std::to_string(entry.event_id) : unbound_subject(entry);
  if (!entry.on_host())
  {
    return place_text(entry) + " waits for " + subject + (entry.captured ? ", captured" : "");
  }
  return (entry.asynchronous ? "callback waits for " : "host waits for ") + subject
       + (entry.completed ? ", " : ", gave up after ") + duration_text(entry.end - entry.time);
}

inline std::string describe(const region_entry& entry)
{
  return "region" + label_text(entry.label) + " on " + place_text(entry) + ", " + duration_text(entry.duration);
}

inline std::string describe(const graph_create_entry& entry)
{
  return "create " + graph_name(entry.graph_id) + label_text(entry.label) + " on "
       + device_name(entry.device, entry.graph == nullptr);
}

inline std::string describe(const graph_add_node_entry& entry)
{
  std::string text = "add " + (node_type_name(entry.type) + (" node " + address_text(entry.node)))
                   + label_text(entry.label) + " to " + graph_name(entry.graph_id)
                   + (entry.predecessors.empty() ? " as a root" : " after");
  for (const void* predecessor : entry.predecessors)
  {
    text.append(" ").append(address_text(predecessor));
  }
  return text;
}

inline std::string describe(const graph_instantiate_entry& entry)
{
  return "instantiate " + graph_name(entry.graph_id) + " on " + device_name(entry.device, entry.graph == nullptr);
}

inline std::string describe(const graph_submit_entry& entry)
{
  return "submit " + graph_name(entry.graph_id) + label_text(entry.label) + " to " + place_text(entry)
       + (entry.event_id != 0 ? " as record " + std::to_string(entry.event_id) : std::string{});
}

inline std::string describe_any(const trace_entry& entry)
{
  return std::visit([](const auto& one) { return describe(one); }, entry);
}

CUDA_EVENTS_END_DETAIL
