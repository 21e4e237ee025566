#pragma once

#include "sources/log/change_log.h"

// A reader of a log may keep a slot on the server, and a slot that nobody reads fills the server's disk. So each reader
// is noted with its connection before it makes one, and is removed from the server once its owner is gone.

namespace lakeload {

struct LogReader {
  Connection connection;
  LogOptions options;
  /// The id of its ingestion pipeline. Empty for a stream.
  std::string pipeline;
  /// Of its IdleSpans. A stream lasts as long as this file, and as the table whose folder holds it.
  std::string state_file;

  /// `id` is a pipeline's or a flow's.
  static std::string NameFor(std::string_view id);
};

Status NoteReader(Catalog& catalog, const LogReader& reader);
/// All of them, or those of the table in this folder. It waits for their locks, so the caller must hold none of those.
/// A server that does not answer is a notice, and is tried again by the next call.
void RemoveOrphanedReaders(const PlanContext& context, std::string_view folder = {});
/// Fails if a pipeline or a stream keeps a slot through the connection.
Status CheckHasNoReaders(Catalog& catalog, const FullName& connection);

}  // namespace lakeload
