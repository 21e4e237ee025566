#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "commands/context.h"

// What an export may do to its folder.

namespace lakeload {

/// Fails if the folder lies in a Delta table, where VACUUM would delete the files, or in the warehouse's own files.
Status CheckExportFolder(const CommandContext& context, const ResolvedPath& folder);

/// Whether there is more than what a failed export leaves: empty folders and temporary files.
Result<bool> HoldsFiles(Storage& storage, const std::string& folder);

/// All that an overwrite has to delete, with each folder after what it holds. Fails if that is more than data files.
Result<std::vector<FileInfo>> ListReplaced(const CommandContext& context, const ResolvedPath& folder);

/// Passes all calls on, and notes whether a file in one folder was opened, or a listing of it was read.
class WatchedStorage final : public Storage {
 public:
  WatchedStorage(Storage& inner, std::string folder) : inner_(inner), folder_(std::move(folder)) {}

  [[nodiscard]] bool was_read() const { return was_read_; }

  Result<std::string> Canonical(std::string_view location) override { return inner_.Canonical(location); }
  Result<std::optional<FileInfo>> Stat(const std::string& path) override { return Reading(path).Stat(path); }
  Result<std::vector<FileInfo>> List(const std::string& folder) override { return Reading(folder).List(folder); }
  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override {
    return Reading(folder).ListNames(folder, from);
  }
  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override { return Reading(path).Open(path); }
  Result<std::unique_ptr<InputFile>> OpenListed(const FileInfo& file) override {
    return Reading(file.path).OpenListed(file);
  }
  Result<std::unique_ptr<OutputFile>> Hold(const std::string& path) override { return inner_.Hold(path); }
  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override { return inner_.Create(path); }
  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return inner_.PutIfAbsent(path, bytes);
  }
  Status Replace(const std::string& path, std::string_view bytes) override { return inner_.Replace(path, bytes); }
  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override {
    return inner_.CreateWhole(path, overwrite);
  }
  Status CreateFolder(const std::string& path) override { return inner_.CreateFolder(path); }
  Status Delete(const std::string& path) override { return inner_.Delete(path); }
  Result<bool> DeleteIfUnchanged(const FileInfo& file) override { return inner_.DeleteIfUnchanged(file); }
  Status DeleteTree(const std::string& path) override { return inner_.DeleteTree(path); }

 private:
  Storage& Reading(const std::string& path);

  Storage& inner_;
  std::string folder_;
  std::atomic<bool> was_read_ = false;
};

}  // namespace lakeload
