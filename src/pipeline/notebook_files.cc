#include <re2/re2.h>
#include <algorithm>

#include <array>
#include "base/text.h"
#include "pipeline/notebook.h"
#include "storage/glob.h"
#include "storage/path.h"
#include "storage/storage.h"

namespace lakeload {
namespace {

// Hidden files and folders, and those such as __pycache__, are left out.
Status AddSourcesBelow(const std::string& folder, std::vector<std::string>& sources) {
  for (const FileInfo& file : TRY(LocalStorage().List(folder))) {
    const std::string_view name = FileName(file.path);
    if (name.starts_with('.') || name.starts_with("__")) continue;
    if (file.is_folder && !file.is_link) TRY(AddSourcesBelow(file.path, sources));
    if (!file.is_folder && IsNotebookName(name)) sources.push_back(file.path);
  }
  return {};
}

// `running` has the notebooks that have led to this one.
Status AddCells(const std::string& path, bool follows_runs, std::vector<std::string>& running,
                std::vector<NotebookCell>& cells);

// `%run ./setup $day="2026-10-24" $reset=false`
Status AddRun(const NotebookCell& cell, std::vector<std::string>& running, std::vector<NotebookCell>& cells) {
  static const RE2 kPath(R"re(\s*(?:"([^"]*)"|'([^']*)'|(\S+)))re");
  static const RE2 kArgument(R"re(\s*\$(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))re");
  const auto refuse = [&](ErrorClass error_class, std::string_view why) {
    return Fail(error_class, "In {}, the %run at line {} {}.", cell.path, cell.line, why);
  };
  absl::string_view rest = cell.text;
  std::array<std::string, 4> parts;
  if (!RE2::Consume(&rest, kPath, &parts[1], &parts[2], &parts[3]))
    return refuse("INVALID_NOTEBOOK", "names no notebook");
  const std::string given = parts[1] + parts[2] + parts[3];
  while (RE2::Consume(&rest, kArgument, parts.data(), &parts[1], &parts[2], &parts[3]))
    cells.push_back({"widget", Format("{}={}{}{}", parts[0], parts[1], parts[2], parts[3]), cell.line, cell.path});
  if (!Trim(rest).empty()) return refuse("INVALID_NOTEBOOK", "takes a path, and then only $name=value");
  const std::string path =
      TRY(LocalStorage().Canonical(given.starts_with('/') ? given : JoinPath(ParentPath(cell.path), given)));
  for (const char* ending : {".py", ".sql", ".ipynb", ""}) {
    const std::optional<FileInfo> file = TRY(LocalStorage().Stat(path + ending));
    if (!file || file->is_folder) continue;
    if (std::ranges::contains(running, file->path))
      return refuse("INVALID_NOTEBOOK", "would run a notebook inside itself");
    return AddCells(file->path, /*follows_runs=*/true, running, cells);
  }
  return refuse(kPathNotFound, Format("finds no notebook at {}", path));
}

Status AddCells(const std::string& path, bool follows_runs, std::vector<std::string>& running,
                std::vector<NotebookCell>& cells) {
  constexpr size_t kMostCells = 100'000;
  running.push_back(path);
  for (NotebookCell& cell : TRY(ParseNotebook(path, TRY(ReadWholeFile(LocalStorage(), path)))).cells) {
    cell.path = path;
    if (cells.size() >= kMostCells)
      return Fail("INVALID_NOTEBOOK", "A notebook has at most {} cells, with those that it runs.", kMostCells);
    if (follows_runs && cell.language == "run") {
      TRY(AddRun(cell, running, cells));
    } else if (cell.language != "md" &&
               (!Trim(cell.text).empty() || (cell.language != "sql" && cell.language != "python"))) {
      cells.push_back(std::move(cell));
    }
  }
  running.pop_back();
  return {};
}

}  // namespace

Result<std::vector<NotebookCell>> ReadNotebook(const std::string& path, bool follows_runs) {
  std::vector<std::string> running;
  std::vector<NotebookCell> cells;
  TRY(AddCells(TRY(LocalStorage().Canonical(path)), follows_runs, running, cells));
  return cells;
}

Result<std::vector<std::string>> FindNotebooks(const std::string& given) {
  const std::string path = TRY(LocalStorage().Canonical(given));
  std::vector<std::string> sources;
  for (const char* ending : {"", ".sql", ".py", ".ipynb"}) {
    const std::optional<FileInfo> file = TRY(LocalStorage().Stat(path + ending));
    if (file && !file->is_folder) return std::vector{file->path};
    if (file) TRY(AddSourcesBelow(file->path, sources));
  }
  if (sources.empty() && Glob::HasWildcards(path)) {
    const std::string root = path.substr(0, path.rfind('/', path.find_first_of("*?[{")));
    const Glob glob = TRY(Glob::Compile(RelativePath(path, root)));
    TRY(AddSourcesBelow(root, sources));
    std::erase_if(sources, [&](const std::string& source) { return !glob.Covers(RelativePath(source, root)); });
  }
  if (!sources.empty()) return sources;
  return Fail(kPathNotFound, "There is no .sql, .py or .ipynb file at {}.", path);
}

}  // namespace lakeload
