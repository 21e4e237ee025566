#include "ingest/shipment.h"

#include "base/text.h"
#include "ingest/wire.h"

namespace lakeload {
namespace {

constexpr std::string_view kVersion = LAKELOAD_VERSION;

}  // namespace

template <typename Message>
std::string Pack(const Message& message) {
  WireWriter writer;
  writer.Each(kVersion, message);
  return writer.Finish();
}

template <typename Message>
Result<Message> Unpack(std::string_view bytes) {
  WireReader reader(bytes);
  if (const auto version = reader.Read<std::string>(); version != kVersion) {
    return Fail("EXECUTOR_VERSION_MISMATCH",
                "The driver and an executor have different versions of Lakeload, {} and {}. Install the same on all.",
                Quoted(kVersion), Quoted(version));
  }
  auto message = reader.Read<Message>();
  TRY(reader.Finish());
  return message;
}

template std::string Pack(const ShippedLoad&);
template std::string Pack(const ShippedTask&);
template std::string Pack(const TaskReply&);
template Result<ShippedLoad> Unpack(std::string_view);
template Result<ShippedTask> Unpack(std::string_view);
template Result<TaskReply> Unpack(std::string_view);

Result<bool> IsAsListed(Storage& storage, const SourceFile& file) {
  const std::optional<FileInfo> found = TRY(storage.Stat(file.path));
  return found && found->size == file.size && found->modified_micros == file.modified_micros;
}

Failure NotSharedFailure(std::string_view finding) {
  return Fail("STORAGE_NOT_SHARED",
              "{}. Sources, tables and badRecordsPath must lie in a bucket, or in a folder that the driver and all "
              "executors mount at the same path.",
              finding);
}

}  // namespace lakeload
