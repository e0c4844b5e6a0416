//! @file
//! The type of the options that are functions of a stream.

#pragma once

#include <cuda/stream>

#include <cuda_events/detail/driver/config.h>

#include <functional>
#include <type_traits>
#include <utility>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Holds a copy of any function that takes a stream, as a `cuda::stream_ref` or a `cudaStream_t`; or nothing.
class stream_function
{
public:
  //! Holds nothing.
  stream_function() = default;

  //! Holds nothing.
  stream_function(std::nullptr_t) noexcept {}

  //! Holds `function`.
  template <class Function, std::enable_if_t<std::is_invocable_v<Function&, ::cuda::stream_ref>, int> = 0>
  stream_function(Function function)
      : function_(std::move(function))
  {}

  //! Holds `function`, which will be given the stream's handle.
  template <class Function,
            std::enable_if_t<std::conjunction_v<std::negation<std::is_invocable<Function&, ::cuda::stream_ref>>,
                                                std::is_invocable<Function&, ::cudaStream_t>>,
                             long> = 0>
  stream_function(Function function)
      : function_(
          [takes_handle = std::move(function)](::cuda::stream_ref stream) mutable { takes_handle(stream.get()); })
  {}

  //! Whether it holds a function.
  [[nodiscard]] explicit operator bool() const noexcept
  {
    return static_cast<bool>(function_);
  }

  //! Calls the function, if it holds one.
  void operator()(::cuda::stream_ref stream) const
  {
    if (function_)
    {
      function_(stream);
    }
  }

private:
  std::function<void(::cuda::stream_ref)> function_;
};

CUDA_EVENTS_END_NAMESPACE
