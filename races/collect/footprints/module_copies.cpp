#include "module_copies.h"

#include <thread>
#include <utility>

namespace races
{

void module_copies::add(const Sanitizer_ResourceModuleData& module)
{
  constexpr std::size_t most_bytes = std::size_t{1} << 30U;
  const auto lock                  = session_.lock();
  if (module.pCubin != nullptr && image_bytes_ + module.cubinSize <= most_bytes)
  {
    image_bytes_ += module.cubinSize;
    copies_[module.module] =
      std::make_shared<module_copy>(module_copy{module.context, {module.pCubin, module.cubinSize}});
  }
}

// The driver holds its locks now, so the copy is unloaded with the next load.
void module_copies::forget(CUmodule module)
{
  const auto lock = session_.lock();
  attributes_.clear();
  if (const auto entry = copies_.extract(module))
  {
    image_bytes_ -= entry.mapped()->image.size();
    if (entry.mapped()->handle != nullptr)
    {
      unused_.push_back(entry.mapped());
    }
  }
}

void module_copies::forget(CUcontext context)
{
  const auto lock = session_.lock();
  for (auto at = copies_.begin(); at != copies_.end();)
  {
    if (const auto current = at++; current->second->context == context)
    {
      forget(current->first);
    }
  }
  unused_.erase(
    std::remove_if(unused_.begin(), unused_.end(), [&](const auto& each) { return each->context == context; }),
    unused_.end());
}

void module_copies::analyse(loaded_kernel& kernel)
{
  auto lock        = session_.lock();
  const auto found = copies_.find(kernel.module->handle);
  if (kernel.inputs || found == copies_.end())
  {
    return;
  }
  const std::shared_ptr<module_copy> module = found->second;
  lock.unlock();
  footprint_inputs inputs = footprint_inputs_of(cubin{module->image}, kernel.name);
  lock.lock();
  if (!kernel.inputs)
  {
    kernel.inputs = std::move(inputs);
  }
}

// Libraries set the same value before each launch.
void module_copies::set_attribute(const void* handle, int attribute, int value)
{
  const auto lock         = session_.lock();
  const auto [at, is_new] = attributes_.try_emplace({handle, attribute}, value);
  attributes_version_ += is_new || std::exchange(at->second, value) != value ? 1 : 0;
}

void module_copies::begin_issuing()
{
  for (++issuing_threads_; is_loading_; ++issuing_threads_)
  {
    --issuing_threads_;
    const std::lock_guard<std::mutex> until_loaded{loading_};
  }
}

void module_copies::end_issuing()
{
  --issuing_threads_;
}

// The calling thread is issuing work too.
bool module_copies::wait_until_alone()
{
  constexpr int tries = 40;
  for (int done = 0; done < tries && issuing_threads_ > 1; ++done)
  {
    std::this_thread::sleep_for(std::chrono::microseconds{25});
  }
  return issuing_threads_ <= 1;
}

void module_copies::load(loaded_kernel& kernel)
{
  const std::shared_ptr<module_copy> module = session_.with_lock([&] {
    const auto found = copies_.find(kernel.module->handle);
    return found != copies_.end() && !found->second->has_failed && !session_.model().may_hold_a_stream() ? found->second
                                                                                                         : nullptr;
  });
  const std::unique_lock<std::mutex> only_one{loading_, std::try_to_lock};
  if (!module || !only_one)
  {
    return;
  }
  is_loading_ = true;
  const std::shared_ptr<void> at_end{nullptr, [this](void*) { is_loading_ = false; }};
  if (!wait_until_alone() || !reader_.wait_until([&] { return !session_.model().has_polling_kernels(); }))
  {
    return;
  }
  for (const std::shared_ptr<module_copy>& each : session_.with_lock([&] { return std::exchange(unused_, {}); }))
  {
    const context_scope scope{driver_, each->context};
    driver_.cuModuleUnload(each->handle);
  }
  const context_scope scope{driver_, module->context};
  CUfunction copy = nullptr;
  const bool is_loaded =
    (module->handle != nullptr || driver_.cuModuleLoadData(&module->handle, module->image.data()) == CUDA_SUCCESS)
    && driver_.cuModuleGetFunction(&copy, module->handle, kernel.name.c_str()) == CUDA_SUCCESS
    && driver_.cuFuncLoad(copy) == CUDA_SUCCESS;
  const auto lock    = session_.lock();
  module->has_failed = !is_loaded;
  kernel.copy        = is_loaded ? copy : nullptr;
}

bool module_copies::copy_attributes(const loaded_kernel& kernel)
{
  constexpr std::array settable{CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
                                CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};
  return std::all_of(settable.begin(), settable.end(), [&](CUfunction_attribute attribute) {
    int wanted = 0;
    int given  = 0;
    return driver_.cuFuncGetAttribute(&wanted, attribute, kernel.function)
          == driver_.cuFuncGetAttribute(&given, attribute, kernel.copy)
        && (wanted == given || driver_.cuFuncSetAttribute(kernel.copy, attribute, wanted) == CUDA_SUCCESS);
  });
}

// Other threads' launches and attributes wait meanwhile, as for a load.
void module_copies::with_shared_memory(CUfunction function, int bytes, const std::function<void()>& action)
{
  constexpr CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const std::lock_guard<std::mutex> only_one{loading_};
  is_loading_ = true;
  wait_until_alone();
  if (int limit = 0; driver_.cuFuncGetAttribute(&limit, attribute, function) == CUDA_SUCCESS && limit < bytes)
  {
    driver_.cuFuncSetAttribute(function, attribute, bytes);
    action();
    driver_.cuFuncSetAttribute(function, attribute, limit);
  }
  is_loading_ = false;
}

CUfunction module_copies::copy_of(loaded_kernel& kernel)
{
  auto lock = session_.lock();
  if (kernel.copy == nullptr)
  {
    lock.unlock();
    load(kernel);
    lock.lock();
  }
  if (const std::uint64_t version = attributes_version_; kernel.copy != nullptr && kernel.copied_attributes != version)
  {
    lock.unlock();
    if (!copy_attributes(kernel))
    {
      return nullptr;
    }
    lock.lock();
    kernel.copied_attributes = version;
  }
  return kernel.copy;
}

} // namespace races
