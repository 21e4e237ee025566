#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "sql/parse/table_grammar.h"

namespace lakeload {
namespace {

constexpr auto kSimpleTypes = std::to_array<std::pair<std::string_view, TypeKind>>({
    {"BOOLEAN", TypeKind::kBoolean},
    {"TINYINT", TypeKind::kByte},
    {"BYTE", TypeKind::kByte},
    {"SMALLINT", TypeKind::kShort},
    {"SHORT", TypeKind::kShort},
    {"INT", TypeKind::kInt},
    {"INTEGER", TypeKind::kInt},
    {"BIGINT", TypeKind::kLong},
    {"LONG", TypeKind::kLong},
    {"FLOAT", TypeKind::kFloat},
    {"REAL", TypeKind::kFloat},
    {"DOUBLE", TypeKind::kDouble},
    {"STRING", TypeKind::kString},
    {"BINARY", TypeKind::kBinary},
    {"VARIANT", TypeKind::kVariant},
    {"DATE", TypeKind::kDate},
    {"TIMESTAMP", TypeKind::kTimestamp},
    {"TIMESTAMP_LTZ", TypeKind::kTimestamp},
    {"TIMESTAMP_NTZ", TypeKind::kTimestampNtz},
    {"VOID", TypeKind::kNull},
});

Result<DataType> ParseDecimal(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  if (!in.AcceptUnlisted("(")) return DataType::Decimal(10, 0);
  const int64_t precision = TRY(in.WholeNumber());
  const int64_t scale = in.Accept(",") ? TRY(in.WholeNumber()) : 0;
  TRY(in.Expect(")"));
  if (precision < 1 || precision > kMaxDecimalPrecision || scale > precision) {
    return in.source().FailAt(
        in.SpanFrom(mark),
        precision > kMaxDecimalPrecision ? "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION" : "UNSUPPORTED_DATATYPE",
        "A DECIMAL has a precision of 1 to {}, and a scale that is no greater.", kMaxDecimalPrecision);
  }
  return DataType::Decimal(static_cast<int>(precision), static_cast<int>(scale));
}

bool AtSizedString(const TokenCursor& in) { return in.PeekIs(0, {"VARCHAR", "CHAR", "CHARACTER"}); }

// As Spark records it: `varchar(10)`.
Result<std::string> ParseSizedString(TokenCursor& in) {
  const std::string_view name = in.PeekIs(0, {"VARCHAR"}) ? "varchar" : "char";
  const SourceSpan span = in.Take().span;
  if (!in.Accept("(")) {
    return in.source().FailAt(span, "DATATYPE_MISSING_SIZE", "{0} needs a length, as in {0}(10). STRING has no limit.",
                              ToUpper(name));
  }
  const int64_t length = TRY(in.WholeNumber());
  if (!std::in_range<int32_t>(length)) {
    return in.source().FailAt(in.SpanFrom(span.begin), "UNSUPPORTED_DATATYPE", "This length is too great. Use STRING.");
  }
  TRY(in.Expect(")"));
  return Format("{}({})", name, length);
}

void SetTextMetadata(Field& field, std::string_view key, std::string_view text) {
  field.metadata[std::string(key)] = JsonString(text);
}

Result<int64_t> ParseSignedNumber(TokenCursor& in) {
  const bool is_negative = in.AcceptUnlisted("-");
  const int64_t number = TRY(in.WholeNumber());
  return is_negative ? -number : number;
}

// After AS IDENTITY.
Status ParseIdentity(TokenCursor& in, Field& field, bool allows_explicit, SourceSpan span) {
  int64_t start = 1;
  int64_t step = 1;
  for (bool is_open = in.Accept("("); is_open && !in.Accept(")");) {
    const bool is_start = in.Accept("START WITH");
    if (!is_start) TRY(in.Expect("INCREMENT BY"));
    (is_start ? start : step) = TRY(ParseSignedNumber(in));
    in.AcceptUnlisted(",");
  }
  if (!field.type.Is(TypeKind::kLong))
    return in.source().FailAt(span, "DELTA_IDENTITY_COLUMNS_UNSUPPORTED_DATA_TYPE", "An identity column is a BIGINT.");
  if (step == 0) return in.source().FailAt(span, "DELTA_IDENTITY_COLUMNS_ILLEGAL_STEP", "INCREMENT BY cannot be 0.");
  field.metadata["delta.identity.start"] = std::to_string(start);
  field.metadata["delta.identity.step"] = std::to_string(step);
  field.metadata["delta.identity.allowExplicitInsert"] = allows_explicit ? "true" : "false";
  return {};
}

// Takes nothing unless DEFAULT or GENERATED comes next. A column can have one of them.
Status ParseValueClause(TokenCursor& in, Field& field) {
  const SourceSpan span = in.Peek().span;
  const auto gives_value = [](const auto& entry) { return entry.first != "comment" && entry.first != kCharVarcharKey; };
  if (in.PeekIs(0, {"DEFAULT", "GENERATED"}) && std::ranges::any_of(field.metadata, gives_value)) {
    return in.source().FailAt(span, "GENERATED_COLUMN_WITH_DEFAULT_VALUE",
                              "A column has one DEFAULT, one expression or one IDENTITY.");
  }
  if (in.Accept("DEFAULT")) {
    SetTextMetadata(field, "CURRENT_DEFAULT", TRY(ParseDefault(in)));
  } else if (in.Accept("GENERATED")) {
    const bool allows_explicit = in.Accept("BY DEFAULT AS IDENTITY");
    if (allows_explicit || in.Accept("ALWAYS AS IDENTITY")) return ParseIdentity(in, field, allows_explicit, span);
    TRY(in.Expect("ALWAYS AS ("));
    const uint32_t mark = in.Mark();
    TRY(ParseExpr(in));
    SetTextMetadata(field, "delta.generationExpression", in.BoundTextFrom(mark));
    return in.Expect(")");
  }
  return {};
}

Result<ColumnDefinition> ParseStructField(TokenCursor& in) {
  Identifier name = TRY(in.Name());
  in.AcceptUnlisted(":");
  Field field{std::move(name.text), TRY(ParseType(in))};
  TRY(ParseFieldClauses(in, field, /*in_table=*/false));
  return ColumnDefinition{std::move(field), name.span};
}

Result<DataType> ParseNestedType(TokenCursor& in, TypeKind kind) {
  if (kind == TypeKind::kStruct && (in.AcceptUnlisted("<>") || in.AcceptUnlisted("< >"))) return DataType::Struct({});
  TRY(in.Expect("<"));
  DataType type;
  if (kind == TypeKind::kStruct) {
    type = DataType::Struct(TRY(MakeSchema(in.source(), TRY(in.List(ParseStructField)))));
  } else if (kind == TypeKind::kArray) {
    type = DataType::Array(TRY(ParseType(in)));
  } else {
    DataType key = TRY(ParseType(in));
    TRY(in.Expect(","));
    type = DataType::Map(std::move(key), TRY(ParseType(in)));
  }
  TRY(in.Expect(">"));
  return type;
}

Failure UnknownType(TokenCursor& in) {
  if (in.Peek().kind != TokenKind::kWord) return in.Unexpected("a type");
  std::vector<std::string> names = {"DECIMAL", "NUMERIC", "VARCHAR", "ARRAY", "MAP", "STRUCT"};
  for (const auto& [name, kind] : kSimpleTypes) names.emplace_back(name);
  const std::string suggestion = Suggestion(in.PeekText(), names);
  return in.source().FailAt(in.Peek().span, "UNSUPPORTED_DATATYPE", "Lakeload has no such type.{}",
                            suggestion.empty()
                                ? " The usual ones are STRING, BIGINT, DOUBLE, DECIMAL, BOOLEAN, DATE and TIMESTAMP."
                                : suggestion);
}

}  // namespace

Result<DataType> ParseType(TokenCursor& in) {
  const Nesting nesting(in);
  TRY(nesting.Check());
  for (const auto& [name, kind] : kSimpleTypes) {
    if (in.AcceptUnlisted(name)) return kind;
  }
  if (in.AcceptUnlisted("DECIMAL") || in.AcceptUnlisted("DEC") || in.AcceptUnlisted("NUMERIC")) return ParseDecimal(in);
  if (in.AcceptUnlisted("ARRAY")) return ParseNestedType(in, TypeKind::kArray);
  if (in.AcceptUnlisted("MAP")) return ParseNestedType(in, TypeKind::kMap);
  if (in.AcceptUnlisted("STRUCT")) return ParseNestedType(in, TypeKind::kStruct);
  if (in.AcceptUnlisted("INTERVAL")) return ParseIntervalType(in);
  if (!AtSizedString(in)) return UnknownType(in);
  TRY(ParseSizedString(in));
  return TypeKind::kString;
}

Status ParseFieldClauses(TokenCursor& in, Field& field, bool in_table) {
  for (uint32_t mark = UINT32_MAX; std::exchange(mark, in.Mark()) != in.Mark();) {
    TRY(in_table ? ParseValueClause(in, field)
                 : in.Refuse({"DEFAULT", "GENERATED", "PRIMARY KEY", "REFERENCES", "CONSTRAINT", "CHECK"}));
    TRY(in.Refuse({"COLLATE", "MASK"}));
    if (in.Accept("NOT NULL")) {
      field.nullable = false;
    } else if (in.Accept("COMMENT")) {
      SetTextMetadata(field, "comment", TRY(in.String()).text);
    } else if (in_table) {
      in.AcceptUnlisted("NULL");
    }
  }
  return {};
}

Result<ColumnDefinition> ParseColumnRest(TokenCursor& in, Identifier name, bool in_table) {
  Field field{std::move(name.text), TypeKind::kString};
  in.AcceptUnlisted(":");
  if (AtSizedString(in)) {
    SetTextMetadata(field, kCharVarcharKey, TRY(ParseSizedString(in)));
  } else {
    field.type = TRY(ParseType(in));
  }
  TRY(ParseFieldClauses(in, field, in_table));
  return ColumnDefinition{std::move(field), name.span};
}

Result<ColumnDefinition> ParseUntypedColumn(TokenCursor& in, const Identifier& name) {
  Field field{name.text, TypeKind::kNull};
  TRY(ParseFieldClauses(in, field, /*in_table=*/false));
  return ColumnDefinition{std::move(field), name.span};
}

Result<std::string> ParseDefault(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  TRY(ParseValueExpr(in));
  return in.BoundTextFrom(mark);
}

Result<ColumnDefinition> ParseColumn(TokenCursor& in, bool in_table) {
  if (!in_table) TRY(in.Refuse({"CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY"}));
  return ParseColumnRest(in, TRY(in.Name()), in_table);
}

Result<Schema> MakeSchema(const SqlSource& source, std::vector<ColumnDefinition> columns) {
  std::vector<Identifier> names;
  Schema schema;
  for (ColumnDefinition& column : columns) {
    names.push_back({column.field.name, column.span});
    schema.push_back(std::move(column.field));
  }
  TRY(CheckColumnNames(source, names));
  return schema;
}

Status CheckColumnNames(const SqlSource& source, std::span<const Identifier> names) {
  if (names.size() > kMaxColumns) return TooManyColumns(source, names[kMaxColumns].span);
  std::unordered_set<std::string> seen;
  for (const Identifier& name : names) {
    if (name.text.empty()) return source.FailAt(name.span, "INVALID_IDENTIFIER", "A column needs a name.");
    if (!seen.insert(ToLower(name.text)).second) {
      return source.FailAt(name.span, "COLUMN_ALREADY_EXISTS",
                           "The column {} is named twice. Names are compared without regard to letter case.",
                           QuoteName(name.text));
    }
  }
  return {};
}

Failure TooManyColumns(const SqlSource& source, SourceSpan span) {
  return source.FailAt(span, "TOO_MANY_COLUMNS", "There are more columns than the limit of {}.", kMaxColumns);
}

}  // namespace lakeload
