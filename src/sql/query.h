#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "sql/expr.h"

namespace lakeload {

struct SelectItem {
  Expr expr;
  /// None or one; several for a generator, as in `explode(m) AS (k, v)`.
  std::vector<Identifier> aliases;
};

enum class JoinKind : uint8_t { kInner, kCross, kLeft, kRight, kFull, kSemi, kAnti };

/// What a FROM clause reads.
struct Relation {
  struct Table {
    QualifiedName name;
    /// VERSION AS OF, or `@v`.
    std::optional<Expr> version;
    /// TIMESTAMP AS OF, or `@yyyyMMddHHmmssSSS` as a string.
    std::optional<Expr> timestamp;
  };
  struct Function {
    Expr call;
  };
  /// Also `VALUES ...`.
  struct Subquery {
    QueryPtr query;
  };
  /// A comma is a cross join.
  struct Joined {
    JoinKind kind = JoinKind::kInner;
    bool natural = false;
    /// Left and right.
    std::vector<Relation> inputs;
    std::optional<Expr> on;
    std::vector<Identifier> using_columns;
  };

  /// `WATERMARK time [AS name] DELAY OF interval`.
  struct Watermark {
    Expr time;
    std::optional<Identifier> name;
    int64_t delay_micros = 0;
  };
  /// `DROP DUPLICATES [(keys)] [WITHIN WATERMARK]`.
  struct Deduplication {
    std::vector<Identifier> keys;
    bool is_within_watermark = false;
  };

  SourceSpan span;
  std::variant<Table, Function, Subquery, Joined> form;
  bool lateral = false;
  /// STREAM stands before a table or a function, or the function is cloud_files.
  bool streams = false;
  /// `WITH (name = value, ...)` after a streamed table. A name alone has the value `true`.
  std::vector<std::pair<StringLiteral, StringLiteral>> stream_options;
  std::optional<Watermark> watermark;
  std::optional<Deduplication> deduplication;
  std::optional<Identifier> alias;
  std::vector<Identifier> column_aliases;
};

struct LateralView {
  Expr generator;
  bool outer = false;
  std::optional<Identifier> alias;
  std::vector<Identifier> column_aliases;
};

/// One element of GROUP BY.
struct Grouping {
  enum class Kind : uint8_t { kPlain, kRollup, kCube, kSets };

  Kind kind = Kind::kPlain;
  SourceSpan span;
  /// The lists inside ROLLUP, CUBE or GROUPING SETS. A plain element is one list of one expression.
  std::vector<std::vector<Expr>> sets;
};

struct NamedWindow {
  Identifier name;
  WindowSpec window;
};

/// `PIVOT (aggregates FOR columns IN (entries))` or `UNPIVOT (columns FOR name IN (entries))`.
struct Pivot {
  struct Entry {
    /// One for each of `columns`: constants in PIVOT, and columns of the input in UNPIVOT.
    std::vector<Expr> values;
    std::optional<Identifier> alias;
  };

  SourceSpan span;
  /// Empty for UNPIVOT.
  std::vector<SelectItem> aggregates;
  std::vector<Expr> columns;
  std::vector<Entry> entries;
  /// Given exactly for UNPIVOT.
  std::optional<Identifier> name;
  bool includes_nulls = false;
};

/// `(DESCRIBE ...)` in a query is a call of this table function, with the statement's text.
inline constexpr std::string_view kDescribeCall = "describe statement";

struct SelectBlock {
  bool distinct = false;
  std::vector<SelectItem> items;
  std::optional<Relation> from;
  std::vector<LateralView> lateral_views;
  std::optional<Expr> where;
  bool group_by_all = false;
  std::vector<Grouping> group_by;
  std::optional<Expr> having;
  std::optional<Expr> qualify;
  std::vector<NamedWindow> windows;
  /// If set, the block is `SELECT *` over `from` and `lateral_views`, turned so.
  std::shared_ptr<const Pivot> pivot;
};

struct ValuesBlock {
  std::vector<std::vector<Expr>> rows;
};

struct SetOperation {
  enum class Kind : uint8_t { kUnion, kIntersect, kExcept };

  Kind kind = Kind::kUnion;
  bool all = false;
  /// Two or more, combined from the left.
  std::vector<QueryPtr> inputs;
};

struct CommonTable {
  Identifier name;
  std::vector<Identifier> column_aliases;
  QueryPtr query;
};

struct Query {
  SourceSpan span;
  std::vector<CommonTable> with;
  /// A QueryPtr is a query in parentheses.
  std::variant<SelectBlock, ValuesBlock, SetOperation, QueryPtr> body;
  /// `ORDER BY ALL` is one key, a star.
  std::vector<SortKey> order_by;
  std::optional<Expr> limit;
  std::optional<Expr> offset;
};

}  // namespace lakeload
