#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "base/error.h"
#include "types/data_type.h"
#include "types/text/number_text.h"

namespace lakeload {

/// The class of the error for a file that shows a column, or a value of an inferred column, that the request lacks.
inline constexpr ErrorClass kSchemaDrift{"UNKNOWN_FIELD_EXCEPTION.NEW_FIELDS_IN_FILE", ErrorKind::kSchemaDrift};
inline constexpr std::string_view kMalformedRecord = "MALFORMED_RECORD_IN_PARSING";
/// The class of the error for a record whose end cannot be found, so that no mode can pass over it.
inline constexpr ErrorClass kUnfinishedRecord{"MALFORMED_RECORD_IN_PARSING.UNFINISHED", ErrorKind::kCorruptFile};
/// The class of the error for a file that is damaged, or not of its format.
inline constexpr ErrorClass kDamagedFile{"FAILED_READ_FILE", ErrorKind::kCorruptFile};

/// Whether a reader's error is one that ignoreCorruptFiles passes over: the file's bytes cause it, whatever is read.
inline bool IsCorruptFile(const Error& error) {
  return error.kind == ErrorKind::kCorruptFile || error.kind == ErrorKind::kInvalidEncoding;
}

/// Something in a record that has no place in the columns. Readers only report it: the BadRecordHandler decides what
/// follows.
struct ReadFault {
  enum class Kind : uint8_t {
    /// The record cannot be parsed, or lacks fields.
    kBroken,
    /// A field past the last column.
    kSurplus,
    /// A value that its column's given type cannot hold. The column is NULL.
    kMisfit,
    /// The same for a type that was inferred.
    kUnforeseen,
    /// The same for a CAST.
    kFailedCast,
    /// A field that no column reads. NULL is never one.
    kExtra,
  };

  Kind kind = Kind::kBroken;
  /// In the batch.
  int64_t row = 0;
  /// What is wrong and what would help, in sentences. Empty for kExtra.
  std::string why;
  /// The names that lead to the value, as the file spells them. An element's name is its index.
  std::vector<std::string> path;
  /// The value, as JSON.
  std::string json;
  /// Where the format counts columns: which, from 1 on.
  size_t column_number = 0;
  /// How many lines below the record's first it stands.
  int64_t lines_down = 0;
  /// For kFailedCast.
  std::string_view error_class;
  /// For text that does not fit.
  std::optional<Misfit> misfit;
  /// In a column whose type an earlier load inferred: a type that would hold the value too.
  DataType mending_type;
  /// For kBroken: the record is whole, but holds totals.
  bool is_footer = false;
  /// For kBroken: the record is sound as far as it goes, and only lacks its last fields.
  bool is_short = false;
};

using ReadFaults = std::vector<ReadFault>;

}  // namespace lakeload
