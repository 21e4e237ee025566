#include "pipeline/notebook.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;

// Takes the cell's language from a first word such as `%sql`.
NotebookCell WithLanguage(NotebookCell cell) {
  const size_t start = cell.text.find_first_not_of(" \t\r\n");
  if (start == std::string::npos || cell.text[start] != '%') return cell;
  const size_t end = std::min(cell.text.find_first_of(" \t\r\n", start), cell.text.size());
  cell.language = ToLower(ReplaceAll(cell.text.substr(start, end - start), "%", ""));
  if (cell.language == "md-sandbox") cell.language = "md";
  if (cell.language == "sparksql") cell.language = "sql";
  if (cell.language == "py") cell.language = "python";
  cell.line += std::ranges::count(cell.text.substr(0, start), '\n');
  cell.text.erase(0, end);
  return cell;
}

Notebook ParseSource(std::string language, std::string_view content) {
  const std::string comment = language == "sql" ? "--" : "#";
  const std::string magic = comment + " MAGIC";
  Notebook notebook{language};
  NotebookCell cell{language};
  // The same lines, with only what their MAGIC marks hide.
  NotebookCell hidden{language};
  bool has_code = false;
  const auto end_cell = [&](size_t next_line) {
    hidden = WithLanguage(std::move(hidden));
    notebook.cells.push_back(has_code ? WithLanguage(std::move(cell)) : std::move(hidden));
    cell = hidden = {language, "", next_line};
    has_code = false;
  };
  for (size_t number = 1; const std::string_view line : Split(content, '\n')) {
    ++number;
    if (Trim(line) == comment + " COMMAND ----------") {
      end_cell(number);
      continue;
    }
    has_code |= !Trim(line).empty() && !Trim(line).starts_with(comment);
    cell.text.append(line).append("\n");
    if (line.starts_with(magic)) hidden.text += line.substr(std::min(magic.size() + 1, line.size()));
    hidden.text += '\n';
  }
  end_cell(0);
  return notebook;
}

Notebook ParseJupyter(const Json& json) {
  const std::string stated = json.value("/metadata/application~1vnd.databricks.v1+notebook/language"_json_pointer,
                                        json.value("/metadata/kernelspec/language"_json_pointer, "python"));
  Notebook notebook{ToLower(stated)};
  size_t line = 1;
  for (const Json& cell : json.at("cells")) {
    if (cell.at("cell_type") != "code") continue;
    // It is one text, or a list of lines.
    std::string text;
    for (const Json& part : cell.at("source")) text += part.get<std::string>();
    notebook.cells.push_back(WithLanguage({notebook.language, text + '\n', line}));
    line += std::ranges::count(text, '\n') + 1;
  }
  return notebook;
}

}  // namespace

Result<Notebook> ParseNotebook(std::string_view path, std::string_view content) {
  if (content.starts_with("\uFEFF")) content.remove_prefix(3);
  const std::string name = ToLower(path);
  if (!name.ends_with(".ipynb")) return ParseSource(name.ends_with(".py") ? "python" : "sql", content);
  return Catching("INVALID_NOTEBOOK", Format("{} is no notebook", path),
                  [&]() -> Result<Notebook> { return ParseJupyter(Json::parse(content)); });
}

bool IsNotebookName(std::string_view path) {
  return std::ranges::any_of(Split(".sql .py .ipynb", ' '),
                             [&](std::string_view end) { return ToLower(path).ends_with(end); });
}

}  // namespace lakeload
