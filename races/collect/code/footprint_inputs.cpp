#include "footprint_inputs.h"

#include "backward_slice.h"

#include <array>
#include <functional>
#include <numeric>
#include <set>
#include <string>

#include <fnmatch.h>

namespace races
{
namespace
{

// The tensor cores' kernels pass tiles and their coordinates through one shared memory, where we cannot tell them
// apart. But the functions of cuBLAS, cuDNN and NCCL are defined by their arguments.
bool is_of_library(std::string_view kernel)
{
  const std::array patterns{"nvjet_*",
                            "sm[0-9]*_xmma_*",
                            "cutlass3x_*",
                            "_ZN8cublasLt*",
                            "cudnn_generated_*",
                            "_ZN5cudnn*",
                            "_ZN[0-9][0-9]c*__5x_cudnn*",
                            "ncclDevKernel*",
                            "_Z[0-9][0-9]ncclDevKernel*"};
  const std::string name{kernel};
  return std::any_of(
    patterns.begin(), patterns.end(), [&](const char* each) { return fnmatch(each, name.c_str(), 0) == 0; });
}

// Where the bank of addresses has those of the math library's tables.
std::set<std::int64_t> math_tables(const cubin& image)
{
  std::set<std::int64_t> offsets;
  for (const auto& [offset, symbol] : image.relocations(".nv.constant4"))
  {
    if (symbol.rfind("__cudart_", 0) == 0)
    {
      offsets.insert(static_cast<std::int64_t>(offset));
    }
  }
  return offsets;
}

// The driver's functions, such as that for an assertion, are called through a register or have no code here.
bool calls_other_code(const cubin& image, const std::string& section)
{
  const std::map<std::uint64_t, std::string_view> references = image.relocations(section);
  return std::any_of(references.begin(), references.end(), [&](const auto& each) {
    const std::string other = ".text." + std::string{each.second};
    return other != section && !image.section(other).empty();
  });
}

std::optional<std::vector<operands>> operands_in(const std::vector<instruction>& code)
{
  constexpr int in_prologue  = 2;
  const auto moves_frame     = [](const instruction& each) { return each.sets(stack_pointer); };
  const auto points_to_frame = [&](const instruction& each) {
    const std::optional<operands> found =
      each.is_arithmetic() && !moves_frame(each) ? operands_of(each, {}) : std::nullopt;
    return found && std::count(found->inputs.begin(), found->inputs.end(), stack_pointer) != 0;
  };
  const stack_frame frame{std::count_if(code.begin(), code.end(), moves_frame) <= in_prologue,
                          std::any_of(code.begin(), code.end(), points_to_frame)};
  std::vector<operands> all;
  all.reserve(code.size());
  for (const instruction& each : code)
  {
    std::optional<operands> found = operands_of(each, frame);
    if (!found)
    {
      return std::nullopt;
    }
    all.push_back(std::move(*found));
  }
  return all;
}

class kernel_slices
{
public:
  kernel_slices(const std::vector<instruction>& code, std::vector<operands> all, std::vector<basic_block> blocks)
      : code_(code)
      , operands_(std::move(all))
      , blocks_(std::move(blocks))
  {}

  // `first_byte` is the offset of the arguments in their bank.
  [[nodiscard]] footprint_inputs inputs(std::int64_t first_byte, const std::set<std::int64_t>& math_tables) const
  {
    index_list accesses = where(all(), [&](std::size_t index) { return !operands_[index].address.empty(); });
    // A sine reads a table of the math library's for large angles only. Nothing writes that.
    const index_list tables = reaching(where(accesses, [&](std::size_t index) { return loads(index); }),
                                       table_addresses(math_tables),
                                       slice_kind::values,
                                       512)
                                .certain;
    accesses                = where(accesses, [&](std::size_t index) { return !contains(tables, index); });

    // A count that comes with a fence, and is only compared, tells which block is the last, whatever the data.
    const bool has_fence = std::any_of(code_.begin(), code_.end(), std::mem_fn(&instruction::is_fence));
    const index_list effects =
      where(all(), [&](std::size_t index) { return contains(accesses, index) || code_[index].is_grid_wait(); });
    const slice deciding     = slice_from(effects, slice_kind::with_control);
    const slice addresses    = slice_from(accesses, slice_kind::values);
    const index_list data    = where(in(deciding), [&](std::size_t index) {
      return loads(index) && (!operands_[index].counts || !has_fence || addresses[index] != 0);
    });
    const index_list outputs = where(accesses, [&](std::size_t index) { return stores(index); });
    const index_list direct =
      where(accesses, [&](std::size_t index) { return loads(index) && operands_[index].is_address_whole; });
    constexpr std::size_t most_steps = 50'000;
    const search_result steered      = reaching(accesses, data, slice_kind::with_control, most_steps / code_.size());
    footprint_inputs found{words_in(deciding, first_byte),
                           words_in(slice_from(data, slice_kind::values), first_byte),
                           words_in(slice_from(steered.possible, slice_kind::values), first_byte),
                           words_in(slice_from(outputs, slice_kind::values), first_byte),
                           words_in(slice_from(direct, slice_kind::copies), first_byte)};
    const auto has_map = [&](std::size_t index) { return operands_[index].has_tensor_map; };
    found.scalars.has_others |= !where(accesses, has_map).empty();
    if (has_endless_part() || !where(in(deciding), [&](std::size_t index) {
                                 return operands_[index].is_opaque || has_map(index);
                               }).empty())
    {
      found.data.has_others = found.targets.has_others = true;
    }
    found.targets.has_others |= !where(steered.possible, has_map).empty();
    return found;
  }

private:
  // Of instructions, in ascending order.
  using index_list = std::vector<std::size_t>;

  struct search_result
  {
    index_list certain;
    index_list possible; // With those that were not looked at.
  };

  static bool contains(const index_list& list, std::size_t index)
  {
    return std::binary_search(list.begin(), list.end(), index);
  }

  static index_list where(const index_list& list, const std::function<bool(std::size_t)>& matches)
  {
    index_list found;
    std::copy_if(list.begin(), list.end(), std::back_inserter(found), matches);
    return found;
  }

  [[nodiscard]] index_list all() const
  {
    index_list list(code_.size());
    std::iota(list.begin(), list.end(), 0);
    return list;
  }

  [[nodiscard]] bool loads(std::size_t index) const
  {
    return operands_[index].loads_global;
  }

  [[nodiscard]] bool stores(std::size_t index) const
  {
    return operands_[index].stores_global;
  }

  [[nodiscard]] slice slice_from(const index_list& accesses, slice_kind kind) const
  {
    std::vector<bool> starts(code_.size());
    std::for_each(accesses.begin(), accesses.end(), [&](std::size_t index) { starts[index] = true; });
    return accesses.empty() ? slice(code_.size()) : backward_slice(operands_, blocks_, starts, kind);
  }

  [[nodiscard]] index_list in(const slice& needed) const
  {
    return where(all(), [&](std::size_t index) { return needed[index] != 0; });
  }

  // We cannot tell what decides whether its accesses run.
  [[nodiscard]] bool has_endless_part() const
  {
    return std::any_of(blocks_.begin(), blocks_.end(), [&](const basic_block& block) {
      const auto accesses_memory = [](const operands& each) { return !each.address.empty(); };
      return !block.can_end
          && std::any_of(operands_.data() + block.begin, operands_.data() + block.end, accesses_memory);
    });
  }

  [[nodiscard]] index_list table_addresses(const std::set<std::int64_t>& tables) const
  {
    return where(all(), [&](std::size_t index) {
      const std::optional<constant_operand> read = code_[index].constant(addresses_bank);
      return read && !read->index && tables.count(read->offset) != 0;
    });
  }

  // The accesses whose slices have one of the `sources`. They are found by halving, with at most that many slices.
  [[nodiscard]] search_result
  reaching(const index_list& accesses, const index_list& sources, slice_kind kind, std::size_t tries) const
  {
    search_result found;
    for (std::vector<index_list> groups(sources.empty() ? 0 : 1, accesses); !groups.empty();)
    {
      const index_list group = std::move(groups.back());
      groups.pop_back();
      if (tries == 0)
      {
        found.possible.insert(found.possible.end(), group.begin(), group.end());
        continue;
      }
      --tries;
      const slice needed = slice_from(group, kind);
      if (std::none_of(sources.begin(), sources.end(), [&](std::size_t index) { return needed[index] != 0; }))
      {
        continue;
      }
      if (group.size() == 1)
      {
        found.certain.push_back(group.front());
        found.possible.push_back(group.front());
        continue;
      }
      const auto middle = group.begin() + static_cast<std::ptrdiff_t>(group.size() / 2);
      groups.emplace_back(middle, group.end());
      groups.emplace_back(group.begin(), middle);
    }
    return found;
  }

  // One instruction may load several arguments, each into a register of its own.
  [[nodiscard]] argument_part words_in(const slice& needed, std::int64_t first_byte) const
  {
    argument_part words;
    for (const std::size_t index : in(needed))
    {
      const std::optional<constant_operand>& read = operands_[index].parameter;
      words.has_others = words.has_others || (read && read->index) || operands_[index].is_opaque;
      for (std::size_t byte = 0; read && !read->index && read->offset >= first_byte && byte < read->size; ++byte)
      {
        if (!operands_[index].only_loads_parameter || ((needed[index] >> (byte / 4)) & 1U) != 0)
        {
          const std::size_t at = read->offset - first_byte + byte;
          words.masks.resize(std::max(words.masks.size(), (at / 8) + 1));
          words.masks[at / 8] |= std::uint64_t{0xFF} << (8 * (at % 8));
        }
      }
    }
    return words;
  }

  const std::vector<instruction>& code_;
  std::vector<operands> operands_;
  std::vector<basic_block> blocks_;
};

} // namespace

footprint_inputs footprint_inputs_of(const cubin& image, std::string_view kernel)
{
  if (is_of_library(kernel))
  {
    return {{{}, true}, {}, {}};
  }
  constexpr unsigned parameter_bank              = 0x0A;
  const std::string section                      = ".text." + std::string{kernel};
  const std::vector<instruction> code            = decode(image.section(section), image.architecture());
  const std::vector<std::uint32_t> bank          = image.attribute(kernel, parameter_bank);
  std::optional<std::vector<operands>> all       = operands_in(code);
  std::optional<std::vector<basic_block>> blocks = blocks_of(image, kernel, code);
  if (!all || !blocks || bank.size() < 2 || calls_other_code(image, section))
  {
    return {};
  }
  footprint_inputs found =
    kernel_slices{code, std::move(*all), std::move(*blocks)}.inputs(bank[1] & 0xFFFFU, math_tables(image));
  if (const std::size_t size = bank[1] >> 16U; found.scalars.has_others && size <= most_plain_bytes)
  {
    found.scalars.masks.assign((size + 7) / 8, ~std::uint64_t{0});
  }
  return found;
}

} // namespace races
