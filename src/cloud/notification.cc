#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/access.h"
#include "cloud/queue.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

Json Parse(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

// Empty unless there is a string at the end of these names.
std::string_view TextAt(const Json& json, std::initializer_list<const char*> names) {
  const Json* at = &json;
  for (const char* name : names) {
    const auto found = at->find(name);
    if (found == at->end()) return "";
    at = &*found;
  }
  if (!at->is_string()) return "";
  return at->get_ref<const std::string&>();
}

void Add(std::string_view bucket, std::string_view key, Notification& out) {
  // No listing gives such a name, so it could only be a second name for a file, or one outside the source.
  const auto is_odd = [](std::string_view name) { return name.empty() || name == "." || name == ".."; };
  std::string object = Format("{}/{}", bucket, key);
  if (!object.contains('\0') && std::ranges::none_of(Split(object, '/'), is_odd) &&
      (out.objects.empty() || out.objects.back() != object))
    out.objects.push_back(std::move(object));
}

void ReadEventGrid(const Json& event, Notification& out) {
  const bool is_cloud_event = event.contains("specversion");
  const std::string_view type = TextAt(event, {is_cloud_event ? "type" : "eventType"});
  out.is_incomplete |= type == "Microsoft.Storage.DirectoryRenamed";
  if (type != "Microsoft.Storage.BlobCreated" && type != "Microsoft.Storage.BlobRenamed") return;
  // These come while a file is written. FlushWithClose or SftpCommit ends it.
  const std::string_view api = TextAt(event, {"data", "api"});
  if (api == "CreateFile" || api == "SftpCreate" || api == "SftpWrite") return;
  constexpr std::string_view kContainers = "/blobServices/default/containers/";
  constexpr std::string_view kBlobs = "/blobs/";
  std::string_view subject = TextAt(event, {"subject"});
  if (!subject.starts_with(kContainers)) return;
  subject.remove_prefix(kContainers.size());
  const std::string_view container = subject.substr(0, subject.find('/'));
  subject.remove_prefix(container.size());
  const std::string_view topic = TextAt(event, {is_cloud_event ? "source" : "topic"});
  const std::string account = ToLower(topic.substr(topic.rfind('/') + 1));
  if (subject.starts_with(kBlobs)) Add(Format("{}@{}", container, account), subject.substr(kBlobs.size()), out);
}

void ReadEvent(const Json& event, Notification& out) {
  if (TextAt(event, {"eventName"}).contains("ObjectCreated:")) {
    Add(TextAt(event, {"s3", "bucket", "name"}), FormDecode(TextAt(event, {"s3", "object", "key"})), out);
  } else if (TextAt(event, {"detail-type"}) == "Object Created") {
    // The key may or may not be encoded. A name that no object has does no harm.
    const std::string_view key = TextAt(event, {"detail", "object", "key"});
    for (const std::string& spelling : {std::string(key), FormDecode(key)})
      Add(TextAt(event, {"detail", "bucket", "name"}), spelling, out);
  } else if (TextAt(event, {"eventType"}) == "OBJECT_FINALIZE") {
    Add(TextAt(event, {"bucketId"}), TextAt(event, {"objectId"}), out);
  } else {
    ReadEventGrid(event, out);
  }
}

}  // namespace

Notification ParseNotification(std::string_view body) {
  Json json = Parse(body);
  if (TextAt(json, {"Type"}) == "Notification") json = Parse(TextAt(json, {"Message"}));
  const auto records = json.find("Records");
  const Json& events = records != json.end() ? *records : json;
  Notification notification;
  if (events.is_array()) {
    for (const Json& event : events) ReadEvent(event, notification);
  } else {
    ReadEvent(events, notification);
  }
  return notification;
}

}  // namespace lakeload
