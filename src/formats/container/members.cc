#include "formats/container/members.h"

#include "base/text.h"
#include "formats/read_fault.h"
#include "formats/source/file_names.h"
#include "storage/path.h"

namespace lakeload {

Result<std::unique_ptr<Members>> Members::Open(const Content& content, const SourceFile& source,
                                               const ListingOptions& options) {
  auto members = std::make_unique<Members>();
  members->archive_source_ = &source;
  members->archive_ = TRY(content.OpenArchive());
  if (const std::string filter = options.member_filter.value_or(""); !filter.empty()) {
    members->filter_ = TRY(Glob::Compile(filter));
    members->filter_names_folders_ = filter.contains('/');
  }
  return members;
}

bool Members::is_selected() const {
  return !filter_ || (filter_names_folders_ ? filter_->Covers(path_) : filter_->Matches(FileName(path_)));
}

// Also sets `path_`.
Result<bool> Members::IsPassedOver() {
  const std::string spelled = AsText(member_.path);
  std::vector<std::string_view> names = Split(spelled, '/');
  std::erase_if(names, [](std::string_view name) { return name.empty() || name == "." || name == ".."; });
  path_.clear();
  for (const std::string_view& name : names) {
    if (name == kDeltaLogName) return DeltaSourceFailure(JoinPath(archive_source_->shown, path_), "Unpack it first.");
    if (!WhyPassedOver(name, /*is_folder=*/&name != &names.back()).empty()) return true;
    path_ += path_.empty() ? std::string(name) : Format("/{}", name);
  }
  return path_.empty() || (member_.size == 0 && !member_.is_link);
}

Result<bool> Members::Next() {
  file_.reset();
  do {
    std::optional<Archive::Member> next = TRY(archive_->Next());
    if (!next) return false;
    member_ = *std::move(next);
  } while (TRY(IsPassedOver()));
  const SourceFile& archive = *archive_source_;
  if (is_selected() && !seen_.insert(path_).second) {
    return Fail(kDamagedFile, "Cannot read {}: it has two members named {}. Pack it again with the one that counts.",
                archive.shown, Quoted(path_));
  }
  source_ = {.path = JoinPath(archive.shown, path_),
             .shown = JoinPath(archive.shown, path_),
             .size = member_.size,
             .modified_micros = archive.modified_micros,
             .folder_values = archive.folder_values};
  AddFolderValues(path_, source_);
  return true;
}

Result<Content> Members::OpenContent(bool as_text) {
  if (member_.is_encrypted)
    return Fail(kDamagedFile, "Cannot read {}: it is encrypted. Unpack the archive with its password.", source_.shown);
  file_.emplace(FileInfo{source_.shown, source_.size, source_.modified_micros}, *archive_);
  // The libraries of binary formats would take any error of the archive for damage of their own.
  if (!as_text) TRY(file_->Fill());
  Content content = TRY(Content::Of(*file_, as_text));
  if (!content.is_archive()) return content;
  return Fail(kDamagedFile,
              "Cannot read {}: it is an archive inside an archive. Unpack the outer one, or choose other members with "
              "the option archivePathFilter.",
              source_.shown);
}

}  // namespace lakeload
