#include "plan/coercion.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "plan/row_function.h"
#include "types/cast.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

int WholeDigits(const DataType& decimal) { return decimal.precision() - decimal.scale(); }

// Casts that cannot fail, and that DuckDB computes exactly as Spark does.
bool DuckDbCasts(const DataType& from, const DataType& to) {
  constexpr int kDigitsOfDouble = 15;
  if (from.IsNested() || to.IsNested()) {
    const auto casts = [](const DataType& left, const DataType& right) {
      return left == right || DuckDbCasts(left, right);
    };
    return from.kind() == to.kind() &&
           std::ranges::equal(from.children(), to.children(), casts, &Field::type, &Field::type);
  }
  if (!from.IsNumeric() || !to.IsNumeric()) return false;
  if (to.Is(TypeKind::kDecimal))
    return !from.IsFloating() && WholeDigits(AsDecimal(from)) <= WholeDigits(to) && from.scale() <= to.scale();
  if (from.Is(TypeKind::kDecimal)) return to.Is(TypeKind::kDouble) && from.precision() <= kDigitsOfDouble;
  return from.kind() < to.kind();
}

// try_cast makes NULL only of the elements that do not fit.
Value TryCastValue(const Value& value, const DataType& from, const DataType& to, const TimeZone& zone) {
  if (!value.is_null() && from.Is(TypeKind::kVariant))
    return FromVariant(VariantView(value.text()), to, zone, /*is_try=*/true).value_or(Value());
  if (value.is_null() || !to.IsNested()) return CastValue(value, from, to, zone).value_or(Value());
  Value::Items items;
  for (const Value& item : value.items()) {
    const size_t child = items.size() % to.children().size();
    items.push_back(TryCastValue(item, from.children()[child].type, to.children()[child].type, zone));
    if (to.Is(TypeKind::kMap) && child == 0 && items.back().is_null()) return {};
  }
  return Value(std::move(items));
}

RowFunction CastFunction(const DataType& from, const DataType& to, bool is_try) {
  if (from.Is(TypeKind::kString) && !to.IsInterval()) {
    return [is_try](const Operands& row, ColumnWriter& out) {
      if (row.result().Is(TypeKind::kBinary)) return out.Put(row.Text(0));
      Parsed<Value> cast = CastText(row.Text(0), row.result(), row.zone());
      if (cast) return out.Put(*std::move(cast));
      return is_try ? out.PutNull() : out.Put(CastValue(row[0], row.type(0), row.result(), row.zone()));
    };
  }
  if (from.Is(TypeKind::kBinary) && to.Is(TypeKind::kString)) {
    return [is_try](const Operands& row, ColumnWriter& out) {
      if (!FindInvalidUtf8(row.Text(0))) return out.Put(row.Text(0));
      return is_try ? out.PutNull() : out.Put(CastValue(row[0], row.type(0), row.result(), row.zone()));
    };
  }
  if (is_try)
    return Writing([](const Operands& row) { return TryCastValue(row[0], row.type(0), row.result(), row.zone()); });
  return Writing([](const Operands& row) { return CastValue(row[0], row.type(0), row.result(), row.zone()); });
}

DataType CommonNumber(const DataType& left, const DataType& right) {
  if (left.IsFloating() || right.IsFloating()) return TypeKind::kDouble;
  if (left.IsIntegral() && right.IsIntegral()) return std::max(left.kind(), right.kind());
  const int whole = std::max(WholeDigits(AsDecimal(left)), WholeDigits(AsDecimal(right)));
  const int scale = std::min(std::max(left.scale(), right.scale()), kMaxDecimalPrecision - whole);
  return DataType::Decimal(whole + scale, scale);
}

std::optional<DataType> CommonNested(const DataType& left, const DataType& right) {
  if (left.kind() != right.kind() || left.children().size() != right.children().size()) return std::nullopt;
  Schema children = left.children();
  for (size_t i = 0; i < children.size(); ++i) {
    const Field& other = right.children()[i];
    const std::optional<DataType> common = CommonType(children[i].type, other.type);
    if (!common || !EqualsIgnoreCase(children[i].name, other.name)) return std::nullopt;
    children[i].type = *common;
    children[i].nullable |= other.nullable;
  }
  return left.WithChildren(std::move(children));
}

}  // namespace

DataType AsDecimal(const DataType& type) {
  static constexpr std::array kDigits = {3, 5, 10, 20};
  if (!type.IsIntegral()) return type;
  return DataType::Decimal(kDigits.at(std::to_underlying(type.kind()) - std::to_underlying(TypeKind::kByte)), 0);
}

Result<TypedExpr> Cast(TypedExpr expr, const DataType& to, const TimeZone& zone, bool is_try) {
  const DataType from = expr.type;
  if (from == to) return expr;
  if (!CanCast(from, to)) {
    const bool has_function =
        (from.Is(TypeKind::kDate) && to.IsNumeric()) || (from.IsNumeric() && to.Is(TypeKind::kDate));
    if (has_function) {
      return Fail({"DATATYPE_MISMATCH.CAST_WITH_FUNC_SUGGESTION", ErrorKind::kTypeMismatch},
                  "{} cannot be cast to {}. Use {}.", from.ToSql(), to.ToSql(),
                  from.IsNumeric() ? "date_from_unix_date" : "unix_date");
    }
    return Fail({"DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", ErrorKind::kTypeMismatch}, "{} cannot be cast to {}.",
                from.ToSql(), to.ToSql());
  }
  if (!expr.IsConstant() && DuckDbCasts(from, to)) return Form(to, "$0", {std::move(expr)}, "cast");
  TypedExpr cast = RowByRow(to, {std::move(expr)}, zone, {}, CastFunction(from, to, is_try));
  if (!cast.IsConstant() && !is_try) cast.operation = "cast";
  return cast;
}

std::optional<DataType> CommonType(const DataType& left, const DataType& right) {
  if (left.IsNested() && right.IsNested()) return CommonNested(left, right);
  if (left == right || right.Is(TypeKind::kNull)) return left;
  if (left.Is(TypeKind::kNull)) return right;
  if (left.IsNumeric() && right.IsNumeric()) return CommonNumber(left, right);
  if (left.IsDatetime() && right.IsDatetime()) return std::max(left.kind(), right.kind());
  if (left.IsInterval() && left.kind() == right.kind())
    return DataType::Interval(std::min(left.first_field(), right.first_field()),
                              std::max(left.last_field(), right.last_field()));
  if (right.Is(TypeKind::kString)) return CommonType(right, left);
  if (!left.Is(TypeKind::kString) || right.IsNested() || right.IsInterval() || right.Is(TypeKind::kVariant))
    return std::nullopt;
  if (right.IsNumeric()) return right.IsIntegral() ? TypeKind::kLong : TypeKind::kDouble;
  return right;
}

bool CanAssign(const DataType& from, const DataType& to) {
  if (from.Is(TypeKind::kNull)) return true;
  if (from.IsNested() || to.IsNested()) {
    return from.kind() == to.kind() &&
           std::ranges::equal(from.children(), to.children(), CanAssign, &Field::type, &Field::type);
  }
  return from.kind() == to.kind() || to.Is(TypeKind::kString) || (from.IsNumeric() && to.IsNumeric()) ||
         (from.IsDatetime() && to.IsDatetime());
}

Result<TypedExpr> AssignTo(TypedExpr expr, const Field& column, const TimeZone& zone) {
  // Delta also takes text for any type that it can be cast to.
  const bool is_variant = column.type.Is(TypeKind::kVariant);
  const bool is_text = expr.type.Is(TypeKind::kString) && CanCast(expr.type, column.type) && !is_variant;
  if (!is_text && !CanAssign(expr.type, column.type)) {
    return Fail("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
                "The column {} is {}, and this is {}. Add {} if that is meant.", QuoteName(column.name),
                column.type.ToSql(), expr.type.ToSql(),
                is_variant ? "parse_json, to_variant_object or a CAST" : "a CAST");
  }
  if (!expr.type.IsNumeric() || expr.type == column.type || DuckDbCasts(expr.type, column.type))
    return Cast(std::move(expr), column.type, zone);
  const auto store = [name = QuoteName(column.name)](const Operands& row) -> Result<Value> {
    if (Result<Value> cast = CastValue(row[0], row.type(0), row.result())) return cast;
    return Fail("CAST_OVERFLOW_IN_TABLE_INSERT", "The value {} does not fit the {} column {}.",
                TRY(CastValue(row[0], row.type(0), TypeKind::kString)).text(), row.result().ToSql(), name);
  };
  return RowByRow(column.type, {std::move(expr)}, zone, {}, Writing(store));
}

}  // namespace lakeload
