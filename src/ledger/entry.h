#pragma once

#include <cstdint>
#include <string>

namespace lakeload {

/// One load of one file.
struct LedgerEntry {
  /// Identifies the file. Any bytes; what follows the last `/` is the file's name.
  std::string key;
  int64_t size = 0;
  int64_t modified_micros = 0;
  uint64_t fingerprint = 0;
  int64_t rows_loaded = 0;
  int64_t rows_rejected = 0;
  /// The `_metadata.file_path` that its rows were given, and the column, if any, that holds it.
  std::string file_path;
  std::string path_column;
  /// No load: it only knows a loaded file again under its new path or time.
  bool is_repeat = false;
  /// Recorded without loading its rows. Such an entry survives RESTORE.
  bool marked = false;
  /// What loaded it: COPY INTO, or a stream.
  std::string source;
  /// For an archive or a workbook, LoadedParts as text. If it is empty, all of the file counts as loaded.
  std::string parts;
  /// From the inode's change time or the object's version, which show any write. 0 if it is unknown.
  uint64_t stamp = 0;
  /// From the inode's number and time of birth, which stay through a rename. 0 if there is none.
  uint64_t inode = 0;
  /// Where the file was found, as users see it, if that is not `file_path`.
  std::string listed_path;
  /// If the file has given no row: the LoaderInfo::reading that got none out of it. Otherwise 0.
  uint64_t empty_reading = 0;
  /// A repeat that says that the file has left this key.
  bool is_vacated = false;
  /// The earlier entries under this key are those of another file.
  bool is_successor = false;
  /// It loaded only the records that the file had gained.
  bool is_appended = false;

  /// The table version and the time of the load. Set when read.
  int64_t version = 0;
  int64_t loaded_micros = 0;

  bool operator==(const LedgerEntry&) const = default;
};

}  // namespace lakeload
