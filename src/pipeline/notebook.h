#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "lakeload/notebook.h"

namespace lakeload {

struct Notebook {
  /// `sql` or `python`.
  std::string language;
  std::vector<NotebookCell> cells;
};

/// Of a `.sql` or `.py` file, which is one cell unless Databricks has exported it, or of an `.ipynb` file.
Result<Notebook> ParseNotebook(std::string_view path, std::string_view content);

bool IsNotebookName(std::string_view path);

}  // namespace lakeload
