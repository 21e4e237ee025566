#include <cstdint>
#include <cstdlib>
#include <string>
#include <tuple>

#include "types/text/text_rules.h"
#include "types/text/value_text.h"

using lakeload::Conversion;
using lakeload::TypeKind;

// The input is a text and perhaps, after a line end, a pattern.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const lakeload::TimeZone kZone = *lakeload::TimeZone::Named("America/New_York");
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view text = input.substr(0, input.find('\n'));
  lakeload::TextRules rules{.zone = kZone};
  if (text.size() < size) {
    const auto pattern = lakeload::DatetimePattern::Compile(input.substr(text.size() + 1));
    if (!pattern) return 0;
    rules.date_pattern = rules.timestamp_pattern = *pattern;
  }
  for (const Conversion conversion : {Conversion::kExact, Conversion::kInferred, Conversion::kCast}) {
    rules.conversion = conversion;
    for (const TypeKind kind : {TypeKind::kDate, TypeKind::kTimestampNtz, TypeKind::kTimestamp}) {
      const auto value = lakeload::ParseText(text, kind, rules);
      if (!value || value->is_null()) continue;
      if (rules.timestamp_pattern && kind == TypeKind::kTimestamp)
        std::ignore = rules.timestamp_pattern->Print(value->integer(), kZone);
      const auto again =
          lakeload::ParseText(lakeload::ValueToText(*value, kind), kind, {.conversion = Conversion::kCast});
      if (again && *again != *value) std::abort();
    }
  }
  return 0;
}
