#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/ast.h"
#include "sql/parse/token_cursor.h"

// The rules that the files of this folder share. Other layers use parser.h.

namespace lakeload {

// statement.cc
Result<Statement> ParseStatement(TokenCursor& in);
Result<SqlOption> ParseSqlOption(TokenCursor& in);
/// `(k = v, ...)`.
Result<std::vector<SqlOption>> ParseSqlOptions(TokenCursor& in);
/// The same, where no value is stored for others to see, so that it may be `secret('scope', 'key')`.
Result<std::vector<SqlOption>> ParseSecretOptions(TokenCursor& in);
/// The same, without reserved keys.
Result<std::vector<SqlOption>> ParseTableProperties(TokenCursor& in);
/// A string, or a name with dots.
Result<StringLiteral> ParseOptionKey(TokenCursor& in);

/// `DESCRIBE ...` where a query may stand.
Result<SelectBlock> ParseDescribeAsQuery(TokenCursor& in);

// scripting.cc, function.cc, cache.cc. Each takes nothing if the statement is of another kind.
std::optional<Result<Statement>> AcceptScripting(TokenCursor& in);
std::optional<Result<Statement>> AcceptFunctionStatement(TokenCursor& in);
std::optional<Result<Statement>> AcceptCacheStatement(TokenCursor& in);
Result<FunctionDefinition> ParseFunctionDefinition(TokenCursor& in);

// with_change.cc: a statement that starts with WITH.
Result<Statement> ParseWith(TokenCursor& in);

// pivot.cc. Applies each PIVOT and UNPIVOT that comes next to the relation.
Status ParsePivots(TokenCursor& in, Nesting& nesting, Relation& relation);

// copy.cc, create.cc: what follows COPY INTO and CREATE.
Result<Statement> ParseCopyInto(TokenCursor& in);
Result<std::optional<StorageAccess>> ParseStorageAccess(TokenCursor& in);
Result<Statement> ParseCreate(TokenCursor& in);
Status ParseViewQuery(TokenCursor& in, CreateViewStatement& view);

struct ColumnDefinition;
/// Takes USING, PARTITIONED BY, LOCATION, COMMENT or TBLPROPERTIES, if one that the statement lacks comes next.
Status ParseTableClause(TokenCursor& in, CreateTableStatement& create, std::vector<ColumnDefinition>& columns);

// refresh.cc: streaming tables and materialized views.
std::optional<RefreshedKind> AcceptRefreshedKind(TokenCursor& in);
/// From the name on.
Result<Statement> ParseCreateRefreshed(TokenCursor& in, CreateRefreshedStatement create);
/// What follows the name.
Result<Statement> ParseAlterSchedule(TokenCursor& in, RefreshedKind kind, QualifiedName table);
Result<Statement> ParseRefresh(TokenCursor& in);
/// After CONSTRAINT.
Status ParseExpectation(TokenCursor& in, std::vector<Expectation>& expectations);

/// SCHEDULE or TRIGGER ON UPDATE, if one comes next.
Result<std::optional<Schedule>> ParseSchedule(TokenCursor& in);

// ingestion.cc. Takes nothing if the statement is of another kind.
std::optional<Result<Statement>> AcceptIngestion(TokenCursor& in);

// flow.cc
Result<Statement> ParseCreateFlow(TokenCursor& in);
/// From INSERT, AUTO CDC or APPLY CHANGES on. Without a name, the flow has its target's.
Result<Statement> ParseFlow(TokenCursor& in, const std::optional<Identifier>& name);

// alter.cc, change.cc: what follows ALTER, COMMENT ON, INSERT, DELETE FROM, UPDATE and MERGE.
Result<Statement> ParseAlter(TokenCursor& in);
Result<Statement> ParseCommentOn(TokenCursor& in);
Result<Statement> ParseInsert(TokenCursor& in);
Result<Statement> ParseDelete(TokenCursor& in);
Result<Statement> ParseUpdate(TokenCursor& in);
Result<Statement> ParseMerge(TokenCursor& in);
Result<std::optional<Expr>> ParseWhere(TokenCursor& in);

// query.cc
bool AtQuery(const TokenCursor& in, size_t ahead = 0);
Result<QueryPtr> ParseQuery(TokenCursor& in);
/// After WITH.
Result<std::vector<CommonTable>> ParseCommonTables(TokenCursor& in);
/// `SELECT * FROM relation`.
SelectBlock SelectAll(Relation relation);
QueryPtr QueryOf(SelectBlock select, SourceSpan span);
/// `a`, `(a, b)` or `()`.
Result<std::vector<Expr>> ParseExprGroup(TokenCursor& in);
Result<std::vector<SelectItem>> ParseSelectList(TokenCursor& in);
Result<std::vector<SortKey>> ParseSortKeys(TokenCursor& in);
/// `VALUES ...` alone, after that keyword.
Result<ValuesBlock> ParseValues(TokenCursor& in);

// relation.cc
Result<Relation> ParseFrom(TokenCursor& in);
/// Takes nothing if the table has no AS OF.
Status ParseTimeTravel(TokenCursor& in, Relation::Table& table);
/// After LATERAL VIEW.
Result<LateralView> ParseLateralView(TokenCursor& in);

// governance.cc. Takes nothing if the statement is of another kind.
std::optional<Result<Statement>> AcceptGovernance(TokenCursor& in);

// expr.cc
Result<Expr> ParseExpr(TokenCursor& in);
/// Stops before IN, IS, AND and the like.
Result<Expr> ParseValueExpr(TokenCursor& in);
Expr MakeCall(std::string_view name, std::vector<Expr> arguments, SourceSpan span);
/// Moves its arguments, which a braced list would copy.
template <typename... Exprs>
std::vector<Expr> ExprList(Exprs... exprs) {
  std::vector<Expr> list;
  (list.push_back(std::move(exprs)), ...);
  return list;
}

// primary.cc: an expression without operators around it.
Result<Expr> ParsePrimary(TokenCursor& in);
Expr MakeColumn(QualifiedName name);
/// `(query)`.
Result<Expr> ParseSubquery(TokenCursor& in);

// call.cc
/// From the parenthesis after the function's name.
Result<Expr> ParseCall(TokenCursor& in, const QualifiedName& function);
Result<WindowSpec> ParseWindow(TokenCursor& in);

// literal.cc, interval.cc
bool AtLiteral(const TokenCursor& in);
Result<Expr> ParseLiteral(TokenCursor& in);
Expr MakeLiteral(Value value, DataType type, SourceSpan span);
Expr MakeLiteral(StringLiteral literal);
bool AtInterval(const TokenCursor& in);
Result<Expr> ParseInterval(TokenCursor& in);
/// `DAY` or `DAY TO SECOND`, after the INTERVAL of a type.
Result<DataType> ParseIntervalType(TokenCursor& in);

// type.cc
struct ColumnDefinition {
  Field field;
  /// Of the name.
  SourceSpan span;
};
Result<DataType> ParseType(TokenCursor& in);
/// What follows a column's name: the type, NOT NULL, COMMENT and, in a table, DEFAULT.
Result<ColumnDefinition> ParseColumnRest(TokenCursor& in, Identifier name, bool in_table);
Result<ColumnDefinition> ParseColumn(TokenCursor& in, bool in_table);
/// What follows the name of a column without a type, which is given VOID.
Result<ColumnDefinition> ParseUntypedColumn(TokenCursor& in, const Identifier& name);
/// The text of the expression after DEFAULT.
Result<std::string> ParseDefault(TokenCursor& in);
/// Checks the names as CheckColumnNames does.
Result<Schema> MakeSchema(const SqlSource& source, std::vector<ColumnDefinition> columns);
/// Fails for a name that occurs twice, and for too many.
Status CheckColumnNames(const SqlSource& source, std::span<const Identifier> names);
Failure TooManyColumns(const SqlSource& source, SourceSpan span);

}  // namespace lakeload
