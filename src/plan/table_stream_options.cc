#include "plan/table_stream_options.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/options.h"
#include "types/cast.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS.INVALID_VALUE";

constexpr auto kFlags = std::to_array<std::pair<std::string_view, bool TableStreamOptions::*>>({
    {"skipChangeCommits", &TableStreamOptions::skips_changes},
    {"ignoreDeletes", &TableStreamOptions::ignores_deletes},
    {"ignoreChanges", &TableStreamOptions::ignores_changes},
    {"readChangeFeed", &TableStreamOptions::reads_change_feed},
    {"readChangeData", &TableStreamOptions::reads_change_feed},
});

Status SetOption(TableStreamOptions& options, const std::string& name, const std::string& value, const TimeZone& zone) {
  std::vector<std::string> names;
  const auto is = [&](std::string_view known) { return EqualsIgnoreCase(names.emplace_back(known), name); };
  const auto at_least = [&](int64_t least, std::optional<int64_t> number,
                            std::string_view expected) -> Result<int64_t> {
    if (const int64_t given = number.value_or(-1); given >= least) return given;
    return Fail(kInvalid, "The option {} is {}, but it must be {}.", name, Quoted(value), expected);
  };
  for (const auto& [known, flag] : kFlags) {
    if (is(known)) return ParseFlag(name, value).transform([&](bool is_on) { options.*flag = is_on; });
  }
  if ((is("startingVersion") || is("startingTimestamp")) && options.has_start())
    return Fail("DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET",
                "Give startingVersion or startingTimestamp, not both.");
  if (is("startingVersion") && EqualsIgnoreCase(value, "latest")) {
    options.starts_at_latest = true;
  } else if (is("startingVersion")) {
    options.first_version = TRY(at_least(0, ParseCount(value), "a version, or 'latest'"));
  } else if (is("startingTimestamp")) {
    options.first_micros = TRY(CastValue(value, TypeKind::kString, TypeKind::kTimestamp, zone)).integer();
  } else if (is("maxFilesPerTrigger")) {
    options.most_files = TRY(at_least(1, ParseCount(value), "a whole number above 0"));
  } else if (is("maxBytesPerTrigger")) {
    options.most_bytes = TRY(at_least(1, ParseBytes(value), "a size such as '10g'"));
  } else {
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no option of a stream from a table.{}", Quoted(name),
                Suggestion(name, names));
  }
  return {};
}

}  // namespace

Result<TableStreamOptions> BindTableStreamOptions(const SqlSource& source, const Relation& relation,
                                                  const TimeZone& zone) {
  TableStreamOptions options;
  for (const auto& [name, value] : relation.stream_options)
    TRY(source.At(name.span, SetOption(options, name.text, value.text, zone)));
  return options;
}

}  // namespace lakeload
