#include "base/text.h"
#include "lakeload/quoting.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Result<ColumnSet> ParseColumnSet(TokenCursor& in) {
  ColumnSet set{.is_except = in.Accept("*")};
  if (set.is_except && !in.Accept("EXCEPT")) return set;
  set.names = TRY(in.PeekIs(0, {"("}) ? in.NameList() : in.List(&TokenCursor::Name));
  return set;
}

std::vector<SelectItem> ItemsOf(const ColumnSet& columns, SourceSpan span) {
  std::vector<SelectItem> items;
  if (columns.is_except) items.push_back({{.kind = ExprKind::kStar, .span = span}});
  for (const Identifier& name : columns.names) {
    Expr column = MakeColumn({{name.text}, name.span});
    if (columns.is_except) {
      items[0].expr.children.push_back(std::move(column));
    } else {
      items.push_back({std::move(column)});
    }
  }
  return items;
}

// Makes the flow's query: it selects the table's columns, and each row's sequence and operation.
class ChangesParser {
 public:
  ChangesParser(TokenCursor& in, FlowDefinition& flow) : in_(in), flow_(flow) {}

  Status Parse() {
    const uint32_t start = in_.Mark();
    TRY(in_.Expect("FROM"));
    changes_.is_snapshot = !in_.PeekIs(1, {"KEYS", "."}) && in_.Accept("SNAPSHOT");
    uint32_t mark = in_.Mark();
    SelectBlock select{.from = TRY(ParseFrom(in_))};
    flow_.source_sql = in_.BoundTextFrom(mark);
    if (changes_.is_snapshot && in_.Accept("WITH VERSION")) {
      mark = in_.Mark();
      changes_.version_query = TRY(ParseSubquery(in_)).query;
      flow_.version_sql = in_.BoundTextFrom(mark);
    }
    mark = in_.Mark();
    TRY(in_.Expect("KEYS"));
    changes_.keys = TRY(in_.NameList());
    while (!in_.AtEnd()) TRY(changes_.is_snapshot ? ParseStorageClause() : ParseEventClause());
    flow_.clauses_sql = in_.BoundTextFrom(mark);

    const SourceSpan span = in_.SpanFrom(start);
    TRY(CheckClauses(span));
    select.items = ItemsOf(columns_, select.from->span);
    if (sequence_) {
      select.items.push_back({*sequence_, {{std::string(kSequenceColumn), span}}});
      select.items.push_back({Operation(span), {{std::string(kOperationColumn), span}}});
    }
    flow_.query = std::make_shared<Query>(Query{.span = span, .body = std::move(select)});
    flow_.changes = std::make_shared<AutoCdc>(std::move(changes_));
    return {};
  }

 private:
  // They may come in any order.
  Status ParseEventClause() {
    TRY(in_.Refuse({"SYSTEM SEQUENCE BY", "COLUMNS TO UPDATE"}));
    if (in_.AcceptUnlisted("WHERE")) {
      // It only ever told Databricks which files to skip.
      TRY(ParseExpr(in_));
    } else if (!changes_.ignores_nulls && in_.Accept("IGNORE NULL UPDATES")) {
      changes_.ignores_nulls = in_.Accept("ON") ? TRY(ParseColumnSet(in_)) : ColumnSet();
    } else if (!deletes_ && in_.Accept("APPLY AS DELETE WHEN")) {
      deletes_ = TRY(ParseExpr(in_));
    } else if (!truncates_ && in_.Accept("APPLY AS TRUNCATE WHEN")) {
      truncates_ = TRY(ParseExpr(in_));
    } else if (!sequence_ && in_.Accept("SEQUENCE BY")) {
      const uint32_t mark = in_.Mark();
      std::vector<Expr> parts = TRY(in_.List(ParseExpr));
      sequence_ = parts.size() == 1 ? std::move(parts[0]) : MakeCall("struct", std::move(parts), in_.SpanFrom(mark));
    } else {
      return ParseStorageClause();
    }
    return {};
  }

  Status ParseStorageClause() {
    TRY(in_.Refuse({"STORED AS BITEMPORAL"}));
    if (in_.Accept("COLUMNS")) {
      columns_ = TRY(ParseColumnSet(in_));
    } else if (in_.Accept("STORED AS SCD TYPE")) {
      if (in_.PeekText() != "1" && in_.PeekText() != "2") return in_.Unexpected("1 or 2");
      changes_.keeps_history = TRY(in_.WholeNumber()) == 2;
    } else {
      TRY(in_.Expect("TRACK HISTORY ON"));
      changes_.tracked = TRY(ParseColumnSet(in_));
      tracks_history_ = true;
    }
    return {};
  }

  Status CheckClauses(SourceSpan span) {
    changes_.may_truncate = truncates_.has_value();
    const auto refuse = [&](std::string_view why) { return in_.source().FailAt(span, "INVALID_AUTO_CDC", "{}", why); };
    if (!changes_.is_snapshot && !sequence_) return refuse("SEQUENCE BY must say in which order the changes happened.");
    if (truncates_ && changes_.keeps_history) return refuse("APPLY AS TRUNCATE is only for SCD TYPE 1.");
    if (tracks_history_ && !changes_.keeps_history) return refuse("TRACK HISTORY needs STORED AS SCD TYPE 2.");
    return {};
  }

  [[nodiscard]] Expr Operation(SourceSpan span) const {
    const auto literal = [&](ChangeOperation operation) {
      return MakeLiteral(int{std::to_underlying(operation)}, TypeKind::kInt, span);
    };
    std::vector<Expr> branches;
    if (truncates_) branches.append_range(ExprList(*truncates_, literal(ChangeOperation::kTruncate)));
    if (deletes_) branches.append_range(ExprList(*deletes_, literal(ChangeOperation::kDelete)));
    branches.push_back(literal(ChangeOperation::kUpsert));
    return branches.size() == 1 ? branches[0] : MakeCall("case when", std::move(branches), span);
  }

  TokenCursor& in_;
  FlowDefinition& flow_;
  AutoCdc changes_;
  ColumnSet columns_;
  std::optional<Expr> deletes_;
  std::optional<Expr> truncates_;
  std::optional<Expr> sequence_;
  bool tracks_history_ = false;
};

}  // namespace

std::string FlowDefinition::ToSql(std::string_view table) const {
  const std::string head = Format("CREATE FLOW {} AS {}{} INTO {}", InBackticks(name.text),
                                  changes ? "AUTO CDC" : "INSERT", is_once ? " ONCE" : "", table);
  if (!changes) return Format("{} BY NAME\n{}", head, source_sql);
  return Format("{}\nFROM {}{}{}{}\n{}", head, changes->is_snapshot ? "SNAPSHOT " : "", source_sql,
                version_sql.empty() ? "" : " WITH VERSION ", version_sql, clauses_sql);
}

Result<Statement> ParseCreateFlow(TokenCursor& in) {
  TRY(in.Expect("FLOW"));
  const QualifiedName name = TRY(in.DottedName());
  if (in.Accept("COMMENT")) TRY(in.String());
  TRY(in.Refuse({"DEPENDS ON"}));
  TRY(in.Expect("AS"));
  return ParseFlow(in, Identifier{name.parts.back(), name.span});
}

Result<Statement> ParseFlow(TokenCursor& in, const std::optional<Identifier>& name) {
  const bool inserts = name && in.Accept("INSERT");
  if (!inserts && !in.Accept("APPLY CHANGES")) TRY(in.Expect("AUTO CDC"));
  FlowDefinition flow{.is_once = in.Accept("ONCE")};
  TRY(in.Expect("INTO"));
  // The older place of the word.
  if (!in.PeekIs(1, {"BY", "FROM", "."})) flow.is_once |= in.AcceptUnlisted("ONCE");
  flow.target = TRY(in.DottedName());
  flow.name = name.value_or(Identifier{flow.target.parts.back(), flow.target.span});
  if (!inserts) {
    TRY(ChangesParser(in, flow).Parse());
    return CreateFlowStatement{std::move(flow)};
  }
  TRY(in.Expect("BY NAME"));
  TRY(in.Refuse({"REPLACE"}));
  const uint32_t mark = in.Mark();
  flow.query = TRY(ParseQuery(in));
  flow.source_sql = in.BoundTextFrom(mark);
  return CreateFlowStatement{std::move(flow)};
}

}  // namespace lakeload
