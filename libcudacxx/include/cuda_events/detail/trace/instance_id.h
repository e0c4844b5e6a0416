// The number by which Kokkos Tools name an execution space instance, and which its entries have as their device.
//
// From the top it has 8 bits for the back end, 7 for the GPU and 17 for the instance. Traces are printed by code that
// does not include Kokkos, so we unpack it ourselves.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <iterator>
#include <string>

CUDA_EVENTS_BEGIN_DETAIL

class instance_id
{
public:
  constexpr explicit instance_id(int packed) noexcept
      : packed_(static_cast<unsigned>(packed))
  {}

  // Serial is back end 0, so its ids look like the numbers of CUDA devices. No other's do.
  [[nodiscard]] constexpr bool is_unmistakable() const noexcept
  {
    return packed_ > below_back_end;
  }

  // Kokkos leaves the GPU out when it reports a fence. The instance's number is unique without it.
  [[nodiscard]] constexpr int as_fenced() const noexcept
  {
    return static_cast<int>(is_copy_stream() ? packed_ : packed_ & ~gpu_bits);
  }

  // What a fence of all the back end's instances reports.
  [[nodiscard]] constexpr int all_instances() const noexcept
  {
    return static_cast<int>(packed_ & ~below_back_end);
  }

  [[nodiscard]] std::string name() const
  {
    const unsigned gpu = (packed_ & gpu_bits) >> 17U;
    return back_end() + " instance " + std::to_string(packed_ & instance_bits)
         + (gpu != 0 ? " on device " + std::to_string(gpu) : std::string{});
  }

  // Two values of the instance have a meaning of their own in a fence.
  [[nodiscard]] std::string fenced_name() const
  {
    if (is_copy_stream())
    {
      return "the " + back_end() + " copy stream";
    }
    return (packed_ & below_back_end) == 0 ? "all " + back_end() + " instances" : name();
  }

private:
  static constexpr unsigned instance_bits  = 0x01'FFFF;
  static constexpr unsigned gpu_bits       = 0xFE'0000;
  static constexpr unsigned below_back_end = gpu_bits | instance_bits;

  [[nodiscard]] constexpr bool is_copy_stream() const noexcept
  {
    return (packed_ & below_back_end) == below_back_end;
  }

  [[nodiscard]] std::string back_end() const
  {
    static constexpr const char* names[] = {
      "Serial", "OpenMP", "Cuda", "HIP", "OpenMPTarget", "HPX", "Threads", "SYCL", "OpenACC", "NextSilicon"};
    const unsigned index = packed_ >> 24U;
    return "Kokkos " + (index < std::size(names) ? names[index] : "back end " + std::to_string(index));
  }

  unsigned packed_;
};

CUDA_EVENTS_END_DETAIL
