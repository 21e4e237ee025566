#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/container/members.h"
#include "formats/excel/sheet_choice.h"
#include "formats/excel/sheet_file.h"
#include "formats/file_reader.h"

namespace lakeload {

/// Steps through what a format's reader is to read of one file: the file itself, its expanded content, the members of
/// an archive, or the sheets of a workbook. All of a packed file goes to the range that starts at 0.
class PartCursor {
 public:
  /// The arguments must outlive it.
  PartCursor(const ReadRequest& request, const SourceFile& source, InputFile& file, const ByteRange& range);

  /// Moves to the first or the next part. False at the end.
  Result<bool> Next();

  /// The file that holds the parts.
  [[nodiscard]] const SourceFile& whole() const { return source_; }
  [[nodiscard]] const SourceFile& source() const { return members_ ? members_->source() : source_; }
  [[nodiscard]] InputFile& file() const;
  [[nodiscard]] const ByteRange& range() const { return range_; }
  [[nodiscard]] bool is_member() const { return members_ != nullptr; }
  /// Empty unless the part is one of several sheets.
  [[nodiscard]] std::string_view sheet() const;
  /// Adds to a reader's error which sheet it is about, or how to leave out a member of another format.
  [[nodiscard]] Failure Explain(Error error) const;

  /// Those that it has come to. Nothing if the file is neither an archive nor a workbook.
  [[nodiscard]] const std::optional<std::vector<FilePart>>& parts() const { return parts_; }
  /// As in ReadSummary.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  [[nodiscard]] std::string member() const { return members_ ? members_->path() : ""; }
  Result<bool> OpenFile();
  Result<bool> NextMember();
  Result<bool> Enter();
  Status OpenWorkbook();
  Result<bool> NextSheet();
  bool Takes(FilePart part);

  const ReadRequest& request_;
  const SourceFile& source_;
  InputFile& file_;
  ByteRange range_;
  const bool as_text_;
  const std::set<FilePart> loaded_;
  const std::set<FilePart> replaced_;
  bool has_started_ = false;
  bool has_selected_member_ = false;
  std::optional<std::vector<FilePart>> parts_;
  std::vector<std::string> notes_;

  // Each of these reads from one before it.
  std::optional<Content> archive_;
  std::unique_ptr<Members> members_;
  std::optional<Content> content_;
  std::optional<Workbook> book_;
  std::unique_ptr<SheetFile> sheet_;
  // The sheets that are still to come, in reverse order.
  SheetChoice choice_;
};

}  // namespace lakeload
