#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "formats/parquet/reader.h"
#include "support/support.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

class ParquetReaderTest : public testing::Test {
 protected:
  // Writes one column `c` with Arrow's own writer, two rows to a row group.
  void Write(const std::shared_ptr<arrow::DataType>& type, const std::string& json, bool int96 = false) {
    const ArrayPtr array = Must(FromArrow(arrow::json::ArrayFromJSONString(type, json)));
    parquet::ArrowWriterProperties::Builder properties;
    properties.store_schema();
    if (int96) properties.enable_deprecated_int96_timestamps();
    Must(FromArrow(parquet::arrow::WriteTable(*arrow::Table::Make(arrow::schema({arrow::field("c", type)}), {array}),
                                              arrow::default_memory_pool(),
                                              Must(FromArrow(arrow::io::FileOutputStream::Open(path))), 2,
                                              parquet::default_writer_properties(), properties.build())));
  }

  // The values with `;` after each, or the error.
  std::string Read(const Field& wanted, std::optional<int> row_group = {}) {
    const Result<std::string> text = [&]() -> Result<std::string> {
      const auto batches = TRY(TRY(ParquetReader::Open(TRY(LocalStorage().Open(path))))->Read({wanted}, row_group));
      std::string values;
      while (const BatchPtr batch = TRY(batches->Next())) {
        TRY(FromArrow(batch->ValidateFull()));
        for (int64_t row = 0; row < batch->num_rows(); ++row) {
          AppendValueJson(ValueAt(*batch->column(0), row), wanted.type, {}, values);
          values += ';';
        }
      }
      return values;
    }();
    return text.value_or(ErrorOf(text));
  }

  TempFolder folder;
  std::string path = folder / "file.parquet";
};

TEST_F(ParquetReaderTest, ReadsAllRowGroupsOrOne) {
  Write(arrow::int16(), "[1, null, 300]");
  EXPECT_EQ(Read({"C", TypeKind::kLong}), "1;null;300;");
  EXPECT_EQ(Read({"c", TypeKind::kShort}, 1), "300;");
  EXPECT_EQ(Read({"absent", TypeKind::kString}), "null;null;null;");
}

TEST_F(ParquetReaderTest, NeverChangesAValue) {
  Write(arrow::int16(), "[300]");
  EXPECT_TRUE(Contains(Read({"c", TypeKind::kByte}), "file.parquet: c: Integer value 300 not in range"));
  EXPECT_TRUE(Contains(Read({"c", TypeKind::kDate}), "the file stores int16 where DATE is expected"));
  Write(arrow::timestamp(arrow::TimeUnit::NANO), "[1]");
  EXPECT_TRUE(Contains(Read({"c", TypeKind::kTimestamp}), "would lose data"));
}

TEST_F(ParquetReaderTest, AdaptsTimestampsAndDecimals) {
  Write(arrow::timestamp(arrow::TimeUnit::MILLI), "[1500]");
  EXPECT_EQ(Read({"c", TypeKind::kTimestamp}), R"("1970-01-01 00:00:01.5";)");
  Write(arrow::timestamp(arrow::TimeUnit::MICRO), R"(["9999-12-31 23:59:59"])", /*int96=*/true);
  EXPECT_EQ(Read({"c", TypeKind::kTimestamp}), R"("9999-12-31 23:59:59";)");
  Write(arrow::decimal32(4, 1), R"(["-1.5"])");
  EXPECT_EQ(Read({"c", DataType::Decimal(10, 2)}), "-1.50;");
}

TEST_F(ParquetReaderTest, MatchesNestedFieldsByName) {
  const auto point = arrow::struct_({arrow::field("x", arrow::int32()), arrow::field("y", arrow::large_utf8())});
  const DataType wanted = DataType::Struct({{"y", TypeKind::kString}, {"z", TypeKind::kInt}});
  Write(arrow::list(point), R"([[{"x": 1, "y": "a"}, null], null])");
  EXPECT_EQ(Read({"c", DataType::Array(wanted)}), R"([{"y":"a","z":null},null];null;)");
  EXPECT_EQ(Read({"c", DataType::Array(DataType::Struct({{"z", TypeKind::kInt}}))}), R"([{"z":null},null];null;)");
  Write(arrow::large_list(point), R"([[{"x": 1, "y": "a"}]])");
  EXPECT_EQ(Read({"c", DataType::Array(wanted)}), R"([{"y":"a","z":null}];)");
  Write(arrow::map(arrow::utf8(), point), R"([[["k", {"x": 1, "y": "a"}]]])");
  EXPECT_EQ(Read({"c", DataType::Map(TypeKind::kString, wanted)}), R"({"k":{"y":"a","z":null}};)");
}

TEST_F(ParquetReaderTest, NamesAFileThatIsNotParquet) {
  folder.Write("file.parquet", "id,name\n1,one\n");
  EXPECT_TRUE(Contains(Read({"c", TypeKind::kInt}), "[FAILED_READ_FILE] Cannot read " + path));
}

}  // namespace
}  // namespace lakeload
