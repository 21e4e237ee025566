#include "plan/functions/arithmetic.h"

#include <arrow/util/basic_decimal.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "types/calendar.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Wide = arrow::BasicDecimal256;

Failure DivisionByZero() {
  return Fail("DIVIDE_BY_ZERO", "Division by zero. Use try_divide or try_mod to get NULL instead.");
}

// The operator that a name stands for: + - * / %, `d` for div and `p` for pmod.
char OperatorOf(std::string_view name) {
  static const std::map<std::string_view, char> kNamed = {{"try_add", '+'},      {"try_subtract", '-'},
                                                          {"try_multiply", '*'}, {"try_divide", '/'},
                                                          {"mod", '%'},          {"try_mod", '%'}};
  return kNamed.contains(name) ? kNamed.at(name) : name[0];
}

Wide Widened(Int128 number, int more_digits = 0) {
  const Wide wide(arrow::BasicDecimal128(static_cast<int64_t>(number >> 64), static_cast<uint64_t>(number)));
  return wide.IncreaseScaleBy(more_digits);
}

Result<Int128> Narrowed(const Wide& wide, const DataType& type) {
  const auto words = wide.little_endian_array();
  const auto low = static_cast<Int128>((static_cast<unsigned __int128>(words[1]) << 64) | words[0]);
  return Checked(wide.FitsInPrecision(kMaxDecimalPrecision) ? low : kPowersOfTen.back(), type);
}

Result<Int128> ComputeDecimals(char op, In row) {
  if (op == '/') return DivideDecimals(row);
  const int left_scale = row.type(0).scale();
  const int right_scale = row.type(1).scale();
  const int scale = op == '*' ? left_scale + right_scale : std::max(left_scale, right_scale);
  const Wide left = Widened(row.Unscaled(0), op == '*' ? 0 : scale - left_scale);
  const Wide right = Widened(row.Unscaled(1), op == '*' ? 0 : scale - right_scale);
  Wide result;
  if (op == '+' || op == '-' || op == '*') {
    result = op == '*' ? left * right : left + (op == '+' ? right : -right);
  } else {
    Wide quotient;
    if (left.Divide(right, &quotient, &result) != arrow::DecimalStatus::kSuccess) return DivisionByZero();
    if (op == 'd') return Narrowed(quotient, row.result());
    if (op == 'p' && result.IsNegative() && !right.IsNegative()) result += right;
  }
  return Narrowed(result.ReduceScaleBy(scale - row.result().scale()), row.result());
}

Result<Int128> ComputeIntegers(char op, In row) {
  const Int128 left = row.Int(0);
  const Int128 right = row.Int(1);
  if (op == '*') return Checked(left * right, row.result());
  if (op == '+' || op == '-') return Checked(op == '+' ? left + right : left - right, row.result());
  if (right == 0) return DivisionByZero();
  if (op == 'd') return Checked(left / right, row.result());
  const Int128 rest = left % right;
  return op == 'p' && rest < 0 ? (rest + right) % right : rest;
}

Result<double> ComputeReals(char op, double left, double right) {
  if (op == '*') return left * right;
  if (op == '+' || op == '-') return op == '+' ? left + right : left - right;
  if (right == 0) return DivisionByZero();
  if (op == '/') return left / right;
  const double rest = std::fmod(left, right);
  return op == 'p' && rest < 0 ? std::fmod(rest + right, right) : rest;
}

DataType DecimalOf(const TypedExpr& operand) {
  if (!operand.is_literal || !operand.type.IsIntegral() || operand.type.Is(kByte)) return AsDecimal(operand.type);
  const std::string digits = std::to_string(operand.value.integer());
  return DataType::Decimal(static_cast<int>(digits.size()) - (digits[0] == '-' ? 1 : 0), 0);
}

Result<TypedExpr> BindDecimals(Call& call, char op) {
  constexpr int kLeastScale = 6;
  constexpr int kDigitsOfBigint = 18;
  const DataType left = DecimalOf(call.args[0]);
  const DataType right = DecimalOf(call.args[1]);
  const auto [fewer_whole, more_whole] =
      std::minmax({left.precision() - left.scale(), right.precision() - right.scale()});
  int scale = std::max(left.scale(), right.scale());
  int precision = (op == '+' || op == '-' ? more_whole + 1 : fewer_whole) + scale;
  if (op == '*') {
    scale = left.scale() + right.scale();
    precision = left.precision() + right.precision() + 1;
  } else if (op == '/') {
    scale = std::max(kLeastScale, left.scale() + right.precision() + 1);
    precision = left.precision() - left.scale() + right.scale() + scale;
  }
  const bool fits = precision <= kMaxDecimalPrecision;
  if (!fits) scale = std::max(kMaxDecimalPrecision - (precision - scale), std::min(scale, kLeastScale));
  const DataType type = op == 'd' ? kLong : DataType::Decimal(std::min(precision, kMaxDecimalPrecision), scale);
  if (fits && call.name.size() == 1 && !AllConstant(call)) {
    if (op == '+' || op == '-') return Form(type, Format("CAST($0 AS $T) {} CAST($1 AS $T)", op), std::move(call.args));
    // DuckDB multiplies in 64 bits unless an operand is wider.
    const int width = precision > kDigitsOfBigint ? std::max(left.precision(), kDigitsOfBigint + 1) : left.precision();
    const std::string product =
        Format("CAST($0 AS DECIMAL({},{})) * CAST($1 AS {})", width, left.scale(), right.ToSql());
    if (op == '*') return Form(type, product, std::move(call.args));
  }
  return Computed(call, type, [op](In row) { return ComputeDecimals(op, row); });
}

Failure WrongOperands(const Call& call) {
  const DataType& left = call.args[0].type;
  const DataType& right = call.args[1].type;
  return Fail(
      CommonType(left, right) ? "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE" : "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
      "The operator {} does not take {} and {}. Add a CAST.", call.name, left.ToSql(), right.ToSql());
}

// Halves round away from zero.
Result<Int128> ScaleInterval(char op, In row) {
  if (op == '/' && (row.type(1).IsIntegral() ? row.Int(1) == 0 : row.Real(1) == 0))
    return Fail("INTERVAL_DIVIDED_BY_ZERO", "An interval is divided by zero. Use try_divide to get NULL instead.");
  const Int128 amount = row.Int(0);
  if (row.type(1).IsIntegral()) {
    const Int128 factor = row.Int(1);
    return Checked(op == '*' ? amount * factor : (amount / factor) + (amount % factor * 2 / factor), row.result());
  }
  const double scaled =
      op == '*' ? static_cast<double>(amount) * row.Real(1) : static_cast<double>(amount) / row.Real(1);
  if (!(std::abs(scaled) < 0x1p64)) return Overflow();
  return Checked(static_cast<Int128>(std::round(scaled)), row.result());
}

Result<TypedExpr> BindShift(Call& call, int sign) {
  const TypeKind amount = call.args[1].type.kind();
  const bool is_months = amount == kYearMonthInterval;
  if (call.args[0].type.Is(kDate) &&
      (amount != kDayTimeInterval || call.args[1].type.last_field() == IntervalField::kDay)) {
    if (amount == kLong || !(call.args[1].type.IsIntegral() || call.args[1].type.IsInterval()))
      return WrongType(call, 1, "INT or an interval");
    return Computed(call, kDate, [=](In row) {
      const int64_t count = sign * (amount == kDayTimeInterval ? row.Int(1) / kMicrosPerDay : row.Int(1));
      return Checked(is_months ? AddMonths(row.Int(0), count) : row.Int(0) + count, kDate);
    });
  }
  if (!call.args[1].type.IsInterval()) return WrongOperands(call);
  const bool is_text = call.args[0].type.Is(kString);
  if (is_text && is_months) return WrongOperands(call);
  TRY(Coerce(call, 0, "moment"));
  const TypedExpr moved = Computed(call, call.args[0].type, [=](In row) {
    const int64_t count = row.Int(1);
    if (is_months) return AddToMoment(row.Int(0), ZoneOf(row, 0), sign * count, 0, 0);
    return AddToMoment(row.Int(0), ZoneOf(row, 0), 0, sign * (count / kMicrosPerDay), sign * (count % kMicrosPerDay));
  });
  return Cast(moved, is_text ? kString : moved.type, call.session.zone);
}

Result<TypedExpr> BindTimes(Call& call, char op) {
  TypedExpr& left = call.args[0];
  TypedExpr& right = call.args[1];
  const bool adds = op == '+' || op == '-';
  if (op == '+' ? !left.type.IsDatetime() && (right.type.IsDatetime() || right.type.Is(kString))
                : op == '*' && right.type.IsInterval()) {
    std::swap(left, right);
  }
  if (left.type.IsInterval() && (op == '*' || op == '/') && !right.type.IsInterval()) {
    if (!right.type.IsIntegral()) TRY(Coerce(call, 1, "double"));
    return Computed(call, left.type.kind(), [op](In row) { return ScaleInterval(op, row); });
  }
  if (!adds && op != 'd') return WrongOperands(call);
  if (adds && right.type.Is(kNull))
    TRY(CastArgument(
        call, 1, op == '+' && left.type.IsDatetime() ? (left.type.Is(kDate) ? kInt : kDayTimeInterval) : left.type));
  if (adds && left.type.Is(kNull)) TRY(CastArgument(call, 0, right.type));
  const DataType common = CommonType(left.type, right.type).value_or(kNull);
  if (common.IsInterval())
    return Computed(call, op == 'd' ? kLong : common, [op](In row) { return ComputeIntegers(op, row); });
  if (op == '-' && common.IsDatetime()) {
    TRY(Unify(call));
    const IntervalField last = common.Is(kDate) ? IntervalField::kDay : IntervalField::kSecond;
    return Computed(call, DataType::Interval(IntervalField::kDay, last), [](In row) {
      const TimeZone& zone = ZoneOf(row, 0);
      const Int128 distance = Int128{zone.ToLocal(row.Int(0))} - zone.ToLocal(row.Int(1));
      return Checked(distance * (row.type(0).Is(kDate) ? kMicrosPerDay : 1), row.result());
    });
  }
  if (adds && (left.type.IsDatetime() || left.type.Is(kString))) return BindShift(call, op == '+' ? 1 : -1);
  return WrongOperands(call);
}

bool IsHarmlessDivisor(const TypedExpr& divisor) {
  if (!divisor.IsConstant() || divisor.value.is_null()) return false;
  return divisor.type.IsFloating() ? divisor.value.real() != 0 : divisor.value.integer() > 0;
}

Result<TypedExpr> BindArithmetic(Call& call) {
  const char op = OperatorOf(call.name);
  const auto is_time = [](const TypedExpr& arg) { return arg.type.IsDatetime() || arg.type.IsInterval(); };
  if (std::ranges::any_of(call.args, is_time)) return BindTimes(call, op);
  DataType type = CommonType(call.args[0].type, call.args[1].type).value_or(kBoolean);
  if (type.Is(kNull)) type = op == 'd' ? kLong : kDouble;
  if (!type.IsNumeric() || (op == 'd' && type.IsFloating())) return WrongOperands(call);
  if (type.Is(kDecimal)) {
    for (size_t i = 0; i < 2; ++i) {
      if (call.args[i].type.Is(kNull)) TRY(CastArgument(call, i, type));
    }
    return BindDecimals(call, op);
  }
  if (op == '/' || op == 'd') type = op == '/' ? kDouble : kLong;
  TRY(CastArgument(call, 0, type));
  TRY(CastArgument(call, 1, type));
  // Our own code gives the errors that DuckDB lacks, and the narrow types' own error class.
  const bool divides = op == '/' || op == '%';
  if (call.name.size() == 1 && !AllConstant(call) && type.kind() >= kInt &&
      (!divides || IsHarmlessDivisor(call.args[1])))
    return Form(type, Format("$0 {} $1", op), std::move(call.args));
  if (type.IsFloating())
    return Computed(call, type, [op](In row) { return ComputeReals(op, row.Real(0), row.Real(1)); });
  return Computed(call, type, [op](In row) { return ComputeIntegers(op, row); });
}

Result<TypedExpr> BindSign(Call& call) {
  if (!call.args[0].type.IsInterval()) TRY(Coerce(call, 0, "numeric"));
  if (call.name == "positive") return call.args[0];
  const DataType type = call.args[0].type;
  const bool negates = call.name == "negative";
  if (type.IsFloating())
    return Computed(call, type, [=](In row) { return negates ? -row.Real(0) : std::abs(row.Real(0)); });
  return Computed(call, type, [=](In row) -> Result<Int128> {
    const Result<Int128> number =
        Checked(negates || row.Unscaled(0) < 0 ? -row.Unscaled(0) : row.Unscaled(0), row.result());
    return number ? number : Overflow();
  });
}

Result<TypedExpr> BindBitwise(Call& call) {
  if (!CommonType(call.args[0].type, call.args[1].type).value_or(kNull).IsIntegral()) return WrongOperands(call);
  return Computed(call, TRY(Unify(call)), [op = call.name[0]](In row) {
    return op == '&' ? row.Int(0) & row.Int(1) : op == '|' ? row.Int(0) | row.Int(1) : row.Int(0) ^ row.Int(1);
  });
}

Result<TypedExpr> BindBitShift(Call& call) {
  if (!call.args[0].type.Is(kLong)) TRY(Coerce(call, 0, "int"));
  const bool left = call.name == "<<" || call.name == "shiftleft";
  const bool keeps_sign = call.name == ">>" || call.name == "shiftright";
  return Computed(call, call.args[0].type, [=](In row) {
    const bool is_long = row.result().Is(kLong);
    const int64_t distance = row.Int(1) & (is_long ? 63 : 31);
    const uint64_t bits = is_long ? static_cast<uint64_t>(row.Int(0)) : static_cast<uint32_t>(row.Int(0));
    return keeps_sign ? row.Int(0) >> distance : static_cast<int64_t>(left ? bits << distance : bits >> distance);
  });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"+ - * / % div mod pmod try_add try_subtract try_multiply try_divide try_mod", "any any", BindArithmetic},
    {"negative positive abs", "any", BindSign},
    {"& | ^", "any any", BindBitwise},
    {"~", "integral -> same", [](In row) { return ~row.Int(0); }},
    {"<< >> >>> shiftleft shiftright shiftrightunsigned", "any int", BindBitShift},
});

}  // namespace

Functions ArithmeticFunctions() { return kFunctions; }

Failure Overflow() {
  return Fail("ARITHMETIC_OVERFLOW",
              "A result is out of the range of its type. Cast to a wider type first, or use a try_ function to get "
              "NULL instead.");
}

Result<Int128> Checked(Int128 number, const DataType& type) {
  const bool is_narrow = type.Is(kDate) || type.Is(kYearMonthInterval);
  if (InRange(number, type.IsNumeric() ? type : is_narrow ? kInt : kLong)) return number;
  Failure failure = Overflow();
  if (type.Is(kDecimal)) failure.error().error_class = "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION";
  if (type.Is(kByte) || type.Is(kShort)) failure.error().error_class = "BINARY_ARITHMETIC_OVERFLOW";
  if (type.IsInterval()) failure.error().error_class = "INTERVAL_ARITHMETIC_OVERFLOW";
  return failure;
}

Result<Int128> DivideDecimals(In row) {
  const Wide divisor = Widened(row.Unscaled(1));
  if (row.Unscaled(1) == 0) return DivisionByZero();
  // Long division, some digits at a time so that 256 bits suffice, with one digit more to round by.
  int digits = row.result().scale() + row.type(1).scale() - row.type(0).scale() + 1;
  Wide quotient;
  Wide rest = Widened(row.Unscaled(0));
  do {
    const int step = std::clamp(digits, 0, kMaxDecimalPrecision - 1);
    if (!quotient.FitsInPrecision(kMaxDecimalPrecision + 1)) return Narrowed(quotient, row.result());
    Wide part;
    std::ignore = rest.IncreaseScaleBy(step).Divide(divisor, &part, &rest);
    quotient = quotient.IncreaseScaleBy(step) + part;
    digits -= step;
  } while (digits > 0);
  return Narrowed(quotient.ReduceScaleBy(1 - digits), row.result());
}

int64_t AddMonths(int64_t days, int64_t months) {
  const CivilDate date = ToCivil(days);
  const int64_t total = (int64_t{date.year} * 12) + date.month - 1 + months;
  const auto year = static_cast<int>(FloorDiv(total, 12));
  const auto month = static_cast<int>(FloorMod(total, 12)) + 1;
  return ToDays({year, month, std::min(date.day, DaysInMonth(year, month))});
}

Result<Int128> AddToMoment(int64_t micros, const TimeZone& zone, int64_t months, int64_t days, Int128 more_micros) {
  if (months != 0 || days != 0) {
    TRY(Checked(months, kInt));
    const int64_t local = zone.ToLocal(micros);
    const Int128 day = Int128{AddMonths(FloorDiv(local, kMicrosPerDay), months)} + days;
    micros =
        zone.ToUtc(static_cast<int64_t>(TRY(Checked((day * kMicrosPerDay) + FloorMod(local, kMicrosPerDay), kLong))));
  }
  return Checked(micros + more_micros, kLong);
}

const TimeZone& ZoneOf(In row, size_t index) {
  static const TimeZone kUtc;
  return row.type(index).Is(kTimestamp) ? row.zone() : kUtc;
}

}  // namespace lakeload
