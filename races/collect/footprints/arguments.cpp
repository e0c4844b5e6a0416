#include "arguments.h"

#include <cstring>

namespace races
{

std::vector<argument_reader::parameter> argument_reader::parameters_of(CUfunction function)
{
  if (const auto lock = session_.lock(); parameters_.count(function) != 0)
  {
    return parameters_[function];
  }
  std::vector<parameter> found;
  for (parameter next{};
       driver_.cuKernelGetParamInfo(reinterpret_cast<CUkernel>(function), found.size(), &next.offset, &next.size)
         == CUDA_SUCCESS
       || driver_.cuFuncGetParamInfo(function, found.size(), &next.offset, &next.size) == CUDA_SUCCESS;)
  {
    found.push_back(next);
  }
  const auto lock              = session_.lock();
  return parameters_[function] = found;
}

std::vector<unsigned char> argument_reader::argument_bytes(CUfunction function, void** pointers, void** extra)
{
  std::vector<unsigned char> bytes;
  if (pointers != nullptr)
  {
    for (const parameter& each : parameters_of(function))
    {
      bytes.resize(std::max(bytes.size(), each.offset + each.size));
      std::memcpy(&bytes[each.offset], *pointers++, each.size);
    }
    return bytes;
  }
  const unsigned char* buffer = nullptr;
  std::size_t size            = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
  {
    buffer = extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? static_cast<const unsigned char*>(extra[1]) : buffer;
    size   = extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE ? *static_cast<const std::size_t*>(extra[1]) : size;
  }
  return {buffer, buffer + (buffer != nullptr ? size : 0)};
}

kernel_arguments argument_reader::inspect(CUfunction function, void** pointers, void** extra)
{
  const std::vector<unsigned char> bytes = argument_bytes(function, pointers, extra);
  kernel_arguments found{maps_.find_in(bytes), {}};
  const auto lock = session_.lock();
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(void*))
  {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[offset], std::min(sizeof word, bytes.size() - offset));
    const bool is_pointer = word != 0 && memory_.find(word);
    if (is_pointer)
    {
      found.pointers.push_back(word);
    }
    found.hash = device::mix(found.hash, is_pointer ? 1 : word) | 1U;
  }
  return found;
}

} // namespace races
