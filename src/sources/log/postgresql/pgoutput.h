#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// The messages of PostgreSQL's logical replication, with version 1 of the plugin pgoutput.

namespace lakeload {

struct PgRelation {
  struct Column {
    std::string name;
    uint32_t type = 0;
    int32_t modifier = 0;
    /// It is part of the replica identity.
    bool is_logged = false;
  };

  /// Its schema and its own name.
  std::vector<std::string> name;
  std::vector<Column> columns;
};

/// Each kind sets only some of the fields.
struct PgMessage {
  enum class Kind : uint8_t { kOther, kKeepalive, kBegin, kCommit, kRelation, kInsert, kUpdate, kDelete, kTruncate };

  Kind kind = Kind::kOther;
  /// Of a begin, where its commit record starts. Of the others, how far the server has come.
  uint64_t position = 0;
  int64_t commit_micros = 0;
  uint32_t relation_id = 0;
  PgRelation relation;
  /// They point into the message. A NULL has no address, and a value that was left out is kUnchanged.
  std::vector<std::string_view> before;
  std::vector<std::string_view> after;
  std::vector<uint32_t> truncated;
};

/// It fills a message that the caller has, so that no row costs an allocation.
Status ParsePgMessage(std::string_view bytes, PgMessage& message);

/// Tells the server that all before `flushed` is stored, unless that is 0, and asks how far it has come.
std::string PgStatusMessage(uint64_t flushed);

}  // namespace lakeload
