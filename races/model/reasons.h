// Every reason for which something is not checked.

#pragma once

#include <array>
#include <cstddef>

// A row has the key of logs and reports, its kind, what is counted in the singular and any irregular plural, and the
// sentence that the count goes into. Logs store the keys, so a row stays when the collector no longer uses it.
// clang-format off
#define RACES_REASONS(X) \
  X(shared_pages, standing, "download", "", \
    "Host accesses were not watched where {} shared a page with a lock, a system call or memory that is not " \
    "pinned, or because of --host-reads=pages or a changed LD_PRELOAD.") \
  X(busy_pages, lost, "download", "", \
    "The host used the other data on the page of {} 20,000 times, so that page was no longer watched. " \
    "--host-reads=pages leaves such pages out.") \
  X(watch_limit, lost, "pinned transfer", "", \
    "Host accesses were not watched during {}, because a million, or 16,384 on separate pages, were in " \
    "flight. Each row of a copy counts as one. --host-reads=off watches none.") \
  X(host_transfers, standing, "pinned transfer", "", \
    "Host accesses were not watched during {}, because a gate, a host function, a flag or other GPU work may " \
    "rightly use the memory, or because of --host-reads=off.") \
  X(pageable, standing, "asynchronous copy", "asynchronous copies", \
    "Host accesses to the pageable memory of {} were not checked.") \
  X(managed, standing, "managed allocation", "", \
    "Host accesses to {} were not checked.") \
  X(host_kernels, standing, "launch or copy", "launches or copies", \
    "Host accesses to the managed or pinned memory of {} were watched only in part, or not at all: the host was " \
    "busy beside it, the kernel may have waited for the host, or no argument pointed there.") \
  X(allocator_blocks, standing, "caching allocator", "", \
    "The blocks of {} of an unrecognised version were not followed, so only the driver's allocations were.") \
  X(gpu_memory, lost, "launch", "launches", \
    "The checker's GPU memory was full, so it recorded only a part of {}. --gpu-memory gives it more.") \
  X(unpatched, lost, "launch", "launches", \
    "The accesses of {} were not checked, because the kernel could not be instrumented.") \
  X(failed_kernels, lost, "launch", "launches", \
    "The accesses of {} were lost, because their context failed or was destroyed.") \
  X(zero_copy, standing, "launch", "launches", \
    "Host accesses to the pinned memory that {} used directly were not checked.") \
  X(host_functions, assumed_order, "host function", "", \
    "The start of {} was taken as the host's knowledge of the earlier work, which can hide a race.") \
  X(library_uploads, between_streams, "blocking upload", "", \
    "{} inside NVIDIA's math libraries counted as complete at once.") \
  X(history, lost, "time", "", \
    "The checker reached its limit of 1 GiB of remembered accesses {}, and forgot earlier work.") \
  X(operation_limit, lost, "time", "", \
    "The checker reached its limit of two million operations that wait to be checked {}, and forgot earlier work.") \
  X(stream_limit, lost, "time", "", \
    "The checker reached its limit of 1,024 streams or graph branches that are unordered with each other {}, and " \
    "forgot earlier work.") \
  X(collectives, standing, "collective", "", \
    "The buffers of {} were not all seen, because a peer or a network card may access them directly.") \
  X(library_queries, assumed_order, "query", "queries", \
    "{} of an unrecognised version of PyTorch counted as the program's own, which can hide a race.") \
  X(allocation_history, lost, "conflict", "", \
    "The memory of {} had been reallocated too often to judge.") \
  X(textures, between_streams, "texture or surface object", "", \
    "Accesses through {} were not checked.") \
  X(arrays, between_streams, "copy", "copies", \
    "The CUDA array's side of {} was not checked.") \
  X(device_launches, standing, "module or graph", "modules or graphs", \
    "Launches from the device, in {}, were not checked.") \
  X(conditional_nodes, standing, "conditional graph node", "", \
    "The work inside {} was not checked.") \
  X(graph_nodes, lost, "graph node", "", \
    "The accesses of {} could not be checked.") \
  X(aliased_mappings, between_streams, "aliased mapping", "", \
    "Accesses through {} were not compared with those through other addresses of the same memory.") \
  X(tensor_maps, between_streams, "launch", "launches", \
    "The tensor maps of {} were built on the device or are of an unknown kind, and were not fully checked.") \
  X(inferred_stores, between_streams, "launch", "launches", \
    "The stores of {} through tensor maps were inferred, not seen.") \
  X(programmatic, standing, "programmatic launch or event", "programmatic launches or events", \
    "The order given by {} was taken to be complete, because it was not known where a kernel waits.") \
  X(ipc, standing, "IPC allocation or event", "IPC allocations or events", \
    "What other processes did with {} was not seen.") \
  X(external_semaphores, standing, "external semaphore operation", "", \
    "The order given by {} was not seen.") \
  X(unseen_order, standing, "wait", "", \
    "The write that ended {} on a value in memory was not seen.") \
  X(threads, assumed_order, "host thread", "", \
    "{} used CUDA. What one knows is taken as known to all, so another thread's query can hide a race.") \
  X(python_version, standing, "process", "processes", \
    "Python's lines are missing in {}, since the checker reads only CPython 3.10 to 3.15, and without the GIL " \
    "only 3.13 and 3.14.") \
  X(unknown_calls, lost, "operation", "", \
    "{} came from driver calls that the checker does not know.")
// clang-format on

namespace races
{

enum class coverage
{
  standing, // A limit of the method, which ordinary programs meet.
  between_streams, // One that hides nothing in a process with one stream.
  assumed_order, // The same, unless the host uses the GPU's memory.
  lost // A failure or a cap, which makes the verdict incomplete.
};

struct reason_row
{
  const char* key;
  coverage kind;
  const char* singular;
  const char* plural;
  const char* sentence;
};

// NOLINTBEGIN(bugprone-macro-parentheses): The arguments are names to declare.
#define RACES_REASON_NAME(key, ...)      key,
#define RACES_REASON_ROW(key, kind, ...) reason_row{#key, coverage::kind, __VA_ARGS__},
// NOLINTEND(bugprone-macro-parentheses)

enum class reason
{
  RACES_REASONS(RACES_REASON_NAME)
};

inline constexpr std::array reasons{RACES_REASONS(RACES_REASON_ROW)};

constexpr const char* key_of(reason why)
{
  return reasons[static_cast<std::size_t>(why)].key;
}

} // namespace races
