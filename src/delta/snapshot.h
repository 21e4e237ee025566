#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/monitor.h"
#include "delta/actions.h"
#include "storage/storage.h"
#include "types/data_type.h"
#include "types/time_zone.h"

namespace lakeload {

/// The class of the error for a location that holds no Delta table.
inline constexpr ErrorClass kNotADeltaTable{"DELTA_MISSING_DELTA_TABLE", ErrorKind::kNotADeltaTable};

/// A table at one version. Immutable, thread-safe and cheap to copy. A `location` is a canonical path.
///
/// Opening one reads the protocol, the metadata and the `txn` actions, but not the list of files.
class Snapshot {
 public:
  /// The latest version; nothing if there is no table.
  static Result<std::optional<Snapshot>> Find(Env env, const std::string& location);
  /// The latest version, or the given one.
  static Result<Snapshot> Open(Env env, const std::string& location, std::optional<int64_t> version = {});

  /// The latest version, reading only the commits after this one where the log still has them.
  [[nodiscard]] Result<Snapshot> Refresh() const;
  /// Another version, in the same session.
  [[nodiscard]] Result<Snapshot> AtVersion(int64_t version) const;
  /// False once the log was cleaned up past this version, or the table was dropped.
  [[nodiscard]] Result<bool> IsStillInLog() const;

  /// The same files under a schema with more columns, for a change that commits that schema too.
  [[nodiscard]] Snapshot WithSchema(Schema schema) const;
  /// For reading files in the table's folder that were written under other metadata than the table's.
  [[nodiscard]] Result<Snapshot> WithMetadata(Metadata metadata) const;
  /// The table as a session reads it: in its time zone, and with a notice of each damaged checkpoint that is passed
  /// over. Snapshots that are made from the result belong to that session too.
  [[nodiscard]] Snapshot InSession(const TimeZone& zone, const Monitor& monitor) const;

  [[nodiscard]] Env env() const;
  /// That of a partition value of type TIMESTAMP which names none. UTC outside a session.
  [[nodiscard]] const TimeZone& zone() const;
  [[nodiscard]] const std::string& location() const;
  [[nodiscard]] int64_t version() const;
  /// When this version's log file was written.
  [[nodiscard]] int64_t modified_micros() const;
  [[nodiscard]] const Protocol& protocol() const;
  [[nodiscard]] const Metadata& metadata() const;
  /// With the partition columns. Empty for a table that was created without a schema.
  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] std::optional<int64_t> TxnVersion(const std::string& app_id) const;

  /// The live files, oldest first. Reads the log on each call.
  [[nodiscard]] Result<std::vector<AddFile>> Files() const;
  /// What a checkpoint of this version holds, with all tombstones. Reads the log on each call.
  [[nodiscard]] Result<Actions> ReconciledActions() const;

 private:
  struct State;
  explicit Snapshot(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace lakeload
