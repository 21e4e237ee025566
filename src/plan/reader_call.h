#pragma once

#include <string_view>
#include <vector>

#include "plan/binder.h"
#include "sql/ast.h"

// What the calls of read_files, read_database and read_kafka have in common.

namespace lakeload {

/// Of a relation that is a table function.
inline const Expr& CallOf(const Relation& relation) { return std::get<Relation::Function>(relation.form).call; }

/// An option such as `a, b`, with backticks where a name needs them. An ARRAY of names is cast to `[a, b]`.
Result<std::vector<std::string>> ParseNames(std::string_view list);

struct ReaderArguments {
  /// The first, which has no name.
  StringLiteral subject;
  std::vector<SqlOption> options;
};

struct ReaderSignature {
  /// Such as `read_kafka(option => value, ...)`.
  std::string_view usage;
  bool has_subject = true;

  [[nodiscard]] Failure Misused(const SqlSource& source, SourceSpan span) const;
  /// Each argument is a constant other than NULL, and is taken as text.
  [[nodiscard]] Result<ReaderArguments> Bind(const PlanContext& context, const SqlSource& source,
                                             const Expr& call) const;
};

}  // namespace lakeload
