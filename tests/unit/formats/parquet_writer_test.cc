#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <cmath>

#include "formats/parquet/writer.h"
#include "support/random_values.h"
#include "support/support.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// Through libparquet's reader, which shares no decoding with our encoder.
BatchPtr ReadBack(const std::string& path) {
  const auto reader = Must(FromArrow(
      parquet::arrow::OpenFile(Must(FromArrow(arrow::io::ReadableFile::Open(path))), arrow::default_memory_pool())));
  std::shared_ptr<arrow::Table> table;
  Must(FromArrow(reader->ReadTable(&table)));
  return Must(FromArrow(table->CombineChunksToBatch()));
}

ParquetFileSummary WriteFile(const std::string& path, const Schema& schema, const BatchPtr& batch,
                             const ParquetWriteOptions& options, RandomValues& random) {
  const auto writer = Must(ParquetWriter::Open(Must(LocalStorage().Create(path)), schema, options));
  for (int64_t done = 0; done < batch->num_rows();) {
    const BatchPtr part = batch->Slice(done, 1 + static_cast<int64_t>(random.Below(6000)));
    std::vector<int32_t> rows(part->num_rows());
    for (int32_t& row : rows) row = static_cast<int32_t>(done++);
    Must(random.OneIn(2) ? writer->Write(*part) : writer->WriteRows(*batch, rows));
  }
  return Must(writer->Finish());
}

// Runs, few distinct values and many, so that each encoding and each change of encoding is met.
std::vector<Value> RandomColumn(const DataType& type, size_t rows, RandomValues& random) {
  std::vector<Value> column;
  while (column.size() < rows) {
    std::vector<Value> pool(size_t{1} << random.Below(random.OneIn(2) ? 3 : 12));
    const bool nullable = random.OneIn(2);
    for (Value& value : pool) value = random.Of(type, nullable);
    for (size_t count = 1 + random.Below(rows); count > 0; --count) column.push_back(pool[random.Below(pool.size())]);
  }
  column.resize(rows);
  return column;
}

void ExpectStatistics(const ColumnStatistics& actual, std::vector<Value> column) {
  EXPECT_EQ(actual.null_count, std::erase(column, Value()));
  EXPECT_EQ(actual.has_nan, actual.type.IsFloating() && std::erase(column, Value(std::nan(""))) > 0);
  if (actual.type.Is(TypeKind::kString)) {
    for (Value& value : column) value = value.text().substr(0, kStatisticsTextBytes);
  }
  EXPECT_EQ(actual.min, column.empty() ? Value() : std::ranges::min(column));
  EXPECT_EQ(actual.max, column.empty() ? Value() : std::ranges::max(column));
}

TEST(ParquetWriter, RandomTablesComeBackEqualWithTheirStatistics) {
  const TempFolder folder;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    RandomValues random(seed);
    const bool large = seed % 6 == 0;
    const size_t rows = random.Below(large ? 50'000 : 300);
    const Schema schema = {{"flat", random.Primitive()}, {"any", random.Type(large ? 1 : 4)}};
    const std::array columns = {RandomColumn(schema[0].type, rows, random), RandomColumn(schema[1].type, rows, random)};
    const BatchPtr batch = arrow::RecordBatch::Make(
        ToArrowSchema(schema), static_cast<int64_t>(rows),
        {Must(ArrayFromValues(schema[0].type, columns[0])), Must(ArrayFromValues(schema[1].type, columns[1]))});
    const ParquetWriteOptions options{static_cast<ParquetCodec>(random.Below(4)), random.OneIn(3),
                                      int64_t{1} << (14 + random.Below(10))};
    const std::string path = folder / std::to_string(seed);
    const ParquetFileSummary summary = WriteFile(path, schema, batch, options, random);

    const BatchPtr read = ReadBack(path);
    ASSERT_EQ(read->num_rows(), rows);
    for (int column = 0; column < 2; ++column) {
      const DataType& type = schema[column].type;
      for (int row = 0; row < read->num_rows(); ++row) {
        const Value value = ValueAt(*read->column(column), row);
        if (value != columns.at(column)[row])
          FAIL() << ValueToText(value, type) << " in row " << row << " of " << type.ToSql();
      }
    }
    EXPECT_EQ(summary.rows, rows);
    ExpectStatistics(summary.columns[0], columns[0]);
  }
}

TEST(ParquetWriter, LeavesADictionaryThatOutgrowsItsSample) {
  const TempFolder folder;
  RandomValues random(1);
  const Schema schema = {{"text", TypeKind::kString}};
  std::vector<Row> rows;
  rows.reserve(90'000);
  for (int i = 0; i < 90'000; ++i) rows.push_back({"some longer value " + std::to_string(i < 10'000 ? i % 3 : i)});
  const BatchPtr batch = Must(BatchFromRows(schema, rows));
  WriteFile(folder / "f", schema, batch, {}, random);
  EXPECT_TRUE(ReadBack(folder / "f")->column(0)->Equals(batch->column(0)));
  const auto file = parquet::ParquetFileReader::OpenFile(folder / "f");
  const auto pages = file->metadata()->RowGroup(0)->ColumnChunk(0)->encoding_stats();
  EXPECT_EQ(pages.size(), 3U) << "a dictionary, pages that use it, and plain pages";
}

}  // namespace
}  // namespace lakeload
