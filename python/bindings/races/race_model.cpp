// The module cuda_events._race_model, which replays a log's operations.

#include "../../../races/records/records.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

namespace nb = nanobind;

namespace
{

// Leaves `value` as it is if the record lacks the key.
template <class Value>
void read_field(const nb::dict& record, const char* key, Value& value)
{
  if (record.contains(key) && !nb::try_cast(record[key], value, false))
  {
    throw std::invalid_argument{std::string{"the field \""} + key + "\" has an invalid value"};
  }
}

template <class Enum>
Enum enumerator(std::uint64_t number, const char* key)
{
  if (number >= static_cast<std::uint64_t>(Enum::count))
  {
    throw std::invalid_argument{std::string{"the field \""} + key + "\" has an unknown value"};
  }
  return static_cast<Enum>(number);
}

races::access access_from(const std::vector<std::uint64_t>& numbers)
{
  constexpr std::size_t plain = 3;
  const bool masked = numbers.size() == plain + races::block_mask{}.size() && numbers[1] == races::block_of(numbers[1])
                   && numbers[2] == races::block_size;
  if ((numbers.size() != plain && !masked) || numbers[1] + numbers[2] <= numbers[1])
  {
    throw std::invalid_argument{"an access is malformed"};
  }
  races::access touched{
    enumerator<races::access_kind>(numbers[0], "accesses"), {numbers[1], numbers[1] + numbers[2]}, nullptr};
  if (masked)
  {
    touched.mask = std::make_shared<races::block_mask>();
    std::copy(numbers.begin() + plain, numbers.end(), touched.mask->begin());
  }
  return touched;
}

races::operation operation_from(const nb::dict& record)
{
  std::string name;
  read_field(record, "op", name);
  const auto& names = races::operation_names;
  races::operation op;
  op.kind = enumerator<races::operation_kind>(std::find(names.begin(), names.end(), name) - names.begin(), "op");
  races::for_each_number(op, [&](const char* key, auto& field) {
    using type           = std::remove_reference_t<decltype(field)>;
    std::uint64_t number = 0;
    read_field(record, key, number);
    if constexpr (std::is_enum_v<type>)
    {
      field = enumerator<type>(number, key);
    }
    else
    {
      field = number;
    }
  });
  read_field(record, "text", op.text);
  read_field(record, "after", op.after);
  std::vector<std::vector<std::uint64_t>> accesses;
  read_field(record, "accesses", accesses);
  std::transform(accesses.begin(), accesses.end(), std::back_inserter(op.accesses), access_from);
  return op;
}

struct replay
{
  races::checker model;
  races::result_records results;
};

} // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): nanobind declares the parameter.
NB_MODULE(_race_model, module)
{
  nb::class_<replay>(module, "Checker")
    .def(nb::init<>())
    .def("apply", [](replay& self, const nb::dict& record) { self.model.apply(operation_from(record)); })
    .def("finish", [](replay& self) { self.model.finish(); })
    .def("take_records", [](replay& self) {
      const std::string lines = self.results.updates(self.model);
      return nb::bytes{lines.data(), lines.size()};
    });
}
// NOLINTEND(performance-unnecessary-value-param)
