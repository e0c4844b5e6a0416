// The host cost of the core's calls, beside the driver's, the runtime's and those of NVIDIA's core.

#include <cuda.h>

#include "../allocations.h"
#include "../harness.h"
#include "cases.h"

namespace
{
// Not through our own table, so that the floor owes nothing to the code under test.
template <class Function>
Function* driver_function(const char* name)
{
  void* const address = ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), name);
  if (address == nullptr)
  {
    throw std::runtime_error{std::string{"the driver lacks "} + name};
  }
  return reinterpret_cast<Function*>(address);
}

// The same operations through a C API, on the current context, with no error checks.
template <class Create, class Destroy, class Record, class Query, class Sync, class Wait, class QueryStream>
core_cases c_cases(operands with,
                   Create create,
                   Destroy destroy,
                   Record record,
                   Query query,
                   Sync sync,
                   Wait wait,
                   QueryStream query_stream)
{
  const auto with_new_event = [=](auto use) {
    return bench::repeat([=] {
      cudaEvent_t event = nullptr;
      create(&event, cudaEventDisableTiming);
      use(event);
      destroy(event);
    });
  };
  return {bench::repeat([=] { record(with.event, with.other); }),
          bench::repeat([=] { query(with.event); }),
          bench::repeat([=] { sync(with.event); }),
          bench::repeat([=] { wait(with.stream, with.event, 0); }),
          with_new_event([](cudaEvent_t) {}),
          with_new_event([=](cudaEvent_t event) { record(event, with.stream); }),
          with_new_event([=](cudaEvent_t event) {
            record(event, with.other);
            wait(with.stream, event, 0);
          }),
          bench::repeat([=] { query_stream(with.stream); })};
}

struct row
{
  const char* name;
  core_cases::batch core_cases::* which;
};

void compare_calls()
{
  const cuda::stream stream{cuda::device_ref{0}};
  const cuda::stream other{cuda::device_ref{0}};
  const cuda::event event{other};
  cudaSetDevice(0);
  const operands with{stream.get(), other.get(), event.get()};

  const core_cases contenders[] = {our_cases(with),
                                   c_cases(with,
                                           driver_function<decltype(cuEventCreate)>("cuEventCreate"),
                                           driver_function<decltype(cuEventDestroy)>("cuEventDestroy_v2"),
                                           driver_function<decltype(cuEventRecord)>("cuEventRecord"),
                                           driver_function<decltype(cuEventQuery)>("cuEventQuery"),
                                           driver_function<decltype(cuEventSynchronize)>("cuEventSynchronize"),
                                           driver_function<decltype(cuStreamWaitEvent)>("cuStreamWaitEvent"),
                                           driver_function<decltype(cuStreamQuery)>("cuStreamQuery")),
                                   c_cases(with,
                                           cudaEventCreateWithFlags,
                                           cudaEventDestroy,
                                           cudaEventRecord,
                                           cudaEventQuery,
                                           cudaEventSynchronize,
                                           cudaStreamWaitEvent,
                                           cudaStreamQuery),
                                   nvidia_cases(with)};
  const row rows[]              = {{"event.record(stream)", &core_cases::record},
                                   {"event.is_done()", &core_cases::is_done},
                                   {"event.sync()", &core_cases::sync},
                                   {"stream.wait(event)", &core_cases::wait_event},
                                   {"event{device}", &core_cases::construct_on_device},
                                   {"event{stream}", &core_cases::construct_on_stream},
                                   {"stream.wait(stream)", &core_cases::wait_stream},
                                   {"stream.is_done()", &core_cases::stream_is_done}};

  std::vector<std::vector<std::string>> table{
    {"ns a call", "ours", "driver", "runtime", "NVIDIA's", "/ driver", "/ NVIDIA's", "allocations"}};
  for (const row& each : rows)
  {
    std::vector<bench::batch> batches;
    for (const core_cases& cases : contenders)
    {
      batches.push_back(cases.*each.which);
    }
    const std::vector<double> time = bench::interleave(batches, [&] {
      stream.sync();
      other.sync();
    });
    const long allocations         = bench::allocations_in([&] { batches[0](1000); });
    const double over_driver       = time[0] / time[1];
    const double over_nvidia       = time[0] / time[3];
    table.push_back({each.name,
                     bench::fixed(time[0], 0),
                     bench::fixed(time[1], 0),
                     bench::fixed(time[2], 0),
                     bench::fixed(time[3], 0),
                     bench::times(over_driver),
                     bench::times(over_nvidia),
                     std::to_string(allocations)});
  }
  bench::print_table(table);
}
} // namespace

int main()
{
  return bench::run(compare_calls);
}
