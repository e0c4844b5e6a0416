#include <support/driver.h>
#include <support/kernels.h>

#include <map>
#include <mutex>

namespace test
{
namespace
{
constexpr const char* kernels_ptx = R"(
.version 7.0
.target sm_50
.address_size 64

.visible .entry test_spin(.param .u64 nanoseconds)
{
  .reg .u64 %length, %until, %now;
  .reg .pred %early;
  ld.param.u64 %length, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %until, %now, %length;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %until;
  @%early bra again;
  ret;
}

.visible .entry test_trap(.param .u64 unused)
{
  trap;
}
)";

struct loaded_kernels
{
  CUfunction spin = nullptr;
  CUfunction trap = nullptr;
};

loaded_kernels kernels_of_current_context()
{
  static std::mutex loading;
  static std::map<unsigned long long, loaded_kernels> by_context;
  const std::lock_guard<std::mutex> lock{loading};
  unsigned long long id = 0;
  CU_CALL(cuCtxGetId, current_context(), &id);
  loaded_kernels& kernels = by_context[id];
  if (kernels.trap == nullptr)
  {
    const relaxed_scope relaxed;
    CUmodule module = nullptr;
    CU_CALL(cuModuleLoadData, &module, kernels_ptx);
    CU_CALL(cuModuleGetFunction, &kernels.spin, module, "test_spin");
    CU_CALL(cuModuleGetFunction, &kernels.trap, module, "test_trap");
  }
  return kernels;
}

void launch(CUfunction loaded_kernels::* kernel, CUstream stream, std::int64_t argument)
{
  const context_scope scope{context_of(stream)};
  void* arguments = &argument;
  CU_CALL(cuLaunchKernel, kernels_of_current_context().*kernel, 1, 1, 1, 1, 1, 1, 0, stream, &arguments, nullptr);
}
} // namespace

void load_kernels(CUstream stream)
{
  const context_scope scope{context_of(stream)};
  kernels_of_current_context();
}

void spin(CUstream stream, std::chrono::nanoseconds time)
{
  launch(&loaded_kernels::spin, stream, time.count());
}

void launch_too_wide(CUstream stream)
{
  const context_scope scope{context_of(stream)};
  std::int64_t time = 0;
  void* arguments   = &time;
  CU_TRY(cuLaunchKernel, kernels_of_current_context().spin, 1, 1, 1, 2048, 1, 1, 0, stream, &arguments, nullptr);
}

void trap(CUstream stream)
{
  launch(&loaded_kernels::trap, stream, 0);
}
} // namespace test
