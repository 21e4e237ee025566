#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cloud/access.h"
#include "sources/files/task.h"

// What travels between the coordinator and executors.

namespace lakeload {

/// A plan holds closures, so executors get what it was made from.
struct PlanInputs {
  LoadShape shape;
  SessionFacts session;
  /// Before the load.
  Schema table_schema;
  SourceSchema source;
  std::string location;
  /// With what the load adds.
  Metadata metadata;
  std::map<std::string, ViewDefinition> temporary_views;
};

struct ShippedLoad {
  PlanInputs inputs;
  /// The keys that the statement has been given, by URL.
  std::map<std::string, CloudAccess> accesses;
  /// A file that the coordinator has just made in the table's folder.
  std::string witness;
};

struct ShippedSlice {
  SourceFile file;
  ByteRange range;
};

using ShippedTask = std::vector<ShippedSlice>;

struct TaskReply {
  /// Why the executor could not start the task.
  std::optional<Error> refusal;
  TaskResult result;
  /// The numbers of the slices whose files the executor does not find as they were listed.
  std::vector<size_t> unseen;
};

/// For ShippedLoad, ShippedTask and TaskReply. The bytes start with the versions of Lakeload and of this format.
template <typename Message>
std::string Pack(const Message& message);
/// Fails for the bytes of another version.
template <typename Message>
Result<Message> Unpack(std::string_view bytes);

/// Whether the storage has the file, with the size and time of its listing.
Result<bool> IsAsListed(Storage& storage, const SourceFile& file);

/// `finding` says who misses which file.
Failure NotSharedFailure(std::string_view finding);

}  // namespace lakeload
