#include "formats/source/discovery.h"

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "base/text.h"
#include "formats/source/file_names.h"
#include "storage/glob.h"
#include "storage/path.h"

namespace lakeload {
namespace {

std::string_view WhyPassedOver(const FileInfo& entry) {
  return lakeload::WhyPassedOver(FileName(entry.path), entry.is_folder);
}

class Walker {
 public:
  Walker(Storage& storage, const SourceSelection& selection, const ReadOptions& options, const Monitor& monitor)
      : storage_(storage),
        selection_(selection),
        options_(options.listing),
        zone_(options.text.zone),
        monitor_(monitor) {}

  Result<std::vector<SourceFile>> Run() {
    Result<std::vector<SourceFile>> files = Find();
    if (files) return files;
    return base_.empty() ? WithShownPath(files.error(), selection_.root, selection_.shown_root)
                         : WithShownPath(files.error(), base_, shown_root_);
  }

 private:
  Result<std::vector<SourceFile>> Find() {
    const FileInfo root = TRY(FindRoot());
    if (selection_.pattern) pattern_ = TRY(Glob::Compile(*selection_.pattern));
    if (options_.name_filter) name_filter_ = TRY(Glob::Compile(*options_.name_filter));
    base_ = root.path;
    if (!root.is_folder) {
      base_ = ParentPath(base_);
      shown_root_ = ParentPath(shown_root_);
      if (selection_.on_folder) TRY(selection_.on_folder(base_));
      const std::string_view name = FileName(selection_.shown_root);
      if (selection_.files.empty() || std::ranges::contains(selection_.files, name)) TRY(Add(root, name));
    } else if (selection_.arrivals) {
      for (const std::string& path : *selection_.arrivals) TRY(AddArrival(path));
    } else if (selection_.files.empty()) {
      visited_.insert(root.path);
      TRY(Walk(root.path, ""));
    } else {
      for (const std::string& name : selection_.files) TRY(AddNamed(root.path, name));
    }
    if (!std::ranges::is_sorted(files_, {}, &SourceFile::path)) std::ranges::stable_sort(files_, {}, &SourceFile::path);
    files_.erase(std::ranges::unique(files_, {}, &SourceFile::path).begin(), files_.end());
    if (!has_match_ && !selection_.arrivals && (pattern_ || root_glob_ || name_filter_)) {
      monitor_.Notice(
          Format("No file under {} matches the pattern {}.", shown_root_,
                 Quoted(selection_.pattern.value_or(options_.name_filter.value_or(selection_.shown_root)))));
    }
    return std::move(files_);
  }

  // The root itself if it exists, whatever its name holds. Otherwise the folder above its first wildcard.
  Result<FileInfo> FindRoot() {
    std::string path = selection_.root;
    shown_root_ = selection_.shown_root;
    std::optional<FileInfo> root = TRY(storage_.Stat(path));
    const auto may_be_a_glob = [&] { return !root && Glob::HasWildcards(path); };
    while (may_be_a_glob()) {
      path = ParentPath(path);
      shown_root_ = ParentPath(shown_root_);
      // A folder that exists under a name with brackets is meant as it stands.
      root = TRY(storage_.Stat(path));
    }
    if (!root) return Fail(kPathNotFound, "The source {} does not exist.", shown_root_);
    if (path != selection_.root) {
      const std::string glob(RelativePath(selection_.root, path));
      root_glob_ = TRY(Glob::Compile(options_.strict_glob ? glob : ReplaceAll("/" + glob, "/*", "/**/*")));
    }
    if (root->is_folder && TRY(storage_.Stat(JoinPath(path, kDeltaLogName))))
      return DeltaSourceFailure("The source " + shown_root_);
    return *std::move(root);
  }

  Status AddNamed(const std::string& root, const std::string& name) {
    if (std::ranges::contains(Split(name, '/'), "..")) {
      return Fail("INVALID_PATH", "{} in FILES leaves the source folder.", Quoted(name));
    }
    const std::optional<FileInfo> file = TRY(storage_.Stat(TRY(storage_.Canonical(JoinPath(root, name)))));
    std::vector<std::string> parts;
    for (const std::string_view part : Split(name, '/')) {
      if (!part.empty() && part != ".") parts.emplace_back(part);
    }
    if (!file && options_.ignore_missing_files == true) return {};
    if (!file)
      return Fail(kPathNotFound, "{} in FILES is not in {}. Names there are relative to the source.", Quoted(name),
                  shown_root_);
    if (file->is_folder) return Walk(file->path, Join(parts, "/"));
    return Add(*file, Join(parts, "/"));
  }

  Status Walk(const std::string& folder, const std::string& relative_folder) {
    TRY(monitor_.CheckCancelled());
    if (selection_.on_folder)
      TRY(selection_.on_folder(relative_folder.empty() ? base_ : JoinPath(base_, relative_folder)));
    const auto listed = ahead_.extract(folder);
    std::vector<FileInfo> entries = TRY(listed ? listed.mapped().get() : storage_.List(folder));
    is_table_[relative_folder] =
        std::ranges::any_of(entries, [](const FileInfo& entry) { return FileName(entry.path) == kDeltaLogName; });
    const auto relative_of = [&](const FileInfo& entry) {
      return relative_folder.empty() ? std::string(FileName(entry.path))
                                     : JoinPath(relative_folder, FileName(entry.path));
    };
    // A bucket takes long to answer, so the folders that come next are listed meanwhile.
    constexpr size_t kMostAhead = 64;
    const size_t most_ahead =
        ahead_.size() + std::max<size_t>((kMostAhead - std::min(ahead_.size(), kMostAhead)) / 2, 4);
    auto next = IsUrl(folder) ? entries.begin() : entries.end();
    for (FileInfo& entry : entries) {
      for (; next != entries.end() && ahead_.size() < most_ahead; ++next) {
        if (next->is_folder && &*next > &entry && WhyPassedOver(*next).empty() && MayEnter(relative_of(*next)) &&
            !std::ranges::contains(selection_.excluded, next->path))
          ahead_.emplace(next->path,
                         std::async(std::launch::async, [this, path = next->path] { return storage_.List(path); }));
      }
      TRY(Visit(entry, relative_of(entry)));
    }
    return {};
  }

  [[nodiscard]] bool SkipsEntry(const FileInfo& entry, std::string_view relative) const {
    return Skips(relative, WhyPassedOver(entry)) ||
           (entry.is_folder &&
            Skips(relative, MayEnter(relative) ? "" : "a folder that the pattern or recursiveFileLookup leaves out"));
  }

  Status Visit(FileInfo& entry, const std::string& relative) {
    if (SkipsEntry(entry, relative)) return {};
    if (entry.is_link) entry.path = TRY(storage_.Canonical(entry.path));
    if (!entry.is_folder) {
      TRY(Add(entry, relative));
    } else if (!std::ranges::contains(selection_.excluded, entry.path) && visited_.insert(entry.path).second) {
      const Status walked = Walk(entry.path, relative);
      // A folder may be removed while it is listed.
      if (!walked && walked.error().kind != ErrorKind::kPathNotFound) return walked;
    }
    return {};
  }

  // Takes what a listing would have taken.
  Status AddArrival(const std::string& path) {
    if (path == base_ || !IsWithin(path, base_)) return {};
    for (std::string folder(ParentPath(path)); folder.size() > base_.size(); folder = ParentPath(folder)) {
      if (SkipsEntry({.path = folder, .is_folder = true}, RelativePath(folder, base_)) ||
          std::ranges::contains(selection_.excluded, folder))
        return {};
    }
    std::optional<FileInfo> entry = TRY(storage_.Stat(path));
    if (!entry) return {};
    entry->is_link = !IsUrl(path);
    return Visit(*entry, std::string(RelativePath(path, base_)));
  }

  [[nodiscard]] bool PatternNamesFolders() const { return selection_.pattern && selection_.pattern->contains('/'); }

  [[nodiscard]] bool MayEnter(std::string_view folder) const {
    if (root_glob_ && !root_glob_->MayCoverBelow(folder)) return false;
    if (!root_glob_ && pattern_ && PatternNamesFolders() && !pattern_->MayCoverBelow(folder)) return false;
    const bool is_named = root_glob_ ? !root_glob_->Covers(ParentPath(folder)) : PatternNamesFolders();
    return options_.recursive != false || is_named || FileName(folder).contains('=');
  }

  [[nodiscard]] bool Skips(std::string_view relative, std::string_view reason) const {
    if (!reason.empty() && selection_.on_skip) selection_.on_skip(AsText(JoinPath(shown_root_, relative)), reason);
    return !reason.empty();
  }

  [[nodiscard]] std::string_view WhyNotSelected(const FileInfo& file, std::string_view relative) const {
    const auto micros = [&](const DatetimeText& time) { return time.To(TypeKind::kTimestamp, zone_).value_or(0); };
    if (options_.modified_after && file.modified_micros <= micros(*options_.modified_after))
      return "older than modifiedAfter";
    if (options_.modified_before && file.modified_micros >= micros(*options_.modified_before))
      return "newer than modifiedBefore";
    if (root_glob_ && !root_glob_->Covers(relative)) return "does not match the path's glob";
    if (name_filter_ && !name_filter_->Matches(FileName(relative))) return "does not match pathGlobFilter";
    const bool matches =
        !pattern_ || (PatternNamesFolders() ? pattern_->Covers(relative) : pattern_->Matches(FileName(relative)));
    return matches ? "" : "does not match PATTERN";
  }

  // A listing has shown which folders are tables. A file that is named, or that an event tells of, needs a request
  // for each folder above it, which only a Parquet file is worth.
  Status CheckNotInTable(std::string_view relative) {
    for (std::string_view folder = ParentPath(relative); !folder.empty(); folder = ParentPath(folder)) {
      auto known = is_table_.find(folder);
      if (known == is_table_.end()) {
        if (!relative.ends_with(".parquet")) continue;
        const bool has_log = TRY(storage_.Stat(JoinPath(JoinPath(base_, folder), kDeltaLogName))).has_value();
        known = is_table_.emplace(folder, has_log).first;
      }
      if (known->second) {
        return DeltaSourceFailure(AsText(JoinPath(shown_root_, folder)),
                                  "To load the files beside it, choose them with a glob.");
      }
    }
    return {};
  }

  Status Add(const FileInfo& file, std::string_view relative) {
    if (Skips(relative, WhyNotSelected(file, relative))) return {};
    has_match_ = true;
    if (selection_.is_wanted && !selection_.is_wanted(file, relative)) return {};
    TRY(CheckNotInTable(relative));
    SourceFile& added =
        files_.emplace_back(file.path, AsText(JoinPath(shown_root_, relative)), file.size, file.modified_micros);
    added.version = file.version;
    added.inode = file.inode;
    added.may_grow = file.may_grow;
    added.relative_start = shown_root_.size() + (shown_root_.ends_with('/') ? 0 : 1);
    AddFolderValues(relative, added);
    return {};
  }

  Storage& storage_;
  const SourceSelection& selection_;
  const ListingOptions& options_;
  const TimeZone& zone_;
  const Monitor& monitor_;
  // The root, or the folder above its first wildcard.
  std::string base_;
  std::string shown_root_;
  std::optional<Glob> root_glob_;
  std::optional<Glob> pattern_;
  std::optional<Glob> name_filter_;
  // Links can lead in a circle.
  std::set<std::string> visited_;
  // By a folder's path below the base.
  std::map<std::string, bool, std::less<>> is_table_;
  std::vector<SourceFile> files_;
  bool has_match_ = false;
  std::map<std::string, std::future<Result<std::vector<FileInfo>>>> ahead_;
};

}  // namespace

Result<std::vector<SourceFile>> Discover(Storage& storage, const SourceSelection& selection, const ReadOptions& options,
                                         const Monitor& monitor) {
  return Walker(storage, selection, options, monitor).Run();
}

std::vector<const SourceFile*> AddressesOf(std::span<const SourceFile> files) {
  std::vector<const SourceFile*> addresses;
  addresses.reserve(files.size());
  for (const SourceFile& file : files) addresses.push_back(&file);
  return addresses;
}

void NoticeFiles(const Monitor& monitor, std::vector<std::string> names, std::string_view what) {
  if (names.empty()) return;
  const size_t count = names.size();
  names.resize(std::min(count, kMostNamedFiles));
  monitor.Notice(Format("{}: {}{}", what, Join(names, ", "),
                        count > kMostNamedFiles ? Format(" and {} more", count - kMostNamedFiles) : ""));
}

}  // namespace lakeload
