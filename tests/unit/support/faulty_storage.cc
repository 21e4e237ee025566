#include "support/faulty_storage.h"

namespace lakeload {
namespace {

Failure Injected(const std::string& path) { return Fail("DISK_FULL", "Cannot write {}: injected fault.", path); }

class FaultyOutput final : public OutputFile {
 public:
  FaultyOutput(const FaultyStorage& storage, std::string path, std::unique_ptr<OutputFile> file)
      : storage_(storage), path_(std::move(path)), file_(std::move(file)) {}

  Status Append(std::string_view bytes) override {
    return storage_.Write(path_, [&] { return file_->Append(bytes); });
  }
  Status Close() override {
    return storage_.Write(path_, [&] { return file_->Close(); });
  }

 private:
  const FaultyStorage& storage_;
  std::string path_;
  std::unique_ptr<OutputFile> file_;
};

}  // namespace

Status FaultyStorage::Write(const std::string& path, const std::function<Status()>& write) const {
  const Fault fault = on_write(path);
  if (fault == Fault::kFail || fault == Fault::kLoseRequest) return Injected(path);
  TRY(write());
  if (fault == Fault::kLoseReply) return Injected(path);
  return {};
}

Result<std::unique_ptr<InputFile>> FaultyStorage::Open(const std::string& path) {
  on_open(path);
  return local_.Open(path);
}

Result<std::unique_ptr<OutputFile>> FaultyStorage::Create(const std::string& path) {
  std::unique_ptr<OutputFile> file;
  TRY(Write(path, [&]() -> Status {
    file = TRY(local_.Create(path));
    return {};
  }));
  return std::make_unique<FaultyOutput>(*this, path, std::move(file));
}

Result<PutOutcome> FaultyStorage::PutIfAbsent(const std::string& path, std::string_view bytes) {
  const Fault fault = on_write(path);
  if (fault == Fault::kFail) return Injected(path);
  if (fault == Fault::kLoseRequest) return PutOutcome::kUnknown;
  const PutOutcome outcome = TRY(local_.PutIfAbsent(path, bytes));
  if (fault == Fault::kSendTwice) return local_.PutIfAbsent(path, bytes);
  return fault == Fault::kLoseReply ? PutOutcome::kUnknown : outcome;
}

Status FaultyStorage::Replace(const std::string& path, std::string_view bytes) {
  return Write(path, [&] { return local_.Replace(path, bytes); });
}

}  // namespace lakeload
