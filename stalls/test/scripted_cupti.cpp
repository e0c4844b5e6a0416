// A stand-in for libcupti.so.13, through which a test tells the real collector of calls and work without a GPU.
// python/tests/scripted_cupti.py builds and drives it. Its GPU runs all work in the order of its issue.

#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace
{

// CUPTI 13.5 still names some functions that it refuses to follow.
constexpr std::string_view retired = "cuMemcpy_v2";
constexpr std::array<std::string_view, 17> names{"",
                                                 retired,
                                                 "cuLaunchKernel",
                                                 "cuLaunchKernelEx_ptsz",
                                                 "cuMemcpyAsync",
                                                 "cuMemcpyDtoH_v2",
                                                 "cuMemcpyDtoHAsync_v2",
                                                 "cuStreamSynchronize",
                                                 "cuCtxSynchronize_v2",
                                                 "cuEventRecord",
                                                 "cuEventQuery",
                                                 "cuMemAlloc_v2",
                                                 "cuMemFree_v2",
                                                 "cuLaunchHostFunc",
                                                 "cuGraphLaunch",
                                                 "cuStreamBeginCapture_v2",
                                                 "cuStreamEndCapture"};

// Every record takes the room of the largest.
union record
{
  CUpti_ActivityKernel10 kernel;
  CUpti_ActivityMemcpy6 copy;
};

struct tracer
{
  std::recursive_mutex mutex;
  CUpti_CallbackFunc callback = nullptr;
  void* callback_data         = nullptr;
  std::set<CUpti_CallbackId> followed;
  CUpti_TimestampCallbackFunc clock          = nullptr;
  CUpti_BuffersCallbackRequestFunc request   = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  bool records_work                          = false;
  std::deque<std::pair<std::uint64_t, record>> pending; // With their ends.
  std::set<std::string> kernel_names;
  std::uint64_t gpu_end     = 0;
  std::uint32_t correlation = 0;
  std::size_t dropped       = 0;
  // As in CUPTI 13.0, a flush frees a note of each copy, and the launch of a graph reads the latest all the same.
  std::vector<void*> copy_notes;
  const volatile int* latest_note = nullptr;
};

tracer& state = *new tracer;

template <class Record>
void queue(Record& fields, record& whole, std::uint32_t correlation, std::uint64_t length)
{
  fields.start = std::max(state.clock() + 5000, state.gpu_end + 1000);
  fields.end = state.gpu_end = fields.start + length;
  fields.contextId           = 1;
  fields.streamId            = 7;
  fields.correlationId       = correlation;
  state.pending.emplace_back(state.gpu_end, whole);
}

// `work` is "pinned" or "pageable" for a download, "host" for a copy on the host, or else a kernel's name.
void add_work(std::string_view work, std::uint32_t correlation, std::uint64_t length)
{
  const std::lock_guard lock{state.mutex};
  if (!state.records_work)
  {
    return;
  }
  record added{};
  if (work == "pinned" || work == "pageable" || work == "host")
  {
    added.copy          = {};
    added.copy.kind     = CUPTI_ACTIVITY_KIND_MEMCPY;
    added.copy.copyKind = work == "host" ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOH : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    added.copy.dstKind  = work == "pinned" ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    added.copy.bytes    = 8;
    state.latest_note   = static_cast<int*>(state.copy_notes.emplace_back(std::calloc(64, sizeof(int))));
    queue(added.copy, added, correlation, length);
    return;
  }
  added.kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  added.kernel.name = state.kernel_names.emplace(work).first->c_str();
  queue(added.kernel, added, correlation, length);
}

} // namespace

extern "C"
{

  // Makes a call whose parameters begin with `object` and a null stream. If it `waits`, it lasts until the GPU is idle.
  void scripted_call(const char* name, int waits, const char* work, int microseconds, CUresult result, void* object)
  {
    const auto id = static_cast<CUpti_CallbackId>(std::find(names.begin(), names.end(), name) - names.begin());
    const std::array<void*, 2> parameters{object, nullptr};
    CUpti_CallbackData data{};
    data.functionName        = id < names.size() ? names[id].data() : name;
    data.functionParams      = parameters.data();
    data.functionReturnValue = &result;
    data.context             = reinterpret_cast<CUcontext>(&state);
    data.contextUid          = 1;
    data.correlationId       = __atomic_add_fetch(&state.correlation, 1, __ATOMIC_RELAXED);
    const auto tell          = [&](CUpti_ApiCallbackSite site) {
      data.callbackSite = site;
      if (state.callback != nullptr && state.followed.count(id) != 0)
      {
        state.callback(state.callback_data, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
      }
    };
    tell(CUPTI_API_ENTER);
    if (std::string_view{name} == "cuGraphLaunch" && state.latest_note != nullptr && state.latest_note[32] != 0)
    {
      std::abort();
    }
    if (*work != '\0')
    {
      add_work(work, data.correlationId, std::uint64_t{1000} * microseconds);
    }
    while (waits != 0 && state.clock != nullptr && state.clock() < state.gpu_end + 2000)
    {
      std::this_thread::yield();
    }
    tell(CUPTI_API_EXIT);
  }

  void scripted_drop(int count)
  {
    const std::lock_guard lock{state.mutex};
    state.dropped += count;
  }

  // NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUPTI's names are not in our style.
  CUptiResult cuptiGetResultString(CUptiResult, const char** text)
  {
    *text = "a scripted error";
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* data)
  {
    if (state.callback != nullptr)
    {
      return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    *subscriber         = reinterpret_cast<CUpti_SubscriberHandle>(&state);
    state.callback      = callback;
    state.callback_data = data;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle)
  {
    state.callback = nullptr;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiEnableCallback(std::uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId id)
  {
    if (names.at(id) == retired)
    {
      return CUPTI_ERROR_INVALID_PARAMETER;
    }
    state.followed.insert(id);
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, std::uint32_t id, const char** name)
  {
    *name = id < names.size() ? names[id].data() : nullptr;
    return *name != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
  }

  CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream, std::uint8_t, std::uint32_t* id)
  {
    *id = 7;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
  {
    state.clock = clock;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                             CUpti_BuffersCallbackCompleteFunc complete)
  {
    state.request  = request;
    state.complete = complete;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityEnable(CUpti_ActivityKind)
  {
    state.records_work = true;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityDisable(CUpti_ActivityKind)
  {
    state.records_work = false;
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityFlushAll(std::uint32_t forced)
  {
    const std::lock_guard lock{state.mutex};
    for (void* const note : std::exchange(state.copy_notes, {}))
    {
      std::free(note);
    }
    const auto is_due = [&] {
      return !state.pending.empty() && (forced != 0 || state.pending[0].first < state.clock());
    };
    while (is_due())
    {
      std::uint8_t* buffer = nullptr;
      std::size_t size     = 0;
      std::size_t most     = 0;
      std::size_t filled   = 0;
      state.request(&buffer, &size, &most);
      for (; is_due() && filled + sizeof(record) <= size; filled += sizeof(record))
      {
        std::memcpy(buffer + filled, &state.pending.front().second, sizeof(record));
        state.pending.pop_front();
      }
      state.complete(nullptr, 0, buffer, size, filled);
    }
    return CUPTI_SUCCESS;
  }

  CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t filled, CUpti_Activity** current)
  {
    std::uint8_t* const next =
      *current == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*current) + sizeof(record);
    *current = reinterpret_cast<CUpti_Activity*>(next);
    return next < buffer + filled ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
  }

  CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped)
  {
    *dropped      = state.dropped;
    state.dropped = 0;
    return CUPTI_SUCCESS;
  }

  // NOLINTEND(readability-inconsistent-declaration-parameter-name)
}
