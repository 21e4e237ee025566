#include "ledger/rejects.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/random.h"
#include "formats/parquet/reader.h"

namespace lakeload {

const Schema& RejectSchema() {
  static const Schema kSchema = {{"path", TypeKind::kString},        {"line", TypeKind::kLong},
                                 {"column_name", TypeKind::kString}, {"reason", TypeKind::kString},
                                 {"record", TypeKind::kString},      {"version", TypeKind::kLong}};
  return kSchema;
}

Status RejectWriter::Add(const Reject& reject) {
  return AddRow({reject.path, reject.line > 0 ? Value(reject.line) : Value(),
                 reject.column ? Value(*reject.column) : Value(), reject.reason, reject.record, Value()});
}

Status RejectWriter::AddRow(Row row) {
  constexpr size_t kBatchBytes = 1 << 20;
  pending_bytes_ += row[3].text().size() + row[4].text().size() + 256;
  pending_.push_back(std::move(row));
  return pending_bytes_ < kBatchBytes ? Status() : Flush();
}

Status RejectWriter::Flush() {
  if (pending_.empty()) return {};
  if (!writer_) {
    file_.name = "r-" + NewUuid() + ".parquet";
    writer_ = TRY(ParquetWriter::Open(TRY(storage_.Create(LedgerPath(location_, file_.name))), RejectSchema()));
  }
  pending_bytes_ = 0;
  return writer_->Write(*TRY(BatchFromRows(RejectSchema(), std::exchange(pending_, {}))));
}

Result<std::optional<RejectFile>> RejectWriter::Finish() {
  TRY(Flush());
  if (!writer_) return std::nullopt;
  file_.rows = TRY(writer_->Finish()).rows;
  return file_;
}

Result<StreamPtr> ReadRejects(const Snapshot& table, const RejectFile& file) {
  const std::string path = LedgerPath(table.location(), file.name);
  auto input = TRY(IfFound(table.env().storage.Open(path)));
  if (!input) return Fail("LEDGER_CORRUPT", "{}, which holds rejected records, is missing.", path);
  StreamPtr stored = TRY(TRY(ParquetReader::Open(*std::move(input)))->Read(RejectSchema()));
  return StreamFrom([stored = std::move(stored),
                     version = ConstantColumn(TypeKind::kLong, file.version)] mutable -> Result<BatchPtr> {
    constexpr int kVersion = 5;
    BatchPtr batch = TRY(stored->Next());
    // A task cannot know the version that it will be part of.
    if (!batch || batch->column(kVersion)->null_count() == 0) return batch;
    return FromArrow(
        batch->SetColumn(kVersion, batch->schema()->field(kVersion), TRY(version.Rows(batch->num_rows()))));
  });
}

Result<std::vector<RejectFile>> CompactRejects(const Snapshot& table, std::vector<RejectFile> files) {
  constexpr size_t kMostFiles = 32;
  if (files.size() < kMostFiles) return files;
  std::ranges::stable_sort(files, std::greater(), &RejectFile::rows);
  RejectWriter merged(table.env().storage, table.location());
  for (const RejectFile& file : std::span(files).subspan(kMostFiles / 2)) {
    const StreamPtr batches = TRY(ReadRejects(table, file));
    while (const BatchPtr batch = TRY(batches->Next())) {
      for (Row& row : TRY(ReadRows(*StreamOf({batch})))) TRY(merged.AddRow(std::move(row)));
    }
  }
  files.resize(kMostFiles / 2);
  if (const std::optional<RejectFile> file = TRY(merged.Finish())) files.push_back(*file);
  return files;
}

}  // namespace lakeload
