#include "sources/files/executors/shipment.h"

#include "base/text.h"
#include "sources/files/executors/wire.h"

namespace lakeload {
namespace {

// Raise it with each change to what is shipped. It tells builds apart that have the same release number.
constexpr int kWireVersion = 1;

// An executor plans again with its own code, so the release has to be the same too.
std::string Versions() { return Format("{} (wire format {})", LAKELOAD_VERSION, kWireVersion); }

}  // namespace

template <typename Message>
std::string Pack(const Message& message) {
  WireWriter writer;
  writer.Each(Versions(), message);
  return writer.Finish();
}

template <typename Message>
Result<Message> Unpack(std::string_view bytes) {
  WireReader reader(bytes);
  if (const auto version = reader.Read<std::string>(); version != Versions()) {
    return Fail("EXECUTOR_VERSION_MISMATCH",
                "The driver and an executor have different versions of Lakeload, {} and {}. Install the same on all.",
                Quoted(Versions()), Quoted(version));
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
