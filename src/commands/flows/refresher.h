#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/flows/definition.h"
#include "flow/flow.h"

namespace lakeload {

/// In a streaming table's folder, it holds the stream's checkpoint.
inline constexpr std::string_view kStreamsFolder = "_streams";
inline constexpr ErrorClass kRedefined{"DELTA_METADATA_CHANGED", ErrorKind::kConcurrentChange};

/// Empty if the table has no stream.
std::string StreamIdOf(const Metadata& metadata);
std::vector<std::string> PartitionNames(const CreateTableStatement& table);
/// The metadata with the declared columns, or none, in place of those that the table has.
Result<Metadata> WithColumns(Metadata metadata, const Schema& columns, const CreateTableStatement& table, Clock& clock);

/// A table whose first refresh fails is removed again, but not while another refresh uses it. Each of the two announces
/// itself in the table's folder and then looks for the other, so at least one of them sees the other.
inline constexpr std::string_view kRemoverPresence = "_removing-";

struct TableInUse {
  OpenedTable table;
  /// Null if the table has a commit past its first, and so cannot be removed.
  std::unique_ptr<OutputFile> presence;
};

/// Nothing if the table was being removed. Try again then.
Result<std::optional<TableInUse>> OpenForRefresh(const CommandContext& context, const QualifiedName& name, Use use);

Status CheckMayStartOver(const OpenedTable& table);

/// By the name of each flow that has run. A table's own query has none.
using RefreshCounts = std::map<std::string, FlowCounts>;

/// What names a flow's state in the ledger, for a table with this stream id.
std::string FlowIdOf(const std::string& stream_id, std::string_view flow_name);

/// CREATE OR REFRESH, or OR REPLACE, for a pipeline. `properties` are all of the table's, with each of its flows. The
/// counts are set even if it fails.
Status DefineAndRefresh(const CommandContext& context, const CreateRefreshedStatement& statement, Properties properties,
                        RefreshCounts& counts);

/// Brings a streaming table or a materialized view up to date with its query.
class Refresher {
 public:
  /// With `keeps_definition`, starting over fails with kRedefined if the definition changes meanwhile.
  Refresher(const CommandContext& context, const OpenedTable& table, bool keeps_definition = false)
      : context_(context), table_(table), keeps_definition_(keeps_definition) {}

  /// Tells by its name whether a flow is to run. The table's own query has none.
  using FlowFilter = std::function<bool(const std::string& name)>;
  /// Loads what is new, by default in all flows. If a full refresh commits meanwhile, it goes on from there.
  Status Continue(Snapshot table, const FlowFilter& runs = {}) const;
  /// Commits the definition that `redefine` gives, and continues. A definition under which that fails before its first
  /// commit is taken back.
  Status RedefineAndContinue(const std::function<Result<Metadata>(const Snapshot&)>& redefine,
                             const FlowFilter& runs) const;
  /// One commit gives the table this definition and all the rows of its first flow. The others follow.
  Status StartOver(const Metadata& metadata) const;
  /// Without a new definition, it takes that of the version which it replaces.
  /// Unless it `is_full`, it reads no more than it must.
  Status Recompute(const std::optional<Metadata>& redefined, bool is_full) const;
  /// Tells of the rows that failed expectations in this refresh.
  void ReportViolations() const;
  [[nodiscard]] const RefreshCounts& counts() const { return counts_; }

 private:
  [[nodiscard]] Result<std::string> CheckpointOf(const std::string& id) const;
  /// The stored queries run with the rights of the table's owner.
  [[nodiscard]] std::string Owner() const { return table_.object ? table_.object->owner : ""; }
  Status RunFlows(const Snapshot& table, const Metadata& metadata, bool starts_over, const FlowFilter& runs) const;
  Status RunFlow(const Snapshot& table, const Definition& definition, const StoredFlow& stored, Flow flow) const;

  const CommandContext& context_;
  const OpenedTable& table_;
  bool keeps_definition_;
  mutable RefreshCounts counts_;
};

}  // namespace lakeload
