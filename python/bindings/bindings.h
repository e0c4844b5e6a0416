// What the parts of the module cuda_events._native share. _native.pyi documents its functions.
#pragma once

#include "gil.h"

#include <cuda_events/detail/driver/stream_calls.h>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <cstdint>

namespace bindings
{
namespace events = cuda_events;
namespace detail = cuda_events::detail;

using seconds = std::chrono::duration<double>;

// A default stream's handle means nothing without a device, which Python gives if it knows it.
using python_stream = std::pair<std::uintptr_t, std::optional<int>>;

// While it lives, a default stream's handle means that of its device.
class stream_scope
{
public:
  explicit stream_scope(const python_stream& stream)
      : handle_(reinterpret_cast<cudaStream_t>(stream.first))
      , scope_(detail::is_created(handle_) || !stream.second ? nullptr : context_for(*stream.second), std::nothrow)
  {
    detail::check_status(scope_.outcome(), operation);
  }

  [[nodiscard]] cudaStream_t get() const noexcept
  {
    return handle_;
  }

  [[nodiscard]] int device() const
  {
    return detail::device_of(detail::context_of(handle_, operation), operation);
  }

private:
  static constexpr const char* operation = "find a stream's device";

  // Null if the current context will do.
  static detail::context context_for(int device)
  {
    const bool fits = detail::has_usable_context(operation)
                   && detail::device_of(detail::current_context(operation), operation) == device;
    return fits ? nullptr : detail::primary_context(device, operation);
  }

  cudaStream_t handle_;
  detail::context_scope scope_;
};

void bind_measure(nb::module_& module);
void bind_race_model(nb::module_& module);
void bind_stall_model(nb::module_& module);
void bind_stopwatch(nb::module_& module);
void bind_waits(nb::module_& module);
} // namespace bindings
