#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/source.h"
#include "types/data_type.h"
#include "types/value.h"

namespace lakeload {

/// No tree is much deeper than this, so code that walks one may recurse.
inline constexpr int kMaxSqlNesting = 256;

/// A name in the user's letter case, without backticks.
struct Identifier {
  std::string text;
  SourceSpan span;
};

/// A string literal or parameter, with its escapes resolved.
struct StringLiteral {
  std::string text;
  SourceSpan span;
};

/// `a.b.c`, also when written as `IDENTIFIER('a.b.c')`.
struct QualifiedName {
  std::vector<std::string> parts;
  SourceSpan span;
};

struct Query;
using QueryPtr = std::shared_ptr<const Query>;
struct CallClauses;

enum class ExprKind : uint8_t {
  /// `value` of `type`.
  kLiteral,
  /// `path`: a column, perhaps with a table before it and struct fields after it, as in `_metadata.file_name`.
  kColumn,
  /// `*` or `path.*`. The children are the columns after EXCEPT, or calls: the steps set, rename, drop and filter.
  kStar,
  /// The function `name`, in lower case, of the children, perhaps with `clauses`.
  kCall,
  /// The one child as `type`: CAST and `::`. Also `TIMESTAMP '...'`, whose value depends on the session's zone.
  kCast,
  kTryCast,
  /// An argument `name => child`.
  kNamedArgument,
  /// `path -> child`, where `path` lists the parameters.
  kLambda,
  /// `query`: as a value, or as the last argument of `in` or the only one of `exists`.
  kSubquery,
};

/// Operators and special forms are calls:
///
///   + - * / % div & | ^ << >> >>> = < <= > >= <=>   the function of that name; `==` is `=`
///   -a, +a, ~a, a || b || c                         negative, positive, ~, concat(a, b, c)
///   a AND b AND c, OR, NOT a                        and(a, b, c), or, not
///   a != b, and each form with NOT                  not(...) around the plain form
///   a BETWEEN b AND c, a IN (b, c)                  between(a, b, c), in(a, b, c)
///   a LIKE b [ESCAPE c], ILIKE, RLIKE, REGEXP       like(a, b[, c]), ilike, rlike
///   a LIKE ANY (b, c), LIKE ALL                     `like any`(a, b, c), `like all`; so too for ILIKE
///   a IS NULL, IS UNKNOWN, IS NOT NULL              isnull, isnull, isnotnull
///   a IS TRUE, a IS NOT DISTINCT FROM b             <=>(a, true), <=>(a, b)
///   CASE WHEN a THEN b ELSE c END                   `case when`(a, b, c); no ELSE gives a NULL literal
///   CASE x WHEN a THEN b ELSE c END                 case(x, a, b, c)
///   a[b], f(a).b, a:b.c[0]                          [](a, b), .(f(a), 'b'), :(a, '$.b.c[0]')
///   (a, b), struct(a AS x)                          struct(a, b), struct(x => a)
///   EXTRACT(year FROM a), POSITION(a IN b)          extract('year', a), position(a, b)
///   SUBSTRING(a FROM b FOR c)                       substring(a, b, c)
///   OVERLAY(a PLACING b FROM c FOR d)               overlay(a, b, c, d)
///   TRIM([BOTH | LEADING | TRAILING] b FROM a)      trim(b, a), ltrim(b, a), rtrim(b, a)
///   timestampadd(DAY, a, b), timestampdiff          the unit as a string; so too dateadd and datediff with a unit
///   current_date, current_timestamp, current_user   also without parentheses
struct Expr {
  ExprKind kind = ExprKind::kLiteral;
  SourceSpan span;
  std::string name;
  std::vector<std::string> path;
  std::vector<Expr> children;
  Value value;
  DataType type;
  QueryPtr query;
  /// Null for a plain call.
  std::shared_ptr<const CallClauses> clauses;
};

struct SortKey {
  Expr expr;
  bool descending = false;
  bool nulls_first = true;
};

struct FrameBound {
  enum class Side : uint8_t { kPreceding, kCurrentRow, kFollowing };

  Side side = Side::kCurrentRow;
  /// Nothing for UNBOUNDED and CURRENT ROW.
  std::optional<Expr> offset;
};

struct WindowFrame {
  /// ROWS rather than RANGE.
  bool counts_rows = false;
  FrameBound start;
  FrameBound end;
};

struct WindowSpec {
  SourceSpan span;
  /// A window of the WINDOW clause, in place of the fields below.
  std::optional<Identifier> reference;
  std::vector<Expr> partition_by;
  std::vector<SortKey> order_by;
  std::optional<WindowFrame> frame;
};

struct CallClauses {
  bool distinct = false;
  bool ignore_nulls = false;
  std::vector<SortKey> within_group;
  std::optional<Expr> filter;
  std::optional<WindowSpec> over;
};

}  // namespace lakeload
