#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/file_reader.h"
#include "formats/source/discovery.h"

namespace lakeload {

/// A record that was dropped, or lost a value.
struct Reject {
  std::string path;
  int64_t line = 0;
  std::optional<std::string> column;
  std::string reason;
  std::string record;
};

using RejectHandler = std::function<Status(const Reject&)>;

/// What becomes of one batch. Each vector is empty or has an item for each row.
struct HandledRows {
  std::vector<Value> rescued;
  std::vector<Value> corrupt_records;
  std::vector<bool> dropped;
  int64_t rejects = 0;
};

/// The one place for parser modes, rescue and rejects.
class BadRecordHandler {
 public:
  /// The request must outlive it.
  BadRecordHandler(const ReadRequest& request, RejectHandler reject);

  /// Of the reader's last batch. Fails for the first record that may be neither kept nor dropped.
  Result<HandledRows> Handle(FileReader& reader, const SourceFile& file, int64_t rows, ReadFaults& faults) const;

  /// Such as `/in/a.csv, line 3`.
  [[nodiscard]] std::string Place(const SourceFile& file, int64_t line) const;

  /// Whether a record may be dropped or kept whole, rather than fail the read.
  [[nodiscard]] bool SetsRecordsAside() const {
    return mode_ != ParserMode::kUnstated && mode_ != ParserMode::kFailFast;
  }

 private:
  Status HandleRecord(FileReader& reader, const SourceFile& file, int64_t rows, std::span<const ReadFault> faults,
                      HandledRows& handled) const;
  Failure FailFor(FileReader& reader, const SourceFile& file, const ReadFault& fault, ErrorClass error_class,
                  std::string_view remedy) const;

  const ReadRequest& request_;
  RejectHandler reject_;
  ParserMode mode_;
  bool rescues_;
  bool keeps_corrupt_records_;
};

}  // namespace lakeload
