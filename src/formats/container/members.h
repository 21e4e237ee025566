#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "formats/container/content.h"
#include "formats/container/spooled_file.h"
#include "formats/source/discovery.h"
#include "storage/glob.h"

namespace lakeload {

/// Lists an archive as a folder is listed: hidden members are passed over, and `name=value` folders give values.
class Members {
 public:
  /// `source` is the archive's. It and the content must outlive the result.
  static Result<std::unique_ptr<Members>> Open(const Content& content, const SourceFile& source,
                                               const ListingOptions& options);

  /// Moves to the first or the next member. False at the end.
  Result<bool> Next();

  /// Inside the archive.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether archivePathFilter, if there is one, matches it.
  [[nodiscard]] bool is_selected() const;
  /// A link has no content.
  [[nodiscard]] bool is_link() const { return member_.is_link; }
  [[nodiscard]] const SourceFile& source() const { return source_; }
  /// At most once for each member. Valid until Next. `as_text` is as for Content.
  Result<Content> OpenContent(bool as_text);

 private:
  Result<bool> IsPassedOver();

  const SourceFile* archive_source_ = nullptr;
  std::unique_ptr<Archive> archive_;
  std::optional<Glob> filter_;
  bool filter_names_folders_ = false;
  std::set<std::string> seen_;

  Archive::Member member_;
  std::string path_;
  SourceFile source_;
  std::optional<SpooledFile> file_;
};

}  // namespace lakeload
