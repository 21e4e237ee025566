#include <hwy/targets.h>

#include <arrow/array.h>

#include <chrono>
#include <cmath>

#include "base/text.h"
#include "support/random_values.h"
#include "support/support.h"
#include "types/cast.h"
#include "types/store.h"
#include "types/text/inference.h"
#include "types/text/text_column.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

std::string Show(const Parsed<Value>& value, const DataType& type) {
  constexpr std::array kMisfits = {"malformed", "out of range", "too precise", "ambiguous", "needs style"};
  return value ? ValueToText(*value, type) : kMisfits.at(std::to_underlying(value.error()));
}

std::string Read(std::string_view text, const DataType& type, const TextRules& rules = {}) {
  return Show(ParseText(text, type, rules), type);
}

std::string Infer(std::initializer_list<std::string_view> texts) {
  TextEvidence evidence;
  for (const std::string_view text : texts) evidence.Add(text, {});
  return evidence.Type().ToSql();
}

const DataType kMoney = DataType::Decimal(10, 2);

TEST(ParseText, NeverRoundsCutsOrWraps) {
  EXPECT_EQ(Read(" 42 ", kInt), "42");
  EXPECT_EQ(Read("007", kInt), "7");
  EXPECT_EQ(Read("3.0", kInt), "3");
  EXPECT_EQ(Read("1e3", kInt), "1000");
  EXPECT_EQ(Read("3.5", kInt), "too precise");
  EXPECT_EQ(Read("2147483648", kInt), "out of range");
  EXPECT_EQ(Read("-9223372036854775808", kLong), "-9223372036854775808");
  EXPECT_EQ(Read("1e999999999", kLong), "out of range");
  EXPECT_EQ(Read("12.500", kMoney, {.number_style = NumberStyle::kPoint}), "12.50");
  EXPECT_EQ(Read("12.5055", kMoney), "too precise");
  EXPECT_EQ(Read("100000000", kMoney), "out of range");
  EXPECT_EQ(Read("1e39", kFloat), "out of range");
  EXPECT_EQ(Read("2026-10-24 00:00:01", kDate), "too precise");
  EXPECT_EQ(Read("2026-10-24 00:00:00.0000001", kTimestamp), "too precise");
  EXPECT_EQ(Read("2026-10-24T08:00:00+02:00", kTimestampNtz), "too precise");
  EXPECT_EQ(Read("Yes", kBoolean), "true");
  EXPECT_EQ(Read(" ", kInt), "NULL");
}

TEST(ParseText, NumbersFollowTheFilesStyle) {
  const TextRules comma{.number_style = NumberStyle::kComma};
  const TextRules point{.number_style = NumberStyle::kPoint};
  EXPECT_EQ(Read("12,50", kMoney), "needs style");
  EXPECT_EQ(Read("1.000", kInt), "needs style");
  EXPECT_EQ(Read("1.234,50", kMoney, comma), "1234.50");
  EXPECT_EQ(Read("1 234,5", kDouble, comma), "1234.5");
  EXPECT_EQ(Read("1.000", kInt, comma), "1000");
  EXPECT_EQ(Read("12.50", kMoney, comma), "needs style");
  EXPECT_EQ(Read("-1,234.50", kMoney, point), "-1234.50");
  EXPECT_EQ(Read("12,50", kMoney, point), "needs style");
  EXPECT_EQ(Read("1,2,3", kInt, point), "malformed");
  EXPECT_EQ(NumberStyleOfLocale("de-DE"), NumberStyle::kComma);
  EXPECT_EQ(NumberStyleOfLocale("de-CH"), NumberStyle::kPoint);
  EXPECT_EQ(NumberStyleOfLocale("nonsense"), std::nullopt);
}

TEST(ParseText, AmountsInAnyDressKeepTheirValue) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    RandomValues random(seed);
    const auto pick = [&](std::initializer_list<const char*> choices) {
      return std::string(choices.begin()[random.Below(choices.size())]);
    };
    const bool comma = random.OneIn(2);
    const auto cents = static_cast<int64_t>(random.Below(uint64_t{1} << random.Below(33)));
    std::string text = std::to_string(cents / 100);
    const std::string mark = pick({"", comma ? "." : ",", " ", "'", "\u202F"});
    for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, mark);
    text += (comma ? "," : ".") + std::to_string(100 + (cents % 100)).substr(1);
    const auto sign = [&] {
      const std::string form = pick({"-#", "\u2212#", "#-", "(#)"});
      text = ReplaceAll(form, "#", text);
    };
    const uint64_t sign_place = random.Below(3);
    if (sign_place == 1) sign();
    text = ReplaceAll(pick({"#", "$#", "# €", "R$ #", "EUR #", "# zł", "Fr. #"}), "#", text);
    if (sign_place == 2) sign();
    const TextRules rules{.number_style = comma ? NumberStyle::kComma : NumberStyle::kPoint, .takes_currency = true};
    ASSERT_EQ(ParseText(text, kMoney, rules), Value(Int128{sign_place == 0 ? cents : -cents})) << text;
  }
  const TextRules point{.number_style = NumberStyle::kPoint, .takes_currency = true};
  for (const char* text : {"5%", "5 kg", "65+", "--5", "-(5)", "(5", "$5 €", "50¢", "1,234 567", "ABC 5", "5-6"})
    EXPECT_EQ(Read(text, kMoney, point), "malformed") << text;
}

TEST(ParseText, DatesWithOneReadingLoad) {
  for (const char* text : {"2026-10-24", "2026/10/24", "20261024", "24.10.2026", "24 Oct 2026", "24-OCT-2026",
                           "October 24, 2026", "Sat, 24 Oct 2026", "2026-10-24 00:00:00"}) {
    EXPECT_EQ(Read(text, kDate), "2026-10-24") << text;
  }
  for (const char* text : {"24/10/2026", "10-24-2026", "1/2/26", "24.10.26", "24-Oct-26"})
    EXPECT_EQ(Read(text, kDate), "ambiguous") << text;
  for (const char* text : {"2026-02-29", "2026-10", "2026", "2026-10-24x"})
    EXPECT_EQ(Read(text, kDate), "malformed") << text;
  EXPECT_EQ(Read("Oct 24, 2026 12:30 AM", kTimestamp), "2026-10-24 00:30:00");
  EXPECT_EQ(Read("2026-10-24T08:30:00.25+02:00", kTimestamp), "2026-10-24 06:30:00.25");
}

TEST(ParseText, ZonelessTimesAreInTheGivenZone) {
  const TextRules rules{.zone = Must(TimeZone::Named("Europe/Berlin"))};
  EXPECT_EQ(Read("2026-07-01 12:00:00", kTimestamp, rules), "2026-07-01 10:00:00");
  EXPECT_EQ(Read("2026-03-29 02:30:00", kTimestamp, rules), "2026-03-29 01:30:00");
  EXPECT_EQ(Read("2026-10-25 02:30:00", kTimestamp, rules), "2026-10-25 00:30:00");
  EXPECT_EQ(Read("2026-07-01 12:00:00", kTimestampNtz, rules), "2026-07-01 12:00:00");
}

TEST(Inference, NeverChangesAValue) {
  EXPECT_EQ(Infer({"1", "", "-20"}), "INT");
  EXPECT_EQ(Infer({"1", "007"}), "STRING");
  EXPECT_EQ(Infer({"+4412"}), "STRING");
  EXPECT_EQ(Infer({"1", "3000000000"}), "BIGINT");
  EXPECT_EQ(Infer({"1", "2.5", "1e-3", "1.5E3", "NaN"}), "DOUBLE");
  EXPECT_EQ(Infer({"1", "12E3"}), "STRING");
  EXPECT_EQ(Infer({"(33.52)", "50.00-", "\u2212100", "(7)"}), "DOUBLE");
  EXPECT_EQ(Infer({"1", "(7)"}), "STRING");
  EXPECT_EQ(Infer({"555 123 456"}), "STRING");
  EXPECT_EQ(Infer({"192.168.100.200"}), "STRING");
  EXPECT_EQ(Infer({"$1.50"}), "STRING");
  EXPECT_EQ(Infer({"9223372036854775808"}), "DECIMAL(19,0)");
  EXPECT_EQ(Infer({"9007199254740993", "0.5"}), "DECIMAL(17,1)");
  EXPECT_EQ(Infer({"0.123456789012345678"}), "DECIMAL(18,18)");
  EXPECT_EQ(Infer({"1234567890123456789012345678901234567890"}), "STRING");
  EXPECT_EQ(Infer({"1e999"}), "STRING");
  EXPECT_EQ(Infer({"TRUE", "false"}), "BOOLEAN");
  EXPECT_EQ(Infer({"2026-10-24", "2026-10-24 08:00:00"}), "TIMESTAMP");
  EXPECT_EQ(Infer({"2026-10-24 08:00:00.123456789"}), "STRING");
  EXPECT_EQ(Infer({"24/10/2026"}), "STRING");
  EXPECT_EQ(Infer({"1", "true"}), "STRING");
}

TEST(Cast, FollowsSpark) {
  const auto cast = [](const Value& value, const DataType& from, const DataType& to) {
    const Result<Value> result = CastValue(value, from, to);
    return result ? ValueToText(*result, to) : result.error().error_class;
  };
  EXPECT_EQ(cast("1.5", kString, kInt), "CAST_INVALID_INPUT");
  EXPECT_EQ(cast("12.505", kString, kMoney), "12.51");
  EXPECT_EQ(cast("2026-1", kString, kDate), "2026-01-01");
  EXPECT_EQ(cast(-1.9, kDouble, kInt), "-1");
  EXPECT_EQ(cast(300, kInt, kByte), "CAST_OVERFLOW");
  EXPECT_EQ(cast(1e7, kDouble, kString), "1.0E7");
  EXPECT_EQ(cast(0.001, kDouble, kString), "0.001");
  EXPECT_EQ(cast(1, kInt, kDate), "DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION");
  EXPECT_TRUE(Contains(ErrorOf(StoreValue(1.5, kDouble, kInt, {})), "without losing"));
  EXPECT_EQ(Must(StoreValue(12.5, kDouble, kMoney, {})), Value(Int128{1250}));
}

TEST(Calendar, AgreesWithChrono) {
  for (int days = -800'000; days < 3'000'000; days += 97) {
    const std::chrono::year_month_day expected{std::chrono::sys_days(std::chrono::days(days))};
    const CivilDate date = ToCivil(days);
    ASSERT_EQ(std::chrono::year(date.year) / date.month / date.day, expected);
    ASSERT_EQ(ToDays(date), days);
  }
}

TEST(DatetimePattern, ReadsWhatItPrints) {
  RandomValues random(1);
  for (const char* text : {"dd/MM/yyyy HH:mm:ss.SSSSSS", "yyyyMMddHHmmssSSSSSS",
                           "EEE, d MMMM yyyy 'at' h:m:s.SSSSSS a XXX", "yyyy-DDD'T'kk:mm[:ss[.SSSSSS]]Z"}) {
    const DatetimePattern pattern = Must(DatetimePattern::Compile(text));
    for (int i = 0; i < 300; ++i) {
      const Value instant = random.Of(kTimestamp, false);
      const std::string printed = pattern.Print(instant.integer(), {});
      ASSERT_EQ(Read(printed, kTimestamp, {.timestamp_pattern = pattern}), ValueToText(instant, kTimestamp)) << printed;
    }
  }
  EXPECT_FALSE(Must(DatetimePattern::Compile("dd/MM/yyyy")).Parse("31/02/2026"));
  EXPECT_TRUE(Contains(ErrorOf(DatetimePattern::Compile("YYYY-MM-dd")), "Use y for the year"));
}

std::string Mangle(std::string text, RandomValues& random) {
  const std::string insert = random.Text("0123456789000..--+eE:, TZ\x12é", 2);
  return text.replace(random.Below(text.size() + 1), random.Below(3), insert);
}

// The reader depends on the longest cell, so all of these have about one length.
std::string RandomNumber(RandomValues& random, size_t most) {
  std::string text = random.Text(random.OneIn(2) ? "0123456789" : "0009", most) + "5";
  if (random.OneIn(2)) text.insert(random.Below(text.size() + 1), ".");
  return (random.OneIn(3) ? "-" : "") + text;
}

TEST(ConvertCells, RoundsLongDoublesAsStrtodDoes) {
  RandomValues random(1);
  std::vector<std::string> padded;
  for (int i = 0; i < 100'000; ++i) {
    // Halfway between two doubles, to 19 digits, which is exact for the largest. Also the numbers beside that.
    const double below = std::ldexp(1 + std::ldexp(static_cast<double>(random.Below(uint64_t{1} << 52)), -52),
                                    static_cast<int>(random.Below(70)) - 7);
    const long double halfway = (static_cast<long double>(below) + std::nextafter(below, INFINITY)) / 2;
    std::string text = Format("{:.{}f}", halfway, 18 - static_cast<int>(std::floor(std::log10(below))));
    if (random.OneIn(2)) text.back() = static_cast<char>(text.back() ^ 1);
    padded.push_back((random.OneIn(2) ? "-" : "") + text + std::string(kCellPadding, ' '));
  }
  std::vector<std::string_view> cells;
  cells.reserve(padded.size());
  for (const std::string& text : padded) cells.push_back(Trim(text));
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::vector<CellMisfit> misfits;
    const auto values = Must(ConvertCells(cells, kDouble, {.number_style = NumberStyle::kPoint}, misfits));
    for (size_t row = 0; row < cells.size(); ++row)
      ASSERT_EQ(values->GetValues<double>(1)[row], std::strtod(padded[row].c_str(), nullptr)) << cells[row];
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ConvertCells, AgreesWithTheGeneralPathAndReadsWhatWePrint) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    hwy::SetSupportedTargetsForTest(targets[seed % targets.size()]);
    SCOPED_TRACE(seed);
    RandomValues random(seed);
    const DataType type = random.Primitive();
    const bool may_be_inferred =
        type.Is(kInt) || type.Is(kLong) || type.Is(kDouble) || type.Is(kDecimal) || type.Is(kDate);
    const TextRules rules{.conversion = random.OneIn(3)                      ? Conversion::kCast
                                        : may_be_inferred && random.OneIn(2) ? Conversion::kInferred
                                                                             : Conversion::kExact,
                          .number_style = random.OneIn(5) ? NumberStyle::kComma : NumberStyle::kUnknown};
    std::vector<std::string> padded(100);
    std::vector<std::string_view> cells;
    const size_t most_digits = type.IsNumeric() && random.OneIn(2) ? 1 + random.Below(26) : 0;
    for (std::string& text : padded) {
      const Value value = random.Of(type, false);
      text = ValueToText(value, type);
      ASSERT_EQ(Read(text, type, {.number_style = NumberStyle::kPoint}), text);
      if (most_digits > 0) text = random.OneIn(8) ? "" : RandomNumber(random, most_digits);
      if (random.OneIn(2) && !type.Is(kString)) text = Mangle(text, random);
      const size_t size = text.size();
      text += random.Text("0123456789.", 3) + std::string(kCellPadding, '1');
      cells.emplace_back(text.data(), size);
    }
    std::vector<CellMisfit> misfits;
    const ArrayPtr array = arrow::MakeArray(Must(ConvertCells(cells, type, rules, misfits)));
    ASSERT_TRUE(array->ValidateFull().ok());
    for (uint32_t row = 0; row < cells.size(); ++row) {
      const auto misfit = std::ranges::find(misfits, row, &CellMisfit::row);
      const Parsed<Value> actual =
          misfit == misfits.end() ? Parsed<Value>(ValueAt(*array, row)) : std::unexpected(misfit->misfit);
      std::string expected = Read(cells[row], type, rules);
      // Another cell may show that the point is a decimal one.
      if (expected == "needs style" && actual && PointsIn(cells) != Points::kInDoubt)
        expected = Read(cells[row], type, {.conversion = rules.conversion, .number_style = NumberStyle::kPoint});
      ASSERT_EQ(Show(actual, type), expected) << Quoted(cells[row]) << " as " << type.ToSql();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace lakeload
