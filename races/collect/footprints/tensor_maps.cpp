#include "tensor_maps.h"

#include <cstring>
#include <numeric>

namespace races
{
namespace
{

using device::tensor_map;

// Without the address, which cuTensorMapReplaceAddress may change.
std::uint64_t shape_of(const tensor_map& map)
{
  return std::accumulate(map.words + 2, map.words + 15, std::uint64_t{0}, device::mix);
}

byte_range bounds_of(const tensor_map& map)
{
  std::uint64_t size = map.element_size();
  for (unsigned dimension = 0; dimension < map.rank(); ++dimension)
  {
    size += (map.extent(dimension) - 1) * map.stride(dimension);
  }
  return {map.base(), map.base() + size};
}

bool looks_like_a_map(const tensor_map& map)
{
  constexpr unsigned alignment = 16;
  const bool is_tiled          = !map.is_im2col();
  bool plausible               = map.base() % alignment == 0 && map.is_plain() && map.words[13] != 0
                              && map.box(0) * map.element_size() % alignment == 0
                              && (is_tiled ? map.words[15] == 0 : map.rank() >= 3);
  for (unsigned dimension = map.rank(); dimension < tensor_map::most_dimensions; ++dimension)
  {
    plausible = plausible && map.extent(dimension) == 1 && (!is_tiled || map.box(dimension) == 1);
  }
  return plausible;
}

// With steps or padding, an im2col store covers only a part of its tensor.
bool stores_densely(const tensor_map& map)
{
  return !map.is_im2col() || (map.words[14] == 0 && map.step(1) == 1 && map.step(2) == 1 && map.step(3) == 1);
}

// Nothing if it has too many rows.
footprint bytes_of(const tensor_map& map, access_kind kind)
{
  std::vector<std::pair<std::uint64_t, std::uint64_t>> dimensions; // The stride and the extent.
  for (unsigned dimension = 0; dimension < map.rank(); ++dimension)
  {
    if (map.extent(dimension) > 1 && map.stride(dimension) != 0)
    {
      dimensions.emplace_back(map.stride(dimension), map.extent(dimension));
    }
  }
  std::sort(dimensions.begin(), dimensions.end());
  std::uint64_t row_bytes = map.element_size();
  std::vector<std::uint64_t> rows{map.base()};
  for (const auto& [stride, extent] : dimensions)
  {
    constexpr std::uint64_t most_rows = 1U << 20U;
    if (rows.size() == 1 && stride <= row_bytes)
    {
      row_bytes += (extent - 1) * stride;
    }
    else if (rows.size() * extent > most_rows)
    {
      return {};
    }
    else
    {
      for (std::size_t index = 0, inner = rows.size(); index < inner * (extent - 1); ++index)
      {
        rows.push_back(rows[index] + stride);
      }
    }
  }
  footprint accesses;
  for (const std::uint64_t row : rows)
  {
    add_range(accesses, kind, {row, row + row_bytes});
  }
  return accesses;
}

// A word that is also updated atomically is no output, but a counter by which the kernel's blocks share their work.
bool has_output(const footprint& accesses)
{
  constexpr std::uint64_t widest_counter = 8;
  const auto is_counter                  = [&](byte_range word) {
    const auto updates = [&](const access& other) { return is_atomic(other.kind) && other.range.overlaps(word); };
    return word.size() <= widest_counter && std::any_of(accesses.begin(), accesses.end(), updates);
  };
  return std::any_of(
    accesses.begin(), accesses.end(), [&](const access& each) { return writes(each.kind) && !is_counter(each.range); });
}

} // namespace

bool tensor_map_layout_holds(const driver_api& driver, CUdeviceptr memory)
{
  constexpr unsigned rank = tensor_map::most_dimensions;
  constexpr std::array<cuuint64_t, rank> extents{288, 53, 7, 9, 11};
  constexpr std::array<cuuint64_t, rank - 1> strides{0x1000, 0x40000, 0x400000, 0x3004000000};
  constexpr std::array<cuuint32_t, rank> box{32, 8, 2, 3, 5};
  constexpr std::array<cuuint32_t, rank> steps{1, 2, 1, 3, 2};
  CUtensorMap encoded{};
  const CUresult status = driver.cuTensorMapEncodeTiled(&encoded,
                                                        CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                                                        rank,
                                                        reinterpret_cast<void*>(memory),
                                                        extents.data(),
                                                        strides.data(),
                                                        box.data(),
                                                        steps.data(),
                                                        CU_TENSOR_MAP_INTERLEAVE_NONE,
                                                        CU_TENSOR_MAP_SWIZZLE_NONE,
                                                        CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  tensor_map map{};
  std::memcpy(&map, &encoded, sizeof map);
  bool holds = status == CUDA_SUCCESS && map.is_plain() && map.base() == memory && map.rank() == rank;
  for (unsigned each = 0; holds && each < rank; ++each)
  {
    holds = map.extent(each) == extents[each] && map.stride(each) == (each == 0 ? 2 : strides[each - 1])
         && map.box(each) == box[each] && map.step(each) == steps[each];
  }
  return holds;
}

std::vector<map_argument> tensor_maps::find_in(const std::vector<unsigned char>& arguments)
{
  constexpr std::size_t alignment = 16; // A map is aligned to 64 bytes, but the arguments' start is not.
  std::vector<map_argument> maps;
  const auto lock = session_.lock();
  for (std::size_t offset = 0; offset + sizeof(tensor_map) <= arguments.size(); offset += alignment)
  {
    tensor_map map{};
    std::memcpy(&map, &arguments[offset], sizeof map);
    const auto is_same = [&](const map_argument& other) { return std::memcmp(&map, &other.map, sizeof map) == 0; };
    if (looks_like_a_map(map) && memory_.find(map.base()) && std::none_of(maps.begin(), maps.end(), is_same))
    {
      maps.push_back({map, encoded_shapes_.count(shape_of(map)) != 0});
    }
  }
  return maps;
}

bool tensor_maps::add_accesses(const std::vector<map_argument>& maps, const kernel_marks& marks, operation& result)
{
  const bool other_outputs = has_output(result.accesses);
  bool complete            = !marks.status.unknown_access;
  const auto add_whole     = [&](const tensor_map& map, access_kind kind, bool is_whole) {
    const footprint bytes = is_whole ? bytes_of(map, kind) : footprint{};
    complete              = complete && !bytes.empty();
    result.accesses.insert(result.accesses.end(), bytes.begin(), bytes.end());
  };

  const std::vector<std::uint32_t>& loaded = marks.loaded_maps;
  std::vector<map_argument> unloaded;
  std::size_t loaded_arguments = 0;
  for (const map_argument& each : maps)
  {
    const auto is_same_tensor = [&](const map_argument& other) {
      return other.map.base() == each.map.base() && bounds_of(other.map).end == bounds_of(each.map).end;
    };
    if (std::find(loaded.begin(), loaded.end(), each.map.bit()) != loaded.end())
    {
      ++loaded_arguments;
      // A library's convolution reads all of its input.
      if (each.map.is_im2col())
      {
        add_whole(each.map, access_kind::read, !each.encoded_by_driver);
      }
    }
    else if ((each.encoded_by_driver || !loaded.empty())
             && std::none_of(unloaded.begin(), unloaded.end(), is_same_tensor))
    {
      unloaded.push_back(each);
      add_whole(each.map, access_kind::inferred_write, stores_densely(each.map));
    }
  }
  complete = complete && loaded_arguments >= loaded.size();
  // A kernel has some output. If it can only be this map, it is.
  if (unloaded.size() == 1 && complete && !other_outputs && !marks.status.table_full)
  {
    result.inference = unloaded.front().encoded_by_driver ? store_inference::some_part : store_inference::all;
  }
  if (!unloaded.empty())
  {
    session_.count_unchecked_in(reason::inferred_stores, result);
  }
  if (!complete)
  {
    session_.count_unchecked_in(reason::tensor_maps, result);
  }
  return complete;
}

void tensor_maps::add_encoded(const tensor_map& map)
{
  const std::uint64_t shape = shape_of(map);
  const auto lock           = session_.lock();
  encoded_shapes_.insert(shape);
}

} // namespace races
