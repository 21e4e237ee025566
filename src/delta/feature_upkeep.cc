#include "delta/feature_upkeep.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/random.h"
#include "delta/features.h"
#include "delta/log/history.h"
#include "delta/log/log_segment.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/statistics/file_statistics.h"

namespace lakeload {
namespace {

constexpr auto kRowIdDomain = "delta.rowTracking";
constexpr auto kRowIdMark = "rowIdHighWaterMark";
constexpr auto kRowIdColumn = "delta.rowTracking.materializedRowIdColumnName";
constexpr auto kRowVersionColumn = "delta.rowTracking.materializedRowCommitVersionColumnName";
constexpr auto kTimestampsSinceVersion = "delta.inCommitTimestampEnablementVersion";
constexpr auto kTimestampsSinceTime = "delta.inCommitTimestampEnablementTimestamp";

bool TracksRows(const Properties& properties) { return BooleanProperty(properties, "delta.enableRowTracking") == true; }

void CopyProperties(std::initializer_list<const char*> keys, const Properties& from, Properties& to) {
  for (const char* key : keys) {
    if (const auto found = from.find(key); found != from.end()) to[key] = found->second;
  }
}

Status CheckDataStillFits(const Snapshot& base, const Properties& properties) {
  const ColumnMapping from = MappingOf(base);
  const ColumnMapping to = MappingOf(properties);
  if (from != to && (from != ColumnMapping::kNone || to != ColumnMapping::kName)) {
    return Fail("DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
                "{} can only change from none to name. For another mode, replace the table.", kMappingModeProperty);
  }
  if (TracksRows(properties) && !TracksRows(base.metadata().configuration)) {
    return Fail("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
                "Lakeload turns rowTracking on only in CREATE TABLE, as the rows that are there would need ids.");
  }
  return {};
}

// Values that were given out stay used, even if a RESTORE takes their rows away.
Status KeepHighWaterMarks(const Schema& before, Metadata& metadata) {
  Schema schema = TRY(SchemaFromJson(metadata.schema_json));
  for (const Field& old : before) {
    const std::optional<int64_t> mark = IdentityOf(old).value_or(Identity()).high_water_mark;
    if (!mark) continue;
    const auto field = std::ranges::find(schema, PhysicalName(old), PhysicalName);
    if (field == schema.end() || !IdentityOf(*field)) continue;
    SetHighWaterMark(*field, *mark);
    metadata.schema_json = SchemaToJson(schema);
  }
  return {};
}

Result<int64_t> LastRowId(const Snapshot& table) {
  // Each commit that adds a file has the domain, so the whole log is seldom needed.
  constexpr int64_t kRecentCommits = 8;
  const auto find = [](const Actions& actions) {
    return std::ranges::find(actions.domains, kRowIdDomain, &DomainMetadata::domain);
  };
  Actions actions;
  for (int64_t version = table.version();
       version >= 0 && version > table.version() - kRecentCommits && find(actions) == actions.domains.end();
       --version) {
    auto commit = TRY(IfFound(ReadCommit(table.env().storage, table.location(), version, ActionScope::kAllState)));
    if (!commit) break;
    actions = *std::move(commit);
  }
  if (find(actions) == actions.domains.end()) actions = TRY(table.ReconciledActions());
  const auto domain = find(actions);
  if (domain == actions.domains.end() || domain->removed) return -1;
  const auto json = nlohmann::json::parse(domain->configuration, nullptr, /*allow_exceptions=*/false);
  if (json.contains(kRowIdMark) && json[kRowIdMark].is_number_integer()) return json[kRowIdMark].get<int64_t>();
  return Fail(kCorruptLog, "The domain {} of the table at {} has no {}.", kRowIdDomain, table.location(), kRowIdMark);
}

Status AssignRowIds(const Snapshot* base, Actions& actions) {
  if (std::ranges::all_of(actions.adds, [](const AddFile& file) { return file.base_row_id.has_value(); })) return {};
  int64_t last = base != nullptr ? TRY(LastRowId(*base)) : -1;
  for (AddFile& file : actions.adds) {
    if (file.base_row_id) continue;
    const int64_t rows = ReadStatistics(file, {}).rows.value_or(-1);
    if (rows < 0 || last >= INT64_MAX - rows) {
      return Fail("DELTA_ROW_ID_ASSIGNMENT_WITHOUT_STATS", "rowTracking needs a valid count of the rows in {}.",
                  file.path);
    }
    file.base_row_id = last + 1;
    file.default_row_commit_version = base != nullptr ? base->version() + 1 : 0;
    last += rows;
  }
  actions.domains.push_back({kRowIdDomain, Format(R"({{"{}":{}}})", kRowIdMark, last)});
  return {};
}

// Makes it later than the commit before, and records since when that has been so.
Status AdvanceTimestamp(const Snapshot& base, CommitInfo& info, std::optional<Metadata>& metadata) {
  const bool had_timestamps = HasInCommitTimestamps(base.protocol(), base.metadata().configuration);
  const std::optional<HistoryEntry> previous =
      had_timestamps ? TRY(ReadHistoryEntry(base, base.version())) : std::nullopt;
  const int64_t millis = std::max(info.timestamp.value_or(0),
                                  ((previous ? previous->timestamp_micros : base.modified_micros()) / 1000) + 1);
  info.timestamp = millis;
  if (!metadata) return {};
  Properties& properties = metadata->configuration;
  if (had_timestamps) {
    CopyProperties({kTimestampsSinceVersion, kTimestampsSinceTime}, base.metadata().configuration, properties);
  } else {
    properties[kTimestampsSinceVersion] = std::to_string(base.version() + 1);
    properties[kTimestampsSinceTime] = std::to_string(millis);
  }
  return {};
}

}  // namespace

Result<Metadata> WithFeatureState(Metadata metadata, const Snapshot* base, bool is_restore) {
  Properties& properties = metadata.configuration;
  for (const char* key : {kTimestampsSinceVersion, kTimestampsSinceTime}) properties.erase(key);
  // It is about the log, which outlasts a RESTORE and a REPLACE.
  if (base != nullptr) CopyProperties({kProtectedVersionProperty}, base->metadata().configuration, properties);
  const bool continues = base != nullptr && base->metadata().id == metadata.id;
  if (continues) {
    const Properties& before = base->metadata().configuration;
    if (!is_restore && !base->schema().empty()) TRY(CheckDataStillFits(*base, properties));
    if (is_restore) TRY(KeepHighWaterMarks(base->schema(), metadata));
    CopyProperties({kRowIdColumn, kRowVersionColumn}, before, properties);
    if (IntegerProperty(before, kMaxColumnIdProperty) > IntegerProperty(properties, kMaxColumnIdProperty))
      CopyProperties({kMaxColumnIdProperty}, before, properties);
  }
  if (TracksRows(properties)) {
    properties.emplace(kRowIdColumn, "_row-id-col-" + NewUuid());
    properties.emplace(kRowVersionColumn, "_row-commit-version-col-" + NewUuid());
  }
  return WithMappedColumns(std::move(metadata), continues ? base->schema() : Schema());
}

Result<CommitMarks> StampCommit(const Snapshot* base, Actions& actions) {
  const Protocol& protocol = actions.protocol || base == nullptr ? actions.protocol.value() : base->protocol();
  const Properties& properties =
      (actions.metadata || base == nullptr ? actions.metadata.value() : base->metadata()).configuration;
  CommitInfo& info = actions.commit_info.value();
  CommitMarks marks{.has_in_commit_timestamp = HasInCommitTimestamps(protocol, properties)};
  if (marks.has_in_commit_timestamp && base != nullptr) TRY(AdvanceTimestamp(*base, info, actions.metadata));
  if (std::ranges::contains(TableFeatures(protocol), "rowTracking") &&
      BooleanProperty(properties, "delta.rowTrackingSuspended") != true) {
    TRY(AssignRowIds(base, actions));
    // A row that moves to another file gets a new id.
    if (TracksRows(properties)) marks.preserves_row_ids = actions.adds.empty() || actions.removes.empty();
  }
  return marks;
}

}  // namespace lakeload
