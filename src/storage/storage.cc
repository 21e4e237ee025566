#include "storage/storage.h"

namespace lakeload {

Result<bool> Storage::DeleteIfUnchanged(const FileInfo& file) {
  const std::optional<FileInfo> now = TRY(Stat(file.path));
  if (!now || !IsUnchanged(*now, file)) return false;
  TRY(Delete(file.path));
  return true;
}

Status Storage::Copy(const std::string& from, const std::string& to, bool overwrite) {
  const std::unique_ptr<InputFile> source = TRY(Open(from));
  const std::unique_ptr<OutputFile> copy = TRY(CreateWhole(to, overwrite));
  source->WillRead(0, INT64_MAX);
  std::string block(size_t{1} << 20, '\0');
  for (int64_t offset = 0; offset < source->info().size; offset += std::ssize(block))
    TRY(copy->Append(std::string_view(block).substr(0, TRY(source->ReadAt(offset, block)))));
  if (TRY(source->HasChanged())) return Fail("IO_ERROR", "{} changed while it was being copied.", from);
  return copy->Close();
}

Result<std::string> ReadWholeFile(Storage& storage, const std::string& path) {
  const std::unique_ptr<InputFile> file = TRY(storage.Open(path));
  std::string content(static_cast<size_t>(file->info().size), '\0');
  content.resize(TRY(file->ReadAt(0, content)));
  return content;
}

}  // namespace lakeload
