// The race checker's model, which replays a log's operations, and lists the reasons for unchecked work.

#include "../../races/model/reasons.h"
#include "../../races/records/records.h"
#include "bindings.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include <exception>
#include <stdexcept>

namespace bindings
{
namespace
{

bool convert(nb::handle source, std::uint64_t& number)
{
  return nb::try_cast(source, number, false);
}

// nanobind's own conversions to containers are noexcept, so they would abort if memory ran out.
bool convert(nb::handle source, std::string& text)
{
  std::string_view view;
  const bool valid = nb::try_cast(source, view, false);
  text             = view;
  return valid;
}

template <class Element>
bool convert(nb::handle source, std::vector<Element>& elements)
{
  if (!nb::isinstance<nb::list>(source))
  {
    return false;
  }
  for (const nb::handle each : nb::borrow<nb::list>(source))
  {
    if (!convert(each, elements.emplace_back()))
    {
      return false;
    }
  }
  return true;
}

// Leaves `value` as it is if the record lacks the key.
template <class Value>
void read_field(const nb::dict& record, const char* key, Value& value)
{
  if (record.contains(key) && !convert(record[key], value))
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

nb::list reason_rows()
{
  nb::list rows;
  for (const races::reason_row& row : races::reasons)
  {
    const char* const kind = row.kind == races::coverage::lost ? "lost" : "standing";
    rows.append(nb::make_tuple(row.key, kind, row.singular, row.plural, row.sentence));
  }
  return rows;
}

struct replay
{
  explicit replay(bool keep_displaced)
  {
    if (keep_displaced)
    {
      model.keep_displaced_accesses();
    }
  }

  races::checker model;
  races::result_records results;
};

} // namespace

void bind_race_model(nb::module_& module)
{
  // The C++ runtime allocates a thread's state for exceptions at its first use, and aborts if memory has run out.
  static_cast<void>(std::current_exception());

  module.def("race_reasons", reason_rows);
  nb::class_<replay>(module, "RaceChecker")
    .def(nb::init<bool>(), nb::kw_only(), nb::arg("keep_displaced"))
    .def("apply", [](replay& self, const nb::dict& record) { self.model.apply(operation_from(record)); })
    .def("finish", [](replay& self) { self.model.finish(); })
    .def("take_records", [](replay& self) {
      const std::string lines = self.results.updates(self.model);
      return nb::bytes{lines.data(), lines.size()};
    });
}
} // namespace bindings
