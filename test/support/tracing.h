// Reading what the library traces and writes, the latter with real parsers.
#pragma once

#include <support/library.h>

#include <cuda_events/recorder.h>

#include <unistd.h>

#include <cstdlib>
#include <locale>
#include <sstream>

namespace test
{
//! The entries of one type.
template <class Entry>
std::vector<Entry> entries_of(const events::recorder& trace)
{
  std::vector<Entry> found;
  for (const events::trace_entry& entry : trace.entries())
  {
    if (const auto* one = std::get_if<Entry>(&entry))
    {
      found.push_back(*one);
    }
  }
  return found;
}

//! What `command` prints when given a file that holds `text`. Skips the test if the program is not installed.
inline std::string read_with(std::vector<std::string> command, const std::string& text)
{
  if (run({"sh", "-c", "command -v \"$0\"", command[0]}).status != 0)
  {
    SKIP(command[0] + " is not installed");
  }
  std::string path = P_tmpdir "/cuda-events-XXXXXX";
  const int file   = mkstemp(path.data());
  REQUIRE(file >= 0);
  const bool written = write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  close(file);
  command.push_back(path);
  const outcome result = run(command);
  unlink(path.c_str());
  INFO(result.output << "\nfrom:\n" << text.substr(0, 4000));
  REQUIRE((written && result.status == 0));
  return result.output;
}

//! What Python's `statements` print of `json`, which they find parsed in `doc`.
inline std::string read_json(const std::string& json, const std::string& statements)
{
  const std::string load = "import decimal, json, sys\n"
                           "doc = json.load(open(sys.argv[1], encoding='utf-8'), parse_float=decimal.Decimal)\n";
  return read_with({"python3", "-X", "utf8", "-c", load + statements}, json);
}

//! A stream that would print 1234.5 as 1.2.3.4,5, and in hexadecimal if it could.
inline std::ostringstream awkward_stream()
{
  struct commas : std::numpunct<char>
  {
    char do_decimal_point() const override
    {
      return ',';
    }
    char do_thousands_sep() const override
    {
      return '.';
    }
    std::string do_grouping() const override
    {
      return "\1";
    }
  };
  std::ostringstream out;
  out.imbue(std::locale{std::locale::classic(), new commas});
  out << std::hex << std::showpos;
  return out;
}

inline const std::string awkward_label = "say \"hi\" \\N\n<b>&amp;</b>\t\xC3\xA9 \xFF\\";
//! The same, with the byte that is not UTF-8 replaced.
inline const std::string awkward_label_as_read = "say \"hi\" \\N\n<b>&amp;</b>\t\xC3\xA9 \xEF\xBF\xBD\\";
} // namespace test
