#pragma once

#include <vector>

#include <set>
#include "plan/source_kind.h"

namespace lakeload {

/// A table, a path or a call of a table function that a query reads.
struct Input {
  /// Null for a table function that is no source, such as range or load_history. Never null for a STREAM.
  const SourceKind* kind = nullptr;
  Relation relation;
  /// In a view, these two are the view's.
  SqlSource source;
  Resolver resolver;
  bool is_in_view = false;
};

/// Looks through common tables, subqueries and views. It opens no input, so they need not exist or have columns yet.
/// `views` gets the NameKey of each view that it passes.
Result<std::vector<Input>> FindInputs(const PlanContext& context, const SqlSource& source, const Query& query,
                                      std::set<std::string>* views = nullptr);
/// Fails unless the query has exactly one STREAM relation.
Result<Input> FindStreamInput(const PlanContext& context, const SqlSource& source, const Query& query);

/// What names mean in the view's query, if the principal may read it.
Result<Resolver> EnterView(const Resolver& resolver, const ViewDefinition& view);
Failure SecondStreamFailure(const SqlSource& source, const Relation& relation);

}  // namespace lakeload
