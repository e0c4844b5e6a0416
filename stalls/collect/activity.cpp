#include "activity.h"

#include <atomic>
#include <cstdlib>
#include <utility>

namespace stalls
{
namespace
{

std::atomic<activity*> receiver{nullptr};

// CUPTI returns a buffer only when all its work has finished. Small ones come soon, and a killed process loses little.
void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records)
{
  constexpr std::size_t bytes = std::size_t{1} << 18U;
  *buffer                     = static_cast<std::uint8_t*>(std::malloc(bytes));
  *size                       = *buffer != nullptr ? bytes : 0;
  *most_records               = 0;
}

work_kind kind_of(const CUpti_ActivityMemcpy6& copy)
{
  switch (copy.copyKind)
  {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return copy.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? work_kind::pageable_upload : work_kind::upload;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return copy.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? work_kind::pageable_download : work_kind::download;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return work_kind::host_copy;
    default:
      return work_kind::device_copy;
  }
}

} // namespace

void activity::start(CUpti_TimestampCallbackFunc clock, std::vector<CUpti_ActivityKind> kinds)
{
  receiver = this;
  clock_   = clock;
  origin_  = static_cast<nanoseconds>(clock());
  kinds_   = std::move(kinds);
  cupti_.check(cupti_.register_clock(clock), "use a clock");
  cupti_.check(cupti_.register_buffers(lend_buffer, read_buffer), "use buffers");
  for (const CUpti_ActivityKind kind : kinds_)
  {
    cupti_.check(cupti_.enable(kind), "trace the GPU's work");
  }
}

void activity::stop()
{
  for (const CUpti_ActivityKind kind : std::exchange(kinds_, {}))
  {
    cupti_.disable(kind);
  }
}

void activity::set_limits(gpu_limits limits)
{
  const std::lock_guard lock{mutex_};
  limits_ = std::move(limits);
}

activity_batch activity::take(bool all)
{
  cupti_.flush(all ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  const std::lock_guard lock{mutex_};
  return std::exchange(batch_, {});
}

void activity::read_buffer(
  CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t, std::size_t filled)
{
  activity& self      = *receiver;
  std::size_t dropped = 0;
  self.cupti_.dropped_records(context, stream, &dropped);
  const std::lock_guard lock{self.mutex_};
  self.batch_.dropped += dropped;
  try
  {
    for (CUpti_Activity* record = nullptr; self.cupti_.next_record(buffer, filled, &record) == CUPTI_SUCCESS;)
    {
      self.read(*record);
    }
  }
  catch (const std::bad_alloc&)
  {
    ++self.batch_.dropped;
  }
  std::free(buffer);
}

template <class Record>
work& activity::add(work_kind kind, const Record& record)
{
  const bool has_ended = record.start != 0 && record.end >= record.start;
  work& added          = batch_.works.emplace_back();
  added.kind           = kind;
  added.correlation    = record.correlationId;
  added.start          = has_ended ? static_cast<nanoseconds>(record.start) - origin_ : 0;
  added.duration       = has_ended ? static_cast<nanoseconds>(record.end - record.start) : -1;
  added.device         = record.deviceId;
  added.context        = record.contextId;
  added.stream         = record.streamId;
  return added;
}

// Later versions of CUPTI add fields only at the end of these records.
void activity::read(const CUpti_Activity& record)
{
  switch (record.kind)
  {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel10&>(record);
      work& added        = add(work_kind::kernel, kernel);
      added.name         = number_of(kernel.name != nullptr ? kernel.name : "");
      added.size         = blocks_of(kernel);
      added.share        = limits_.share_of(kernel);
      break;
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      add(work_kind::graph, reinterpret_cast<const CUpti_ActivityGraphTrace2&>(record)).share = whole_gpu;
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
    {
      const auto& set                  = reinterpret_cast<const CUpti_ActivityMemset4&>(record);
      add(work_kind::memset, set).size = static_cast<number>(set.bytes);
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    {
      const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy6&>(record);
      work& added      = add(kind_of(copy), copy);
      added.size       = static_cast<number>(copy.bytes);
      if (added.kind == work_kind::host_copy && added.duration > 0) // CUPTI's times include the wait for the stream.
      {
        added.start += std::exchange(added.duration, 0);
      }
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
    {
      const auto& copy                       = reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record);
      add(work_kind::device_copy, copy).size = static_cast<number>(copy.bytes);
      break;
    }
    default:
      break;
  }
}

number activity::number_of(const char* name)
{
  if (const auto known = numbers_.find(name); known != numbers_.end())
  {
    return known->second;
  }
  batch_.new_names.emplace_back(name);
  const std::string& kept = names_.emplace_back(name);
  return numbers_[kept]   = static_cast<number>(names_.size());
}

} // namespace stalls
