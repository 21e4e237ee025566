#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "storage/storage.h"

namespace lakeload {

enum class Fault : uint8_t {
  kNone,
  // The write fails and changes nothing, as on a full disk.
  kFail,
  // The write happens, but its caller is not told so.
  kLoseReply,
  // The write does not happen, and its caller is not told so.
  kLoseRequest,
  // The write happens, and a client that sent it twice reports that the file exists.
  kSendTwice,
};

// Local storage whose writes go wrong when a test says so.
class FaultyStorage final : public Storage {
 public:
  // Asked before each write: creating, appending to or closing a file, and each put.
  std::function<Fault(const std::string& path)> on_write = [](const std::string&) { return Fault::kNone; };
  // Told of each file that is opened for reading.
  std::function<void(const std::string& path)> on_open = [](const std::string&) {};

  Env env() { return {*this, SystemClock()}; }

  Result<std::unique_ptr<InputFile>> Open(const std::string& path) override;
  Result<std::unique_ptr<OutputFile>> Create(const std::string& path) override;
  Result<PutOutcome> PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Replace(const std::string& path, std::string_view bytes) override;
  Result<std::unique_ptr<OutputFile>> CreateWhole(const std::string& path, bool overwrite) override {
    return local_.CreateWhole(path, overwrite);
  }

  Result<std::string> Canonical(std::string_view location) override { return local_.Canonical(location); }
  Result<std::optional<FileInfo>> Stat(const std::string& path) override { return local_.Stat(path); }
  Result<std::vector<FileInfo>> List(const std::string& folder) override { return local_.List(folder); }
  Result<std::vector<std::string>> ListNames(const std::string& folder, std::string_view from) override {
    return local_.ListNames(folder, from);
  }
  Status CreateFolder(const std::string& path) override { return local_.CreateFolder(path); }
  Status Delete(const std::string& path) override { return local_.Delete(path); }
  Status DeleteTree(const std::string& path) override { return local_.DeleteTree(path); }

  // Runs a write that has no way of saying "unknown", and so reports each fault as an error.
  Status Write(const std::string& path, const std::function<Status()>& write) const;

 private:
  Storage& local_ = LocalStorage();
};

}  // namespace lakeload
