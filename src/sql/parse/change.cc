#include <array>
#include <utility>

#include "base/text.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

using enum MergeClause::When;

Result<ChangeTarget> ParseTarget(TokenCursor& in) {
  ChangeTarget target{TRY(in.DottedName())};
  if (!in.PeekIs(0, {"SET"})) target.alias = TRY(in.Alias());
  return target;
}

Result<Assignment> ParseAssignment(TokenCursor& in) {
  QualifiedName column = TRY(in.DottedName());
  TRY(in.Expect("="));
  return Assignment{std::move(column), TRY(ParseExpr(in))};
}

Result<InsertStatement::Partition> ParsePartitionValue(TokenCursor& in) {
  InsertStatement::Partition partition{TRY(in.Name())};
  if (in.Accept("=")) partition.value = TRY(ParseValueExpr(in));
  return partition;
}

Result<std::vector<Assignment>> ParseInsertedValues(TokenCursor& in) {
  std::vector<QualifiedName> columns = TRY(in.ListInParentheses(&TokenCursor::DottedName));
  TRY(in.Expect("VALUES"));
  const uint32_t mark = in.Mark();
  std::vector<Expr> values = TRY(in.ListInParentheses(ParseExpr));
  if (values.size() != columns.size()) {
    return in.source().FailAt(in.SpanFrom(mark), "ASSIGNMENT_ARITY_MISMATCH", "There are {} values for {} columns.",
                              values.size(), columns.size());
  }
  std::vector<Assignment> assignments;
  assignments.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) assignments.push_back({std::move(columns[i]), std::move(values[i])});
  return assignments;
}

Status ParseMergeAction(TokenCursor& in, MergeClause& clause) {
  const bool inserts = clause.when == kNotMatched;
  if (!inserts && in.Accept("DELETE")) return {};
  TRY(in.Expect(inserts ? "INSERT" : "UPDATE SET"));
  clause.action = inserts ? RowAction::kInsert : RowAction::kUpdate;
  if (clause.when != kNotMatchedBySource && in.Accept("*")) {
    if (in.Accept("EXCEPT")) clause.excepted = TRY(in.NameList());
  } else {
    clause.assignments = TRY(inserts ? ParseInsertedValues(in) : in.List(ParseAssignment));
  }
  return {};
}

Result<MergeClause> ParseMergeClause(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  MergeClause clause;
  if (in.Accept("WHEN NOT MATCHED BY SOURCE")) {
    clause.when = kNotMatchedBySource;
  } else if (in.AcceptUnlisted("WHEN NOT MATCHED BY TARGET") || in.Accept("WHEN NOT MATCHED")) {
    clause.when = kNotMatched;
  } else {
    TRY(in.Expect("WHEN MATCHED"));
  }
  if (in.Accept("AND")) clause.condition = TRY(ParseExpr(in));
  TRY(in.Expect("THEN"));
  TRY(ParseMergeAction(in, clause));
  clause.span = in.SpanFrom(mark);
  return clause;
}

// From DIRECTORY on. The path may also be an option.
Result<Statement> ParseExport(TokenCursor& in, bool overwrite) {
  ExportStatement files{.overwrite = overwrite, .path = {.span = in.Take().span}};
  if (in.AtString()) files.path = TRY(in.String());
  TRY(in.Refuse({"ROW FORMAT", "STORED AS"}));
  TRY(in.Expect("USING"));
  files.format = TRY(in.Name());
  files.format.text = ToLower(files.format.text);
  if (in.Accept("OPTIONS")) files.options = TRY(ParseSqlOptions(in));
  if (in.Accept("PARTITIONED BY")) files.partitioned_by = TRY(in.NameList());
  TRY(CheckColumnNames(in.source(), files.partitioned_by));
  const auto is_path = [](const SqlOption& option) { return EqualsIgnoreCase(option.key.text, "path"); };
  const auto option = std::ranges::find_if(files.options, is_path);
  const bool has_option = option != files.options.end();
  if (has_option == !files.path.text.empty() || (has_option && option->value.text.empty()))
    return in.source().FailAt(files.path.span, "INVALID_PATH", "Give the folder once: here, or as the option path.");
  if (has_option) files.path = option->value;
  std::erase_if(files.options, is_path);
  files.query = TRY(ParseQuery(in));
  return files;
}

}  // namespace

Result<std::optional<Expr>> ParseWhere(TokenCursor& in) {
  if (!in.Accept("WHERE")) return std::nullopt;
  return TRY(ParseExpr(in));
}

Result<Statement> ParseInsert(TokenCursor& in) {
  InsertStatement insert{.evolves_schema = in.AcceptUnlisted("WITH SCHEMA EVOLUTION")};
  insert.overwrite = in.Accept("OVERWRITE");
  if (!insert.overwrite) TRY(in.Expect("INTO"));
  if (in.PeekIs(1, {"DIRECTORY"})) in.AcceptUnlisted("LOCAL");
  if (in.PeekIs(0, {"DIRECTORY"}) && (in.Peek(1).kind == TokenKind::kString || in.PeekIs(1, {":", "USING"})))
    return ParseExport(in, insert.overwrite);
  if (in.AtName(1)) in.AcceptUnlisted("TABLE");
  insert.table = TRY(in.DottedName());
  if (in.Accept("PARTITION")) insert.partition = TRY(in.ListInParentheses(ParsePartitionValue));
  if (in.PeekIs(0, {"("}) && !AtQuery(in, 1)) {
    insert.columns = TRY(in.NameList());
    TRY(CheckColumnNames(in.source(), insert.columns));
  } else {
    insert.by_name = in.Accept("BY NAME");
  }
  if (!insert.overwrite && in.Accept("REPLACE WHERE")) insert.replace_where = TRY(ParseExpr(in));
  TRY(in.Refuse({"REPLACE USING", "REPLACE ON", "IF NOT EXISTS"}));
  insert.query = TRY(ParseQuery(in));
  return insert;
}

Result<Statement> ParseDelete(TokenCursor& in) {
  DeleteStatement statement{TRY(ParseTarget(in))};
  statement.where = TRY(ParseWhere(in));
  return statement;
}

Result<Statement> ParseUpdate(TokenCursor& in) {
  UpdateStatement update{TRY(ParseTarget(in))};
  TRY(in.Expect("SET"));
  update.assignments = TRY(in.List(ParseAssignment));
  update.where = TRY(ParseWhere(in));
  return update;
}

Result<Statement> ParseMerge(TokenCursor& in) {
  const bool evolves_schema = in.AcceptUnlisted("WITH SCHEMA EVOLUTION");
  TRY(in.Expect("INTO"));
  MergeStatement merge{.target = TRY(ParseTarget(in)), .evolves_schema = evolves_schema};
  TRY(in.Expect("USING"));
  merge.source = TRY(ParseFrom(in));
  TRY(in.Expect("ON"));
  merge.on = TRY(ParseExpr(in));
  std::array<bool, 3> is_closed{};
  do {
    const MergeClause& clause = merge.clauses.emplace_back(TRY(ParseMergeClause(in)));
    const auto when = std::to_underlying(clause.when);
    if (std::exchange(is_closed.at(when), !clause.condition)) {
      constexpr std::array kNames = {"MATCHED", "NOT_MATCHED_BY_TARGET", "NOT_MATCHED_BY_SOURCE"};
      return in.source().FailAt(clause.span, Format("NON_LAST_{}_CLAUSE_OMIT_CONDITION", kNames.at(when)).c_str(),
                                "No row reaches this clause, as an earlier one of its kind has no condition.");
    }
  } while (!in.AtEnd());
  return merge;
}

}  // namespace lakeload
