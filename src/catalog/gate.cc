#include "catalog/gate.h"

#include <mutex>

#include "storage/path.h"

namespace lakeload {
namespace {

constexpr bool kRead = false;
constexpr bool kWrite = true;

}  // namespace

void Gate::Allow(const std::string& folder, bool writes) {
  const std::unique_lock lock(mutex_);
  allowed_[folder] |= writes;
}

void Gate::Shut() {
  const std::unique_lock lock(mutex_);
  allowed_.clear();
}

Result<Storage*> Gate::To(const std::string& path, bool writes) {
  const Result<std::string> real = inner_.Canonical(path);
  const std::shared_lock lock(mutex_);
  for (const auto& [folder, may_write] : allowed_) {
    // A URL's keys are chosen by its spelling.
    if (real && IsWithin(*real, folder) && (may_write || !writes) && (!IsUrl(path) || IsWithin(path, folder)))
      return &inner_;
  }
  return Fail(kPermissionDenied,
              "The statement would {0} {1}, which lies outside the tables, volumes and locations that it may {0}. {2} "
              "on an external location allows that.",
              writes ? "write" : "read", path, writes ? "WRITE FILES" : "READ FILES");
}

Result<std::optional<FileInfo>> Gate::Stat(const std::string& path) { return TRY(To(path, kRead))->Stat(path); }

Result<std::vector<FileInfo>> Gate::List(const std::string& folder) { return TRY(To(folder, kRead))->List(folder); }

Result<std::vector<std::string>> Gate::ListNames(const std::string& folder, std::string_view from) {
  return TRY(To(folder, kRead))->ListNames(folder, from);
}

Result<std::unique_ptr<InputFile>> Gate::Open(const std::string& path) { return TRY(To(path, kRead))->Open(path); }

Result<std::unique_ptr<InputFile>> Gate::OpenListed(const FileInfo& file) {
  return TRY(To(file.path, kRead))->OpenListed(file);
}

Result<std::unique_ptr<OutputFile>> Gate::Hold(const std::string& path) { return TRY(To(path, kWrite))->Hold(path); }

Result<std::unique_ptr<OutputFile>> Gate::Create(const std::string& path) {
  return TRY(To(path, kWrite))->Create(path);
}

Result<PutOutcome> Gate::PutIfAbsent(const std::string& path, std::string_view bytes) {
  return TRY(To(path, kWrite))->PutIfAbsent(path, bytes);
}

Status Gate::Replace(const std::string& path, std::string_view bytes) {
  return TRY(To(path, kWrite))->Replace(path, bytes);
}

Result<std::unique_ptr<OutputFile>> Gate::CreateWhole(const std::string& path, bool overwrite) {
  return TRY(To(path, kWrite))->CreateWhole(path, overwrite);
}

Status Gate::CreateFolder(const std::string& path) { return TRY(To(path, kWrite))->CreateFolder(path); }

Status Gate::Delete(const std::string& path) { return TRY(To(path, kWrite))->Delete(path); }

Result<bool> Gate::DeleteIfUnchanged(const FileInfo& file) {
  return TRY(To(file.path, kWrite))->DeleteIfUnchanged(file);
}

Status Gate::DeleteTree(const std::string& path) { return TRY(To(path, kWrite))->DeleteTree(path); }

}  // namespace lakeload
