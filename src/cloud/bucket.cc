#include "cloud/bucket.h"

#include <algorithm>

#include "base/random.h"
#include "storage/path.h"

namespace lakeload {
namespace {

std::string_view RemedyFor(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kAccessDenied: return " Check the credentials, and what they may do there.";
    case ErrorKind::kNoSuchBucket: return " Check the bucket's name.";
    case ErrorKind::kArchived:
      return " Restore it from the archive, or leave it out with PATTERN, pathGlobFilter or modifiedAfter.";
    case ErrorKind::kUnavailable:
      return " It was tried several times. Check the network and the endpoint, and run again.";
    default: return "";
  }
}

std::string PrefixOf(const std::string& key) { return key.empty() ? key : key + '/'; }

}  // namespace

template <typename Send>
auto Bucket::Call(std::string_view action, const std::string& path, Send send) {
  const std::string key(CloudUrl::Of(path).key);
  auto result =
      WithRetries(clock_, [&] { return Catching("IO_ERROR", "the client failed", [&] { return send(key); }); });
  if (result) return result;
  Error& error = result.error();
  std::string why = access_.Scrubbed(error.message);
  if (why.ends_with('.')) why.pop_back();
  error.message = Format("Cannot {} {}: {}.{}", action, path, why, RemedyFor(error.kind));
  return result;
}

Result<FileInfo> Bucket::Head(const std::string& path) {
  FileInfo file = TRY(Call("read", path, [&](const std::string& key) { return store_->Head(key); }));
  file.path = path;
  return file;
}

Result<std::optional<FileInfo>> Bucket::Stat(const std::string& path) {
  const bool is_root = CloudUrl::Of(path).key.empty();
  const Result<FileInfo> object = is_root ? Fail(kPathNotFound, "") : Head(path);
  // Some tools leave an empty object with a folder's name.
  if (object ? object->size > 0 || object->is_folder : FailedWith(object, ErrorKind::kUnavailable)) return object;
  // Keys that reach only below the path are refused the path itself. A listing also says more about a refusal.
  ListRequest request{.limit = 1};
  Result<ObjectPage> page;
  do {
    page = Call("list", path, [&](const std::string& key) {
      request.from = request.prefix = PrefixOf(key);
      return store_->List(request);
    });
    if (page) request.token = page->token;
  } while (page && page->entries.empty() && !page->token.empty());
  if (page && (is_root || !page->entries.empty())) return FileInfo{.path = path, .is_folder = true};
  if (object) return object;
  if (!page) return Failure(page.error());
  if (FailedWith(object, ErrorKind::kPathNotFound)) return std::nullopt;
  return object;
}

Result<std::vector<FileInfo>> Bucket::List(const std::string& folder, std::string_view from) {
  const CloudUrl url = CloudUrl::Of(folder);
  ListRequest request{.prefix = url.bucket_url == folder ? "" : std::string(url.key) + '/'};
  request.from = request.prefix + std::string(from);
  std::vector<FileInfo> entries;
  bool exists = request.prefix.empty() || !from.empty();
  do {
    ObjectPage page = TRY(Call("list", folder, [&](const std::string&) { return store_->List(request); }));
    exists |= !page.entries.empty();
    for (FileInfo& entry : page.entries) {
      // An object with the prefix itself for its key stands for the folder.
      if (entry.path == request.prefix) continue;
      entry.is_folder |= entry.path.ends_with('/');
      if (entry.is_folder) entry.path.pop_back();
      if (entry.path < request.from) continue;
      entry.path = Format("{}/{}", url.bucket_url, entry.path);
      entries.push_back(std::move(entry));
    }
    request.token = std::move(page.token);
  } while (!request.token.empty());
  // On Azure a folder's marker lies outside its prefix.
  if (!exists) exists = Head(folder).transform([](const FileInfo& marker) { return marker.is_folder; }) == true;
  if (!exists) return Fail(kPathNotFound, "Cannot list {}: nothing is there.", folder);
  std::ranges::sort(entries, {},
                    [](const FileInfo& entry) { return std::pair(std::string_view(entry.path), !entry.is_folder); });
  const auto repeats = [](const FileInfo& first, const FileInfo& next) {
    return first.path == next.path && next.size == 0;
  };
  entries.erase(std::ranges::unique(entries, repeats).begin(), entries.end());
  return entries;
}

Result<std::string> Bucket::Get(const FileInfo& file, int64_t offset, int64_t size, std::string room) {
  return Call("read", file.path, [&](const std::string& key) -> Result<std::string> {
    std::string bytes = TRY(store_->Get(key, file.version, offset, size, std::exchange(room, {})));
    if (std::ssize(bytes) != size)
      return Fail(kUnavailable, "the reply has {} bytes in place of {}", bytes.size(), size);
    return bytes;
  });
}

Status Bucket::PutProbe(const std::string& path) {
  const auto put = [&] {
    return Call("create", path, [&](const std::string& key) { return store_->Put(key, "", true); });
  };
  Status outcome = put();
  if (outcome && honours_conditions_) return {};
  if (outcome) outcome = put();
  if (outcome) {
    std::ignore = Delete(path);
    return Fail(
        "CLOUD_CONDITIONAL_PUT_UNSUPPORTED",
        "The server of {} ignores the condition that an object must not exist, so two writers could overwrite each "
        "other's commits. It can be a source, but cannot hold a table or a checkpoint.",
        CloudUrl::Of(path).bucket_url);
  }
  if (!FailedWith(outcome, ErrorKind::kConditionFailed)) return outcome;
  honours_conditions_ = true;
  return {};
}

Result<PutOutcome> Bucket::PutIfAbsent(const std::string& path, std::string_view bytes) {
  if (!honours_conditions_) {
    const std::string probe = JoinPath(ParentPath(path), Format(".{}.tmp", NewUuid()));
    TRY(PutProbe(probe));
    TRY(Delete(probe));
  }
  bool may_have_landed = false;
  const Status put = Call("create", path, [&](const std::string& key) {
    Status sent = store_->Put(key, bytes, true);
    may_have_landed |= FailedWith(sent, ErrorKind::kUnavailable);
    return sent;
  });
  if (put) return PutOutcome::kCreated;
  if (FailedWith(put, ErrorKind::kConditionFailed)) return PutOutcome::kAlreadyExists;
  if (may_have_landed) return PutOutcome::kUnknown;
  return Failure(put.error());
}

Status Bucket::Replace(const std::string& path, std::string_view bytes) {
  return Call("write", path, [&](const std::string& key) { return store_->Put(key, bytes, false); });
}

Status Bucket::Delete(const std::string& path) {
  const Status deleted = Call("delete", path, [&](const std::string& key) { return store_->Delete(key, ""); });
  return FailedWith(deleted, ErrorKind::kPathNotFound) ? Status() : deleted;
}

Result<bool> Bucket::DeleteVersion(const FileInfo& file) {
  bool may_have_landed = false;
  const Status deleted = Call("delete", file.path, [&](const std::string& key) {
    Status sent = store_->Delete(key, file.version);
    if (FailedWith(sent, ErrorKind::kUnsupportedRequest)) sent = store_->Delete(key, "");
    may_have_landed |= FailedWith(sent, ErrorKind::kUnavailable);
    return sent;
  });
  if (FailedWith(deleted, ErrorKind::kConditionFailed)) return false;
  if (FailedWith(deleted, ErrorKind::kPathNotFound)) return may_have_landed;
  return deleted.transform([] { return true; });
}

Status Bucket::PutFolderMarker(const std::string& folder) {
  const Status put = Call("create", folder, [&](const std::string& key) { return store_->PutFolderMarker(key); });
  return FailedWith(put, ErrorKind::kConditionFailed) ? Status() : put;
}

Status Bucket::DeleteFolderMarker(const std::string& folder) {
  const Status deleted =
      Call("delete", folder, [&](const std::string& key) { return store_->DeleteFolderMarker(key); });
  return FailedWith(deleted, ErrorKind::kPathNotFound) ? Status() : deleted;
}

Status Bucket::Write(const std::string& path, std::optional<int64_t> size,
                     const std::function<Status(ObjectStore&, const std::string&)>& step) {
  bool may_have_landed = false;
  Status written = Call("write", path, [&](const std::string& key) {
    Status sent = step(*store_, key);
    may_have_landed |= FailedWith(sent, ErrorKind::kUnavailable);
    return sent;
  });
  if (!size || (!FailedWith(written, ErrorKind::kConditionFailed) && !FailedWith(written, ErrorKind::kPathNotFound)))
    return written;
  if (may_have_landed && Head(path).transform([](const FileInfo& file) { return file.size; }) == *size) return {};
  if (FailedWith(written, ErrorKind::kConditionFailed))
    return Fail("PATH_ALREADY_EXISTS", "Cannot create {}: it exists.", path);
  return written;
}

}  // namespace lakeload
