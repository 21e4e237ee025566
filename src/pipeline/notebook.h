#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace lakeload {

struct NotebookCell {
  /// What follows the `%` that starts the cell, such as `sql`, `md` or `run`. Without one, the notebook's language.
  std::string language;
  /// Without that word, and without the marks that make a comment of another language's lines.
  std::string text;
  /// Where the text starts in the file.
  size_t line = 1;
};

struct Notebook {
  /// `sql` or `python`.
  std::string language;
  std::vector<NotebookCell> cells;
};

/// Of a `.sql` or `.py` file, which is one cell unless Databricks has exported it, or of an `.ipynb` file.
Result<Notebook> ParseNotebook(std::string_view path, std::string_view content);

bool IsNotebookName(std::string_view path);

}  // namespace lakeload
