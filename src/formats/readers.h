#pragma once

#include <memory>

#include "formats/file_reader.h"
#include "formats/text_window.h"

// Each is defined in its format's folder. FileReader::For chooses among them.

namespace lakeload {

std::unique_ptr<FileReader> NewAvroReader(const ReadRequest& request);
/// Gives a row for each file.
std::unique_ptr<FileReader> NewBinaryFileReader(const ReadRequest& request);
std::unique_ptr<FileReader> NewCsvReader(const ReadRequest& request, TextDeriver derive = {});
/// Reads JSON with changeFormat.
std::unique_ptr<FileReader> NewDebeziumReader(const ReadRequest& request);
/// Reads a SheetFile, and any other file as CSV.
std::unique_ptr<FileReader> NewExcelReader(const ReadRequest& request);
std::unique_ptr<FileReader> NewOrcReader(const ReadRequest& request);
/// It is also a ChunkSource.
std::unique_ptr<FileReader> NewParquetSourceReader(const ReadRequest& request);
std::unique_ptr<FileReader> NewTextReader(const ReadRequest& request);
std::unique_ptr<FileReader> NewXmlReader(const ReadRequest& request);

}  // namespace lakeload
