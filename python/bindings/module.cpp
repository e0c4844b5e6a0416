// The module cuda_events._native, and its translation of errors.
#include "bindings.h"

#include <cuda_events/version.h>

namespace bindings
{
namespace
{
void translate_error(const std::exception_ptr& thrown, void* /*payload*/)
{
  try
  {
    std::rethrow_exception(thrown);
  }
  catch (const events::event_error& error)
  {
    // Python has keywords where C++ has the fields of a struct.
    const nb::object text =
      nb::bytes(error.what()).attr("decode")("utf-8", "replace").attr("replace")("measure_options::", "");
    const nb::object type = nb::module_::import_("cuda_events._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(text, static_cast<int>(error.status())).ptr());
  }
}
} // namespace
} // namespace bindings

NB_MODULE(_native, module)
{
  nanobind::set_leak_warnings(false); // A daemon thread's objects are never freed.
  nanobind::register_exception_translator(bindings::translate_error);
  module.attr("version") =
    nanobind::make_tuple(CUDA_EVENTS_VERSION_MAJOR, CUDA_EVENTS_VERSION_MINOR, CUDA_EVENTS_VERSION_PATCH);
  bindings::bind_measure(module);
  bindings::bind_race_model(module);
  bindings::bind_stall_model(module);
  bindings::bind_stopwatch(module);
  bindings::bind_waits(module);
}
