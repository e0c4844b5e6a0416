// JSON values as text. Writers build strings, so that no stream's locale or flags can reach a number.

#pragma once

#include <cuda_events/detail/text/units.h>

#include <string_view>
#include <utility>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

// The length of the UTF-8 character at the start of `text`, which is not empty; 0 if it is malformed.
inline std::size_t utf8_length(std::string_view text) noexcept
{
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80)
  {
    return 1;
  }
  const std::size_t length = 2 + static_cast<std::size_t>(lead >= 0xE0) + static_cast<std::size_t>(lead >= 0xF0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length)
  {
    return 0;
  }
  unsigned point = lead & (0x7FU >> length);
  for (std::size_t index = 1; index < length; ++index)
  {
    const auto next = static_cast<unsigned char>(text[index]);
    if ((next & 0xC0U) != 0x80)
    {
      return 0;
    }
    point = (point << 6U) | (next & 0x3FU);
  }
  const bool overlong  = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

// With U+FFFD in place of each byte that is not part of a UTF-8 character.
inline std::string valid_utf8(std::string_view text)
{
  std::string valid;
  while (!text.empty())
  {
    const std::size_t length = utf8_length(text);
    valid += length != 0 ? text.substr(0, length) : "\xEF\xBF\xBD";
    text.remove_prefix(length != 0 ? length : 1);
  }
  return valid;
}

// Quoted and escaped.
inline std::string json_string(std::string_view text)
{
  std::string quoted = "\"";
  for (const char each : valid_utf8(text))
  {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < 0x20)
    {
      constexpr std::string_view digits = "0123456789abcdef";
      quoted.append("\\u00").append(1, digits[byte / 16]).append(1, digits[byte % 16]);
      continue;
    }
    if (each == '"' || each == '\\')
    {
      quoted += '\\';
    }
    quoted += each;
  }
  return quoted + '"';
}

// For a table or a line of text, which no label may break.
inline std::string escaped(std::string_view text)
{
  const std::string quoted = json_string(text);
  return quoted.substr(1, quoted.size() - 2);
}

// The same with only the control characters escaped.
inline std::string printable(std::string_view text)
{
  std::string shown;
  for (const char each : text)
  {
    shown += static_cast<unsigned char>(each) < 0x20 ? escaped({&each, 1}) : std::string(1, each);
  }
  return shown;
}

// For a table, where every row is padded to the longest name: the two ends of a long text, cut between characters.
inline std::string shortened(std::string_view text)
{
  constexpr std::size_t longest = 100;
  if (text.size() <= longest)
  {
    return std::string{text};
  }
  const auto start_of_character = [&](std::size_t at) {
    for (int back = 0; back < 3 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U; ++back)
    {
      --at;
    }
    return at;
  };
  return std::string{text.substr(0, start_of_character(64))}.append("...").append(
    text.substr(start_of_character(text.size() - 30)));
}

// `null` for what JSON has no number for.
inline std::string json_number(double value, int decimals)
{
  return std::isfinite(value) ? fixed(value, decimals) : "null";
}

// Keys, each with a value that is JSON already.
using json_fields = std::vector<std::pair<std::string, std::string>>;

inline std::string json_object(const json_fields& fields)
{
  std::string text;
  for (const auto& [key, value] : fields)
  {
    text += (text.empty() ? "" : ",") + json_string(key) + ':' + value;
  }
  return '{' + text + '}';
}

CUDA_EVENTS_END_DETAIL
