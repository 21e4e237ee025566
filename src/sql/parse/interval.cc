#include <algorithm>
#include <array>
#include <limits>

#include "sql/parse/grammar.h"
#include "types/calendar.h"
#include "types/cast.h"

namespace lakeload {
namespace {

struct IntervalUnit {
  std::string_view name;
  TypeKind kind;
  IntervalField field;
  /// In months or microseconds.
  int64_t size;
  /// What precedes it in a text such as '1-2' or '1 02:03:04'; nothing if it has no place in one.
  char separator = '\0';
};

constexpr TypeKind kMonths = TypeKind::kYearMonthInterval;
constexpr TypeKind kMicros = TypeKind::kDayTimeInterval;
constexpr auto kUnits = std::to_array<IntervalUnit>({
    {"year", kMonths, IntervalField::kYear, 12},
    {"month", kMonths, IntervalField::kMonth, 1, '-'},
    {"week", kMicros, IntervalField::kDay, 7 * kMicrosPerDay},
    {"day", kMicros, IntervalField::kDay, kMicrosPerDay},
    {"hour", kMicros, IntervalField::kHour, kMicrosPerHour, ' '},
    {"minute", kMicros, IntervalField::kMinute, kMicrosPerMinute, ':'},
    {"second", kMicros, IntervalField::kSecond, kMicrosPerSecond, ':'},
    {"millisecond", kMicros, IntervalField::kSecond, 1000},
    {"microsecond", kMicros, IntervalField::kSecond, 1},
});

const IntervalUnit* FindUnit(std::string_view word) {
  if (word.ends_with('s') || word.ends_with('S')) word.remove_suffix(1);
  const auto* unit =
      std::ranges::find_if(kUnits, [&](const IntervalUnit& u) { return EqualsIgnoreCase(u.name, word); });
  return unit == kUnits.end() ? nullptr : unit;
}

// Whether `first TO last` is a range of fields.
bool IsRange(const IntervalUnit* first, const IntervalUnit* last) {
  return first < last && std::all_of(first + 1, last + 1, [](const IntervalUnit& u) { return u.separator != '\0'; });
}

Result<const IntervalUnit*> ParseUnit(TokenCursor& in) {
  const IntervalUnit* unit = FindUnit(in.PeekText());
  if (unit == nullptr) return in.Unexpected("a unit such as DAY");
  in.Take();
  return unit;
}

// Each Add says whether its text made sense.
class IntervalSum {
 public:
  bool Add(std::string_view amount, const IntervalUnit& unit, bool negate) {
    static const DataType kMillionths = DataType::Decimal(24, 6);
    if (finest_ != nullptr && finest_->kind != unit.kind) return false;
    if (amount.find_first_not_of(unit.name == "second" ? "+-.0123456789" : "+-0123456789") != std::string_view::npos) {
      return false;
    }
    const Result<Value> number = CastValue(amount, TypeKind::kString, kMillionths);
    if (!number) return false;
    total_ += number->decimal() * unit.size / 1'000'000 * (negate ? -1 : 1);
    if (finest_ == nullptr || unit.size < finest_->size) finest_ = &unit;
    first_field_ = std::min(first_field_, unit.field);
    const Int128 most =
        unit.kind == kMonths ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
    return total_ >= -most - 1 && total_ <= most;
  }

  /// '1 day 2 hours'
  bool AddWords(std::string_view text, bool negate) {
    std::vector<std::string_view> words = Split(text, ' ');
    std::erase(words, "");
    if (!words.empty() && EqualsIgnoreCase(words[0], "interval")) words.erase(words.begin());
    if (words.empty() || words.size() % 2 != 0) return false;
    for (size_t i = 0; i < words.size(); i += 2) {
      const IntervalUnit* unit = FindUnit(words[i + 1]);
      if (unit == nullptr || !Add(words[i], *unit, negate)) return false;
    }
    return true;
  }

  /// '1 02:03' DAY TO MINUTE
  bool AddFields(std::string_view text, const IntervalUnit* first, const IntervalUnit* last, bool negate) {
    if (!IsRange(first, last)) return false;
    if (text.starts_with('-')) negate = !negate;
    if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
    for (const IntervalUnit* unit = first; unit <= last; ++unit) {
      const size_t end = unit == last ? text.size() : text.find(unit[1].separator);
      const Int128 before = total_;
      if (end == std::string_view::npos || end == 0 || !IsDigit(text[0])) return false;
      if (!Add(text.substr(0, end), *unit, negate)) return false;
      if (unit != first && (negate ? before - total_ : total_ - before) >= unit[-1].size) return false;
      text.remove_prefix(std::min(end + 1, text.size()));
    }
    return true;
  }

  [[nodiscard]] Expr ToLiteral(SourceSpan span) const {
    return MakeLiteral(static_cast<int64_t>(total_), DataType::Interval(first_field_, finest_->field), span);
  }

 private:
  Int128 total_ = 0;
  const IntervalUnit* finest_ = nullptr;
  IntervalField first_field_ = IntervalField::kSecond;
};

bool AtAmountAndUnit(const TokenCursor& in, size_t ahead) {
  if (in.PeekIs(ahead, {"+", "-"})) ++ahead;
  const TokenKind kind = in.Peek(ahead).kind;
  return (kind == TokenKind::kNumber || kind == TokenKind::kString) && FindUnit(in.PeekText(ahead + 1)) != nullptr;
}

Result<bool> ParseTerm(TokenCursor& in, IntervalSum& sum) {
  const bool negate = in.AcceptUnlisted("-");
  if (!negate) in.AcceptUnlisted("+");
  const bool is_string = in.Peek().kind == TokenKind::kString;
  const std::string text = is_string ? TRY(in.String()).text : std::string(in.source().TextOf(in.Take().span));
  if (is_string && FindUnit(in.PeekText()) == nullptr) return sum.AddWords(text, negate);
  const IntervalUnit* unit = TRY(ParseUnit(in));
  if (in.AcceptUnlisted("TO")) return sum.AddFields(Trim(text), unit, TRY(ParseUnit(in)), negate);
  return sum.Add(Trim(text), *unit, negate);
}

}  // namespace

bool AtInterval(const TokenCursor& in) {
  const TokenKind next = in.Peek(1).kind;
  return in.PeekIs(0, {"INTERVAL"}) &&
         (next == TokenKind::kString || next == TokenKind::kNumber || AtAmountAndUnit(in, 1));
}

Result<Expr> ParseInterval(TokenCursor& in) {
  const uint32_t mark = in.Take().span.begin;
  IntervalSum sum;
  do {
    if (!TRY(ParseTerm(in, sum))) {
      return in.source().FailAt(in.SpanFrom(mark), "INVALID_INTERVAL_FORMAT",
                                "This is no interval, or too long a one. Write it like INTERVAL 1 DAY 2 HOURS or "
                                "INTERVAL '1-6' YEAR TO MONTH. Years and months do not mix with smaller units.");
    }
  } while (AtAmountAndUnit(in, 0));
  return sum.ToLiteral(in.SpanFrom(mark));
}

Result<DataType> ParseIntervalType(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  const IntervalUnit* first = TRY(ParseUnit(in));
  const IntervalUnit* last = in.AcceptUnlisted("TO") ? TRY(ParseUnit(in)) : first;
  if (last != first && !IsRange(first, last)) {
    return in.source().FailAt(in.SpanFrom(mark), "UNSUPPORTED_DATATYPE",
                              "An interval's fields lie within YEAR TO MONTH or DAY TO SECOND.");
  }
  return DataType::Interval(first->field, last->field);
}

}  // namespace lakeload
