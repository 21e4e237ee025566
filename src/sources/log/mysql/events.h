#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakeload::binlog {

enum class EventType : uint8_t {
  kUnknown = 0,
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormat = 15,
  kXid = 16,
  kBeginLoad = 17,
  kExecuteLoad = 18,
  kTableMap = 19,
  kIncident = 26,
  kHeartbeat = 27,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
};

struct Event {
  static constexpr size_t kHeaderBytes = 19;
  static constexpr uint16_t kUsesTemporaryTable = 0x04;
  /// The server made it up for this reader, so it takes no room in the file.
  static constexpr uint16_t kArtificial = 0x20;
  static constexpr uint16_t kIgnorable = 0x80;

  uint32_t seconds = 0;
  EventType type = EventType::kUnknown;
  /// With the header and the checksum.
  uint32_t size = 0;
  /// The lower 32 bits of the offset that follows it.
  uint32_t end = 0;
  uint16_t flags = 0;
  std::string_view body;

  /// The body is whatever follows the header.
  static Event Parse(std::string_view bytes);

  [[nodiscard]] bool StartsTransaction() const {
    return type == EventType::kGtid || type == EventType::kAnonymousGtid || type == EventType::kTaggedGtid;
  }
};

/// Of an event that starts a transaction.
int64_t CommitMicrosOf(const Event& event);

struct QueryEvent {
  std::string_view text;
  /// That of the text.
  uint32_t collation = 0;
  bool has_ansi_quotes = false;
  bool has_backslash_escapes = true;
  /// The session's.
  std::string_view database;
  /// Those that it has written to, also through triggers and views, if the server tells.
  std::optional<std::vector<std::string_view>> written_databases;

  /// Of kQuery or kExecuteLoad.
  static QueryEvent Parse(const Event& event);
};

struct RowsEvent {
  uint64_t table_id = 0;
  /// InnoDB may have changed other rows for their foreign keys, which the log then lacks.
  bool hides_cascades = false;
  uint64_t columns = 0;
  bool has_all_columns = false;
  /// For an update, the old and the new row in turn.
  std::string_view rows;

  static RowsEvent Parse(const Event& event);
};

}  // namespace lakeload::binlog
