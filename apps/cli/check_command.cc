#include "check_command.h"

#include "lakeload/notebook.h"
#include "python_host.h"
#include "status_line.h"

namespace lakeload {
namespace {

struct Survey {
  std::vector<std::string> lines;
  bool has_other_languages = false;

  void Add(const std::string& file) {
    const Result<std::vector<NotebookCell>> cells = ReadNotebook(file, /*follows_runs=*/false);
    if (!cells) return lines.push_back(file + ":1: " + cells.error().message);
    for (const NotebookCell& cell : *cells) {
      has_other_languages |= cell.language != "sql" && cell.language != "run";
      if (cell.language != "sql") continue;
      for (const auto& [line, message] : CheckSql(cell.text))
        lines.emplace_back(file).append(":").append(std::to_string(cell.line + line - 1)).append(": ").append(message);
    }
  }
};

// Tells whether it has found nothing.
Result<bool> Check(const Arguments& arguments, const std::string& path, StatusLine& status) {
  const Result<std::vector<std::string>> files = FindNotebooks(path);
  if (!files) return std::unexpected(files.error());
  Survey survey;
  for (const std::string& file : *files) survey.Add(file);
  for (const std::string& line : survey.lines) status.Print(line, stdout);
  if (!survey.has_other_languages) return survey.lines.empty();
  return RunPython(PythonWords("check", arguments, path)).transform([&](bool is_clean) {
    return is_clean && survey.lines.empty();
  });
}

}  // namespace

int RunCheckCommand(const Arguments& arguments, const std::string& path) {
  StatusLine status;
  const Result<bool> is_clean = Check(arguments, path, status);
  if (!is_clean) status.Print(is_clean.error().ToString());
  if (is_clean == true) status.Print("Found nothing that Lakeload lacks.");
  return is_clean == true ? 0 : kExitFailed;
}

}  // namespace lakeload
