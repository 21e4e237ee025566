#include "types/type_change.h"

#include "support/random_values.h"
#include "support/support.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

std::string Changed(const Value& value, const DataType& from, const DataType& to, const char* zone_name = "UTC") {
  const TimeZone zone = Must(TimeZone::Named(zone_name));
  const Result<Value> changed = ChangeType(value, from, to, zone);
  return changed ? ValueToText(*changed, to, zone) : "refused";
}

TEST(TypeChange, TakesOnlyTextThatSaysNoMoreThanItsValue) {
  for (const char* text : {"02035", "+44", "12E3", "1,200", "$5", "", "1.5", "2147483648", "n/a"})
    EXPECT_EQ(Changed(text, kString, kInt), "refused") << text;
  EXPECT_EQ(Changed(" -12", kString, kInt), "-12");
  EXPECT_EQ(Changed("3.142", kString, kDouble), "3.142");
  EXPECT_EQ(Changed("1.50e-3", kString, kDouble), "0.0015");
  EXPECT_EQ(Changed("NaN", kString, kDouble), "NaN");
  EXPECT_EQ(Changed("n/a", kString, kDouble), "refused");
  EXPECT_EQ(Changed("9007199254740993", kString, kDouble), "refused");
  EXPECT_EQ(Changed("1e-400", kString, kDouble), "refused");
  EXPECT_EQ(Changed("24.10.2026", kString, kDate), "2026-10-24");
  EXPECT_EQ(Changed("01/02/2026", kString, kDate), "refused");
  EXPECT_EQ(Changed("2026-10-24 08:30", kString, kDate), "refused");
  EXPECT_EQ(Changed("", kString, kDate), "refused");
}

TEST(TypeChange, RefusesWhatWouldNotComeBack) {
  EXPECT_EQ(Changed(int64_t{9'007'199'254'740'993}, kLong, kDouble), "refused");
  EXPECT_EQ(Changed(int64_t{INT64_MAX}, kLong, kDouble), "refused");
  EXPECT_EQ(Changed(0.1, kDouble, kFloat), "refused");
  EXPECT_EQ(Changed(0.1, kDouble, DataType::Decimal(5, 2)), "0.10");
  EXPECT_EQ(Changed(2, kInt, kBoolean), "refused");
  // Berlin's clocks show 02:30 twice on that night, and this is the second time.
  const Value repeated = int64_t{1'792'891'800} * 1'000'000;
  EXPECT_EQ(Changed(repeated, kTimestamp, kString), "2026-10-25 01:30:00");
  EXPECT_EQ(Changed(repeated, kTimestamp, kString, "Europe/Berlin"), "refused");
}

TEST(TypeChange, AnArrayChangesAsItsValuesDoAndCanBeChangedBack) {
  RandomValues random(1);
  const std::vector<DataType> types = {kByte,      kInt,
                                       kLong,      kFloat,
                                       kDouble,    DataType::Decimal(12, 3),
                                       kString,    kDate,
                                       kTimestamp, DataType::Decimal(38, 0)};
  int changes = 0;
  for (int i = 0; i < 5000; ++i) {
    const DataType& from = types[random.Below(types.size())];
    const DataType& to = types[random.Below(types.size())];
    if (!CanChangeType(from, to)) continue;
    const Value value = random.Of(from, false);
    const Result<Value> one = ChangeType(value, from, to, {});
    const Result<ArrayPtr> all = ChangeType(Must(RepeatValue(from, value, 1)), from, to, {});
    ASSERT_EQ(one.has_value(), all.has_value()) << ValueToText(value, from) << " to " << to.ToSql();
    if (!one) continue;
    ++changes;
    ASSERT_EQ(ValueAt(**all, 0), *one);
    if (from.Is(kString)) continue;
    const Result<Value> back = ChangeType(*one, to, from, {});
    ASSERT_TRUE(back && *back == value) << ValueToText(value, from) << " from " << from.ToSql() << " to " << to.ToSql();
  }
  EXPECT_GT(changes, 1000);
}

}  // namespace
}  // namespace lakeload
