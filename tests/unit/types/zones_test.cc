#include "support/random_values.h"
#include "support/support.h"
#include "types/text/text_rules.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// The time in UTC.
std::string Read(std::string_view text, const char* zone = "UTC", const char* pattern = nullptr,
                 Conversion conversion = Conversion::kExact) {
  TextRules rules{.conversion = conversion, .zone = Must(TimeZone::Named(zone))};
  if (pattern != nullptr) rules.timestamp_pattern = Must(DatetimePattern::Compile(pattern));
  const Parsed<Value> value = ParseText(text, TypeKind::kTimestamp, rules);
  if (!value) return value.error() == Misfit::kAmbiguousZone ? "ambiguous" : "malformed";
  return ValueToText(*value, TypeKind::kTimestamp).substr(11);
}

TEST(Zones, ANameWithOneMeaningIsAFixedOffset) {
  EXPECT_EQ(Read("2026-08-03 12:00 CEST"), "10:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 CET", "Europe/Paris"), "11:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 PST"), "20:00:00");
  EXPECT_EQ(Read("Aug 3, 2026 1:00 PM PDT", "Asia/Tokyo"), "20:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 NDT"), "14:30:00");
  EXPECT_EQ(Read("2026-08-03 12:00 XYZ"), "malformed");
}

TEST(Zones, ANameWithSeveralTakesThatOfTheStatedZone) {
  for (const char* name : {"BST", "CST", "CDT", "IST", "AST"}) {
    EXPECT_EQ(Read(Format("2026-08-03 12:00 {}", name)), "ambiguous");
    EXPECT_EQ(Read(Format("2026-08-03 12:00 {}", name), "Europe/Paris"), "ambiguous");
  }
  EXPECT_EQ(Read("2026-08-03 12:00 BST", "Europe/London"), "11:00:00");
  EXPECT_EQ(Read("2026-01-03 12:00 BST", "Europe/London"), "11:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 BST", "Asia/Dhaka"), "06:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 CST", "America/Chicago"), "18:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 CST", "Asia/Shanghai"), "04:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 IST", "Europe/Dublin"), "11:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00 IST", "+05:30"), "06:30:00");
  EXPECT_EQ(Read("2026-08-03 12:00 PST", "Asia/Manila"), "04:00:00");
}

TEST(Zones, PatternsReadNamesSoTooButCastsAsSparkDoes) {
  const char* const pattern = "dd/MM/yyyy HH:mm z";
  EXPECT_EQ(Read("03/08/2026 12:00 CEST", "UTC", pattern), "10:00:00");
  EXPECT_EQ(Read("03/08/2026 12:00 BST", "UTC", pattern), "ambiguous");
  EXPECT_EQ(Read("03/08/2026 12:00 BST", "Europe/London", pattern), "11:00:00");
  EXPECT_EQ(Read("03/08/2026 12:00 PST", "UTC", pattern, Conversion::kCast), "19:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00:00 BST", "Europe/London", nullptr, Conversion::kCast), "06:00:00");
}

TEST(Zones, OtherSpellingsWithOneReading) {
  EXPECT_EQ(Read("03-AUG-2026 01.05.09.250000 PM"), "13:05:09.25");
  EXPECT_EQ(Read("03-AUG-2026 01.05.09.000000 AM America/Chicago"), "06:05:09");
  EXPECT_EQ(Read("2026-08-03 12:00:00 America/Chicago"), "17:00:00");
  EXPECT_EQ(Read("2026-08-03 12:00:00 +0100 BST"), "11:00:00");
  EXPECT_EQ(Read("2026-08-03T12:00+02:00[Europe/Paris]"), "10:00:00");
  EXPECT_EQ(Read("Mon Aug 03 2026 12:00:00 GMT+0200 (Central European Summer Time)"), "10:00:00");
  for (const char* text : {"2026-08-03 12.50", "2026-08-03 12:00 +01 to 13:00", "2026-08-03 12:00 (local)"})
    EXPECT_EQ(Read(text), "malformed") << text;
}

TEST(Zones, ARegionReadsBackTheNamesThatItPrints) {
  RandomValues random(1);
  const DatetimePattern pattern = Must(DatetimePattern::Compile("yyyy-MM-dd HH:mm:ss z"));
  for (const char* name : {"Europe/London", "Europe/Dublin", "Europe/Lisbon", "America/Chicago", "America/Havana",
                           "America/Halifax", "America/St_Johns", "Asia/Jerusalem", "Asia/Kolkata", "Asia/Shanghai",
                           "Australia/Adelaide", "Pacific/Auckland", "Europe/Moscow", "America/Sao_Paulo"}) {
    const TimeZone zone = Must(TimeZone::Named(name));
    for (int i = 0; i < 200; ++i) {
      // From 2015 to 2030.
      const int64_t instant = static_cast<int64_t>(1'420'070'400 + random.Below(473'000'000)) * kMicrosPerSecond;
      const std::string text = pattern.Print(instant, zone);
      ASSERT_EQ(ParseText(text, TypeKind::kTimestamp, {.zone = zone}), Value(instant)) << text << " in " << name;
    }
  }
}

TEST(FilePatterns, MistypedLettersAreRefused) {
  const auto check = [](const char* text) { return CheckFilePattern(Must(DatetimePattern::Compile(text))); };
  for (const auto& [pattern, advice] : {std::pair("dd/mm/yyyy", "write MM"),
                                        {"yyyy-mm-dd HH:mm:ss", "write MM"},
                                        {"yyyy-MM-dd HH:MM:ss", "write mm"},
                                        {"yyyy-MM-DD", "write dd"},
                                        {"yyyy-MM-dd hh:mm", "write HH"},
                                        {"yyyy-MM-dd HH:mm:SS", "write ss"}})
    EXPECT_TRUE(Contains(ErrorOf(check(pattern)), advice)) << pattern;
  for (const char* pattern : {"dd/MM/yyyy", "yyyy-DDD HH:mm", "M/d/yy h:mm a", "yyyyMMdd'mm'", "HH:mm[:ss.SSS]"})
    EXPECT_TRUE(check(pattern)) << pattern;
}

}  // namespace
}  // namespace lakeload
