// The reference: when each kernel, copy and memset ran, by CUPTI's activity records.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include <cupti.h>

class profiler
{
public:
  struct activity
  {
    std::uint64_t start;
    std::uint64_t end;
  };

  //! From now on CUPTI perturbs the process, so take every other time first.
  profiler()
  {
    check(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
    for (const auto kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET})
    {
      check(cuptiActivityEnable(kind));
    }
  }

  //! All that ran since the last call, in order, but for the library's own work.
  [[nodiscard]] std::vector<activity> take() const
  {
    check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    const std::lock_guard<std::mutex> guard{lock_};
    std::sort(seen_.begin(), seen_.end(), [](activity left, activity right) { return left.start < right.start; });
    return std::exchange(seen_, {});
  }

private:
  static void check(CUptiResult status)
  {
    if (status != CUPTI_SUCCESS)
    {
      const char* text = "CUPTI failed";
      cuptiGetResultString(status, &text);
      throw std::runtime_error{text};
    }
  }

  static void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records)
  {
    *size         = std::size_t{1} << 22U;
    *buffer       = new std::uint8_t[*size];
    *most_records = 0;
  }

  // These are the oldest forms that CUDA 12.0 has; later ones add fields only at the end.
  static void CUPTIAPI read_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t filled)
  {
    const std::lock_guard<std::mutex> guard{lock_};
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;)
    {
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      {
        const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
        if (std::string_view{kernel->name}.rfind("cuda_events_", 0) != 0)
        {
          seen_.push_back({kernel->start, kernel->end});
        }
      }
      else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      {
        const auto* copy = reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
        seen_.push_back({copy->start, copy->end});
      }
      else if (const auto* set = reinterpret_cast<const CUpti_ActivityMemset4*>(record); set->value != 0)
      {
        seen_.push_back({set->start, set->end}); // The workloads set ones; only the cache's flush sets zeros.
      }
    }
    delete[] buffer;
  }

  static inline std::mutex lock_;
  static inline std::vector<activity> seen_;
};
