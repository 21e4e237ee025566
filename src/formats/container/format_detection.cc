#include "formats/container/format_detection.h"

#include <algorithm>
#include <set>

#include "formats/container/members.h"
#include "formats/file_endings.h"
#include "formats/read_fault.h"
#include "formats/source/settled_file.h"

namespace lakeload {
namespace {

// Nothing for `.xls`, which is often text.
std::optional<FileFormat> TrustedFormatOfName(std::string_view path) {
  return EndingOf(path) == "xls" ? std::nullopt : FormatOfFileName(path);
}

class Detector {
 public:
  Detector(Env env, const ReadOptions& options) : env_(env), options_(options) {}

  Result<std::optional<FileFormat>> Run(std::span<const SourceFile> files) {
    const auto first = std::ranges::find_if(files, &SourceFile::size);
    const bool trusts_names = first == files.end() || !HasMisleadingName(*first).value_or(false);
    std::vector<const SourceFile*> unnamed;
    for (const SourceFile& file : files) {
      if (const std::optional<FileFormat> format = TrustedFormatOfName(file.shown); format && trusts_names) {
        TRY(Add({file.shown, *format, Basis::kName}));
      } else {
        unnamed.push_back(&file);
      }
    }
    // A request costs time, so one file stands for those whose names are of its kind. Beside files whose names tell
    // the format, though, any other may be a README.
    const bool has_named = first_.has_value();
    std::set<std::pair<bool, bool>> kinds;
    for (const SourceFile* file : unnamed) {
      const std::pair kind(EndingOf(file->shown) == "xls", HasPackedName(file->shown));
      if (kinds.contains(kind) && (!has_named || kind.first || kind.second)) continue;
      const Result<bool> has_shown = LookInside(*file);
      if (!has_shown && !(IsCorruptFile(has_shown.error()) && options_.faults.SkipsCorruptFiles()))
        return Failure(has_shown.error());
      if (has_shown == true) kinds.insert(kind);
    }
    if (!first_) return has_opened_ ? std::optional(FileFormat::kCsv) : std::nullopt;
    return first_->format;
  }

 private:
  enum class Basis : uint8_t {
    kName,
    /// The content of a workbook, or of a file that is compressed or named `.xls`.
    kContent,
    /// The content of any other file, which may be no data at all.
    kGuess,
  };

  struct Sign {
    std::string shown;
    FileFormat format = FileFormat::kCsv;
    Basis basis = Basis::kName;
    bool is_member = false;
  };

  Status Add(Sign sign) {
    const auto clash = [&](const Sign& other) {
      return Fail(
          "UNABLE_TO_INFER_SCHEMA", "{} and {} look like different formats. Name the format, and choose the {}.",
          other.shown, sign.shown,
          sign.is_member || other.is_member ? "members with the option archivePathFilter" : "files with a glob");
    };
    if (first_ && first_->format != sign.format) {
      // The reader of workbooks also takes text that is named like one.
      const auto suits_excel = [](const Sign& each) {
        return each.format == FileFormat::kExcel || (each.format == FileFormat::kCsv && EndingOf(each.shown) == "xls");
      };
      if (!suits_excel(*first_) || !suits_excel(sign)) return clash(*first_);
      if (sign.format == FileFormat::kExcel) first_ = sign;
    }
    if (sign.basis == Basis::kName && guessed_) return clash(*guessed_);
    if (sign.basis == Basis::kGuess && named_) return clash(*named_);
    if (!first_) first_ = sign;
    if (sign.basis == Basis::kName && !named_) named_ = sign;
    if (sign.basis == Basis::kGuess && !guessed_) guessed_ = sign;
    return {};
  }

  Status AddContent(const Content& content, const std::string& shown, bool is_member) {
    if (content.kind() != Content::Kind::kOther) return Add({shown, FileFormat::kExcel, Basis::kContent, is_member});
    std::string start(kBlockBytes, '\0');
    start.resize(TRY(TRY(OpenText(content.file(), {}))->Read(start)));
    const FileFormat format = FormatOfContent(start);
    const bool is_xls = EndingOf(shown) == "xls";
    // The reader of workbooks says what to do with HTML under that name.
    return Add({shown, is_xls && format == FileFormat::kXml ? FileFormat::kExcel : format,
                is_xls || content.is_compressed() ? Basis::kContent : Basis::kGuess, is_member});
  }

  // Whether an archive or a workbook is named like something else. In a bucket, to look would cost every plain load a
  // request, so there the reader finds out.
  Result<bool> HasMisleadingName(const SourceFile& file) {
    const std::optional<FileFormat> format = TrustedFormatOfName(file.shown);
    if (!format || format == FileFormat::kExcel || format == FileFormat::kBinaryFile || !file.version.empty())
      return false;
    const std::unique_ptr<InputFile> input = TRY(env_.storage.Open(file.path));
    return TRY(Content::Of(*input, /*as_text=*/true)).kind() != Content::Kind::kOther;
  }

  // False if the file has shown nothing.
  Result<bool> LookInside(const SourceFile& file) {
    constexpr int kMostMembers = 100;
    // To reach the member after a large one, a compressed tar has to be expanded up to there.
    constexpr int64_t kMostTarBytes = 4 << 20;
    const std::unique_ptr<InputFile> input = TRY(OpenIfSettled(env_, file, options_.listing));
    if (!input) return false;
    has_opened_ = true;
    const Content content = TRY(Content::Of(*input, /*as_text=*/true));
    if (!content.is_archive()) return AddContent(content, file.shown, false).transform([] { return true; });

    const std::unique_ptr<Members> members = TRY(Members::Open(content, file, options_.listing));
    int count = 0;
    for (int64_t bytes = 0; count < kMostMembers && bytes < kMostTarBytes && TRY(members->Next());) {
      if (!members->is_selected() || members->is_link()) continue;
      const SourceFile& member = members->source();
      const std::optional<FileFormat> format = TrustedFormatOfName(member.shown);
      TRY(format ? Add({member.shown, *format, Basis::kName, true})
                 : AddContent(TRY(members->OpenContent(/*as_text=*/true)), member.shown, true));
      ++count;
      if (content.kind() == Content::Kind::kTar) bytes += member.size;
    }
    return count > 0;
  }

  Env env_;
  const ReadOptions& options_;
  bool has_opened_ = false;
  std::optional<Sign> first_;
  std::optional<Sign> named_;
  std::optional<Sign> guessed_;
};

}  // namespace

Result<std::optional<FileFormat>> DetectFormat(Env env, std::span<const SourceFile> files, const ReadOptions& options) {
  return Detector(env, options).Run(files);
}

}  // namespace lakeload
