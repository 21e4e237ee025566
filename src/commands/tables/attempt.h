#pragma once

#include <functional>

#include "commands/context.h"
#include "delta/conflicts.h"
#include "query/rewrite.h"

namespace lakeload {

/// A statement's work on one version of a table.
struct Attempt {
  Changes changes;
  ReadSet reads;
};

using AttemptMaker = std::function<Result<Attempt>(const Snapshot& table, NewFiles& output)>;

/// Commits the attempt, if it adds or removes a file, and makes another where a concurrent commit has spoilt it.
/// `evolve` gives the table the schema that the attempt is made for, and that is committed with it.
Status CommitAttempt(const CommandContext& context, const Snapshot& table, const AttemptMaker& make,
                     const std::function<Result<Snapshot>(const Snapshot&)>& evolve = {});

/// A condition as the history holds it.
std::string Predicate(const CommandContext& context, const std::optional<Expr>& condition);

/// One row of BIGINTs.
CommandResult Counts(const std::vector<std::pair<std::string, int64_t>>& counts);

}  // namespace lakeload
