// WITH before INSERT, DELETE, UPDATE or MERGE. Each query inside the statement gets the common tables as its own.

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

class CommonTables {
 public:
  CommonTables(const SqlSource& source, std::vector<CommonTable> tables)
      : source_(source), tables_(std::move(tables)) {}

  Status AddTo(Statement& statement) const {
    if (auto* insert = std::get_if<InsertStatement>(&statement)) {
      AddTo(insert->query);
      AddTo(insert->replace_where);
    } else if (auto* files = std::get_if<ExportStatement>(&statement)) {
      AddTo(files->query);
    } else if (auto* deletion = std::get_if<DeleteStatement>(&statement)) {
      AddTo(deletion->where);
      return CheckTarget(deletion->target);
    } else if (auto* update = std::get_if<UpdateStatement>(&statement)) {
      AddTo(update->assignments);
      AddTo(update->where);
      return CheckTarget(update->target);
    } else if (auto* merge = std::get_if<MergeStatement>(&statement)) {
      AddTo(merge->source);
      AddTo(merge->on);
      for (MergeClause& clause : merge->clauses) {
        AddTo(clause.condition);
        AddTo(clause.assignments);
      }
      return CheckTarget(merge->target);
    }
    return {};
  }

  void AddTo(QueryPtr& query) const {
    query = std::make_shared<Query>(Query{.span = query->span, .with = tables_, .body = query});
  }

 private:
  [[nodiscard]] bool Has(const QualifiedName& name) const {
    return name.parts.size() == 1 && std::ranges::any_of(tables_, [&](const CommonTable& table) {
             return EqualsIgnoreCase(table.name.text, name.parts[0]);
           });
  }

  // Otherwise the rows of a table that has the same name would change.
  [[nodiscard]] Status CheckTarget(const ChangeTarget& target) const {
    if (!Has(target.name)) return {};
    return source_.FailAt(target.name.span, "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                          "This is a common table, whose rows cannot be changed. Give that another name.");
  }

  void AddTo(Expr& expr) const {
    if (expr.query) AddTo(expr.query);
    for (Expr& child : expr.children) AddTo(child);
  }

  void AddTo(std::optional<Expr>& expr) const {
    if (expr) AddTo(*expr);
  }

  void AddTo(std::vector<Assignment>& assignments) const {
    for (Assignment& assignment : assignments) AddTo(assignment.value);
  }

  void AddTo(Relation& relation) const {
    if (auto* table = std::get_if<Relation::Table>(&relation.form); table != nullptr && Has(table->name)) {
      if (!relation.alias) relation.alias = {table->name.parts[0], table->name.span};
      relation.form = Relation::Subquery{QueryOf(SelectAll({relation.span, *table}), relation.span)};
    }
    if (auto* subquery = std::get_if<Relation::Subquery>(&relation.form)) AddTo(subquery->query);
    if (auto* function = std::get_if<Relation::Function>(&relation.form)) AddTo(function->call);
    if (auto* join = std::get_if<Relation::Joined>(&relation.form)) {
      for (Relation& input : join->inputs) AddTo(input);
      AddTo(join->on);
    }
  }

  const SqlSource& source_;
  std::vector<CommonTable> tables_;
};

// What follows the last common table.
bool LeadsToChange(const TokenCursor& in) {
  int depth = 0;
  for (size_t ahead = 1; in.Peek(ahead).kind != TokenKind::kEnd; ++ahead) {
    if (in.PeekIs(ahead, {"("})) ++depth;
    if (!in.PeekIs(ahead, {")"}) || --depth > 0 || in.PeekIs(ahead + 1, {",", "AS", "("})) continue;
    return in.PeekIs(ahead + 1, {"INSERT", "DELETE", "UPDATE", "MERGE"});
  }
  return false;
}

}  // namespace

Result<Statement> ParseWith(TokenCursor& in) {
  if (!LeadsToChange(in)) return QueryStatement{TRY(ParseQuery(in))};
  TRY(in.Expect("WITH"));
  const CommonTables tables(in.source(), TRY(ParseCommonTables(in)));
  Statement change = TRY(ParseStatement(in));
  TRY(tables.AddTo(change));
  return change;
}

}  // namespace lakeload
