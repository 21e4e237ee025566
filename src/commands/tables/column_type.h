#pragma once

#include <list>
#include <optional>
#include <vector>

#include "commands/context.h"
#include "delta/commit.h"
#include "query/rewrite.h"

// What ALTER COLUMN ... TYPE does to a field, and to the data files.

namespace lakeload {

/// Gives the field the type of `wanted`, which is then no longer an inferred one. Comments and NOT NULL stay, at any
/// depth.
Status SetType(Field& field, const Field& wanted);

/// Fails where the new type would spoil the column's default, or what the table generates in it or from it.
Status CheckColumnRules(const PlanContext& context, const Schema& table, const Field& before, const Field& after);

/// Writes a table's rows again in other types. Work outlasts a lost race, so that loads cannot hold it off for good.
class TypeRewriter {
 public:
  TypeRewriter(const CommandContext& context, const Transaction& transaction)
      : context_(context), transaction_(transaction) {}

  /// Adds to `changes` the removal of all the table's files, and their successors under `changes.metadata`.
  Status Rewrite(const Snapshot& table, Changes& changes);
  /// Deletes what was written.
  void Discard() { passes_.clear(); }

 private:
  struct Pass {
    std::vector<AddFile> input;
    std::optional<NewFiles> output;
  };

  Status Write(const Snapshot& table, const Metadata& metadata, Pass& pass) const;

  const CommandContext& context_;
  const Transaction& transaction_;
  Metadata read_under_;
  std::list<Pass> passes_;
};

}  // namespace lakeload
