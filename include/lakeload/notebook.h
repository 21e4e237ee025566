#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lakeload/result.h"

namespace lakeload {

struct NotebookCell {
  /// What follows the `%` that starts the cell, such as `sql`, `md` or `fs`. Without one, the notebook's language.
  std::string language;
  /// Without that word, and without the marks that make a comment of another language's lines.
  std::string text;
  /// Where the text starts in its file.
  size_t line = 1;
  std::string path;
};

/// The cells of a `.sql` or `.py` file, which has one unless Databricks has exported it, or of an `.ipynb` file. Those
/// that only hold text or comments are left out. With `follows_runs`, the cells of another notebook take the place of
/// each
/// `%run`, after one of the language `widget`, with the text `name=value`, for each of its arguments.
Result<std::vector<NotebookCell>> ReadNotebook(const std::string& path, bool follows_runs);

/// The file itself, or those of the three kinds below a folder or a glob. A notebook's name may lack its ending.
Result<std::vector<std::string>> FindNotebooks(const std::string& given);

struct Finding {
  /// In the script.
  size_t line = 1;
  std::string message;
};

/// What Lakeload cannot parse in a script, and the functions of Spark in it that it lacks. Nothing is run or looked up.
std::vector<Finding> CheckSql(std::string_view script);

/// All of SQL's, in lower case.
std::vector<std::string> SqlFunctionNames();

}  // namespace lakeload
