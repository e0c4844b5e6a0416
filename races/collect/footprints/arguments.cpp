#include "arguments.h"

#include <cstring>

namespace races
{

std::vector<std::uint64_t> kernel_arguments::scalars() const
{
  std::vector<std::uint64_t> words((bytes.size() + sizeof(void*) - 1) / sizeof(void*));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<unsigned char*>(words.data()));
  for (const pointer_argument& each : pointers)
  {
    words[each.word] = 1;
  }
  return words;
}

std::uint64_t kernel_arguments::hash() const
{
  const std::vector<std::uint64_t> words = scalars();
  return std::accumulate(words.begin(), words.end(), std::uint64_t{1}, device::mix) | 1U;
}

const pointer_argument* kernel_arguments::pointer_at(std::uint32_t word) const
{
  const auto found =
    std::partition_point(pointers.begin(), pointers.end(), [&](const auto& each) { return each.word < word; });
  return found != pointers.end() && found->word == word && !found->memory.range.empty() ? &*found : nullptr;
}

argument_reader::layout argument_reader::parameters_of(CUfunction function)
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
  return parameters_[function] = std::make_shared<const std::vector<parameter>>(std::move(found));
}

std::vector<unsigned char> argument_reader::argument_bytes(const layout& parameters, void** pointers, void** extra)
{
  std::vector<unsigned char> bytes;
  if (pointers != nullptr)
  {
    bytes.reserve(parameters->empty() ? 0 : parameters->back().offset + parameters->back().size);
    for (const parameter& each : *parameters)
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

std::vector<void*> argument_reader::pointers_into(std::vector<unsigned char>& bytes, CUfunction function)
{
  const layout parameters = parameters_of(function);
  for (const parameter& each : *parameters)
  {
    bytes.resize(std::max(bytes.size(), each.offset + each.size));
  }
  std::vector<void*> pointers;
  for (const parameter& each : *parameters)
  {
    pointers.push_back(&bytes[each.offset]);
  }
  return pointers;
}

kernel_arguments argument_reader::inspect(CUfunction function, void** pointers, void** extra)
{
  const layout parameters = parameters_of(function);
  kernel_arguments found{argument_bytes(parameters, pointers, extra), {}};
  const auto is_in_large_structure = [&](std::size_t offset) {
    return found.bytes.size() > most_plain_bytes
        && std::none_of(parameters->begin(), parameters->end(), [&](const parameter& each) {
             return offset - each.offset < each.size && each.size <= most_plain_bytes;
           });
  };
  found.pointers.reserve(4);
  const auto lock = session_.lock();
  for (std::uint32_t word = 0; word < found.bytes.size() / sizeof(void*); ++word)
  {
    std::uint64_t address = 0;
    std::memcpy(&address, &found.bytes[word * sizeof address], sizeof address);
    if (const std::optional<buffer> memory = memory_.may_be_allocated(address) ? buffer_at_(address) : std::nullopt)
    {
      found.pointers.push_back({word, address, *memory, is_in_large_structure(word * sizeof address)});
    }
  }
  return found;
}

} // namespace races
