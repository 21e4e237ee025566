#include "formats/parquet/reader.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/text.h"
#include "formats/parquet/file.h"
#include "formats/parquet/stored_names.h"
#include "formats/parquet/variant.h"
#include "formats/read_fault.h"
#include "formats/typed/calendar.h"
#include "formats/typed/stored_array.h"

namespace lakeload {
namespace {

std::string IdOf(const arrow::Field& field) {
  return field.metadata() ? field.metadata()->Get("PARQUET:field_id").ValueOr("") : "";
}

// For each wanted field, its position among the stored ones. The exact spelling wins over another letter case.
std::vector<std::optional<size_t>> MatchFields(const Schema& wanted, const arrow::FieldVector& stored) {
  std::unordered_map<std::string, size_t> ids;
  std::unordered_map<std::string, size_t> exact;
  std::unordered_map<std::string, size_t> folded;
  for (size_t i = 0; i < stored.size(); ++i) {
    ids.emplace(IdOf(*stored[i]), i);
    exact.emplace(stored[i]->name(), i);
    folded.emplace(ToLower(stored[i]->name()), i);
  }
  std::vector<std::optional<size_t>> matches(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::string& key = StoredName(wanted[i]);
    if (const int id = StoredId(wanted[i]); id >= 0) {
      if (const auto found = ids.find(std::to_string(id)); found != ids.end()) matches[i] = found->second;
    } else if (const auto same = exact.find(key); same != exact.end()) {
      matches[i] = same->second;
    } else if (const auto alike = folded.find(ToLower(key)); alike != folded.end()) {
      matches[i] = alike->second;
    }
  }
  return matches;
}

using parquet::arrow::SchemaField;

void SelectFields(const Schema& wanted, const std::vector<SchemaField>& stored, std::vector<int>& leaves);

void SelectLeaves(const DataType& wanted, const SchemaField& stored, std::vector<int>& leaves) {
  const arrow::Type::type id = stored.field->type()->id();
  if (wanted.Is(TypeKind::kArray) && id == arrow::Type::LIST) {
    SelectLeaves(wanted.children()[0].type, stored.children[0], leaves);
  } else if (wanted.Is(TypeKind::kStruct) && id == arrow::Type::STRUCT) {
    const size_t before = leaves.size();
    SelectFields(wanted.children(), stored.children, leaves);
    // Without any of its fields there would be no telling a NULL struct from a struct of NULLs.
    if (leaves.size() == before && !stored.children.empty()) SelectAllLeaves(stored.children[0], leaves);
  } else {
    SelectAllLeaves(stored, leaves);
  }
}

void SelectFields(const Schema& wanted, const std::vector<SchemaField>& stored, std::vector<int>& leaves) {
  arrow::FieldVector fields;
  for (const SchemaField& field : stored) fields.push_back(field.field);
  const auto matches = MatchFields(wanted, fields);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (const auto match = matches[i]) SelectLeaves(wanted[i].type, stored[*match], leaves);
  }
}

bool IsConvertible(const arrow::DataType& stored, const DataType& wanted) {
  const arrow::Type::type id = stored.id();
  if (id == arrow::Type::DICTIONARY) {
    return IsConvertible(*static_cast<const arrow::DictionaryType&>(stored).value_type(), wanted);
  }
  if (arrow::is_integer(id)) return wanted.IsNumeric();
  if (arrow::is_decimal(id)) return wanted.Is(TypeKind::kDecimal);
  if (arrow::is_floating(id)) {
    return wanted.Is(TypeKind::kDouble) || (wanted.Is(TypeKind::kFloat) && id != arrow::Type::DOUBLE);
  }
  if (id == arrow::Type::TIMESTAMP) return wanted.IsTimestamp();
  if (arrow::is_date(id)) return wanted.Is(TypeKind::kDate) || wanted.Is(TypeKind::kTimestampNtz);
  if (arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) || id == arrow::Type::FIXED_SIZE_BINARY) {
    return wanted.Is(TypeKind::kString) || wanted.Is(TypeKind::kBinary);
  }
  return id == arrow::Type::BOOL && wanted.Is(TypeKind::kBoolean);
}

using DataPtr = std::shared_ptr<arrow::ArrayData>;

Result<DataPtr> Convert(const DataPtr& stored, const std::shared_ptr<arrow::DataType>& layout) {
  return TRY(FromArrow(arrow::compute::Cast(stored, layout))).array();
}

Result<DataPtr> Adapt(const DataPtr& stored, const DataType& wanted);

Result<arrow::ArrayDataVector> AdaptFields(const arrow::FieldVector& fields, const arrow::ArrayDataVector& stored,
                                           const Schema& wanted, int64_t length, bool keeps_dictionaries = false) {
  const auto matches = MatchFields(wanted, fields);
  arrow::ArrayDataVector adapted;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<size_t> match = matches[i];
    if (keeps_dictionaries && match && wanted[i].type.Is(TypeKind::kString) &&
        stored[*match]->type->Equals(arrow::dictionary(arrow::int32(), arrow::utf8()))) {
      adapted.push_back(stored[*match]);
      continue;
    }
    Result<DataPtr> data = match ? Adapt(stored[*match], wanted[i].type) : NullsOf(wanted[i].type, length);
    if (!data) return Fail(data.error(), "{}: {}", QuoteName(wanted[i].name), data.error().message);
    adapted.push_back(*std::move(data));
  }
  return adapted;
}

Result<DataPtr> Adapt(const DataPtr& stored, const DataType& wanted) {
  const std::shared_ptr<arrow::DataType> layout = ToArrow(wanted);
  const arrow::Type::type id = stored->type->id();
  const bool is_variant = wanted.Is(TypeKind::kVariant);
  if (is_variant && HasVariantFields(*stored->type)) return JoinVariants(stored);
  if (!wanted.IsNested() && !is_variant && stored->type->Equals(layout)) return stored;
  if (id == arrow::Type::NA) return NullsOf(wanted, stored->length);
  if (IsConvertible(*stored->type, wanted)) return Convert(stored, layout);
  if (wanted.Is(TypeKind::kArray) && (id == arrow::Type::LARGE_LIST || id == arrow::Type::FIXED_SIZE_LIST)) {
    return Adapt(TRY(Convert(stored, arrow::list(stored->type->field(0)))), wanted);
  }
  if (!wanted.IsNested() || id != layout->id()) {
    return Fail("PARQUET_COLUMN_DATA_TYPE_MISMATCH", "the file stores {} where {} is expected",
                stored->type->ToString(), wanted.ToSql());
  }

  const Schema& children = wanted.children();
  DataPtr adapted = stored->Copy();
  adapted->type = layout;
  if (id == arrow::Type::STRUCT) {
    adapted->child_data =
        TRY(AdaptFields(stored->type->fields(), stored->child_data, children, stored->offset + stored->length));
  } else if (id == arrow::Type::LIST) {
    adapted->child_data[0] = TRY(Adapt(stored->child_data[0], children[0].type));
  } else {
    const DataPtr pairs = stored->child_data[0]->Copy();
    pairs->type = layout->field(0)->type();
    for (const size_t i : {0UZ, 1UZ}) pairs->child_data[i] = TRY(Adapt(pairs->child_data[i], children[i].type));
    adapted->child_data[0] = pairs;
  }
  return adapted;
}

// Runs a call into libparquet, which both throws and returns errors, and names the file in either.
template <typename Body>
auto Reading(const std::string& path, Body body) -> decltype(body()) {
  auto result = Catching(kDamagedFile, "it is damaged or not Parquet", body);
  if (!result) return Fail(kDamagedFile, "Cannot read {}: {}", path, result.error().message);
  return result;
}

// Gives the dates and instants of a file that Spark wrote in its legacy calendar their values in today's.
class Rebaser {
 public:
  // `leaves` are the sorted numbers of the file's columns that are read.
  Rebaser(const parquet::FileMetaData& footer, const std::vector<int>& leaves) {
    const auto metadata = [pairs = footer.key_value_metadata()](const std::string& key) {
      return pairs && pairs->Contains(key) ? std::optional(*pairs->Get(key)) : std::nullopt;
    };
    const StoredCalendar calendar = StoredCalendar::Of(metadata, {});
    // Arrow has turned an INT96 into an ordinary timestamp.
    const StoredCalendar of_int96{StoredCalendar::Of(metadata, {}, /*is_of_int96=*/true).mode, calendar.zone};
    if (calendar.mode == RebaseMode::kCorrected && of_int96.mode == RebaseMode::kCorrected) return;
    for (const int leaf : leaves) {
      const bool is_int96 = footer.schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
      leaves_.push_back({is_int96 ? of_int96 : calendar, is_int96});
    }
  }

  // In place.
  [[nodiscard]] Status Rebase(const arrow::ArrayDataVector& columns) const {
    if (leaves_.empty()) return {};
    size_t number = 0;
    for (const DataPtr& column : columns) {
      for (arrow::ArrayData* values : LeavesOf(*column)) {
        const Leaf& leaf = leaves_.at(number++);
        const auto* time = dynamic_cast<const arrow::TimestampType*>(values->type.get());
        if (time != nullptr && (leaf.is_int96 || !time->timezone().empty()))
          *values = *TRY(Convert(values->Copy(), ToArrow(TypeKind::kTimestamp)));
        TRY(leaf.calendar.Rebase(*values));
      }
    }
    return {};
  }

 private:
  struct Leaf {
    StoredCalendar calendar;
    bool is_int96;
  };

  // Empty if nothing needs it.
  std::vector<Leaf> leaves_;
};

class Reader final : public ParquetReader {
 public:
  explicit Reader(std::shared_ptr<InputFile> file) : path_(file->info().path), file_(std::move(file)) {}

  [[nodiscard]] int64_t rows() const override { return file_.footer().num_rows(); }
  [[nodiscard]] int row_groups() const override { return file_.footer().num_row_groups(); }
  [[nodiscard]] int64_t RowsIn(int row_group) const override { return file_.footer().RowGroup(row_group)->num_rows(); }

  [[nodiscard]] Result<StreamPtr> Read(const Schema& wanted, std::optional<int> row_group) const override {
    return Open(wanted, row_group, false);
  }
  [[nodiscard]] Result<StreamPtr> ReadEncoded(const Schema& wanted, int row_group) const override {
    return Open(wanted, row_group, true);
  }

 private:
  // Each batch has a copy of the dictionary, and plain pages would have to be hashed into it.
  [[nodiscard]] std::vector<int> SmallDictionaries(int row_group) const {
    constexpr int64_t kMostBytes = 4 << 10;
    const auto group = file_.footer().RowGroup(row_group);
    const auto is_plain = [](const parquet::PageEncodingStats& pages) {
      return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
             pages.encoding != parquet::Encoding::RLE_DICTIONARY &&
             pages.encoding != parquet::Encoding::PLAIN_DICTIONARY;
    };
    std::vector<int> leaves;
    for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
      const parquet::ColumnDescriptor& column = *file_.footer().schema()->Column(leaf);
      if (!column.logical_type()->is_string() || column.path()->ToDotVector().size() > 1 ||
          column.max_repetition_level() > 0)
        continue;
      const auto chunk = group->ColumnChunk(leaf);
      const bool is_small =
          chunk->has_dictionary_page() && chunk->data_page_offset() - chunk->dictionary_page_offset() <= kMostBytes;
      if (is_small && !chunk->encoding_stats().empty() && std::ranges::none_of(chunk->encoding_stats(), is_plain))
        leaves.push_back(leaf);
    }
    return leaves;
  }

  [[nodiscard]] Result<StreamPtr> Open(const Schema& wanted, std::optional<int> row_group,
                                       bool keeps_dictionaries) const {
    return Reading(path_, [&]() -> Result<StreamPtr> {
      auto file =
          TRY(file_.NewReader(keeps_dictionaries ? SmallDictionaries(row_group.value_or(0)) : std::vector<int>()));
      const std::vector<SchemaField>& stored = file->manifest().schema_fields;
      if (!wanted.empty() && StoredId(wanted[0]) >= 0 &&
          std::ranges::all_of(stored, [](const SchemaField& each) { return IdOf(*each.field).empty(); }))
        return Fail(kDamagedFile, "its columns have no field ids, by which the table knows them");
      std::vector<int> leaves;
      SelectFields(wanted, stored, leaves);
      std::ranges::sort(leaves);
      leaves.erase(std::ranges::unique(leaves).begin(), leaves.end());
      std::vector<int> groups(row_group ? 1 : row_groups());
      std::ranges::iota(groups, row_group.value_or(0));
      auto batches = TRY(FromArrow(file->GetRecordBatchReader(groups, leaves)));
      // The batches are destroyed before the file that they read.
      return StreamFrom([path = path_, wanted, layout = ToArrowSchema(wanted), keeps_dictionaries,
                         rebaser = Rebaser(file_.footer(), leaves),
                         open = std::pair(std::move(file), std::move(batches))] {
        return Reading(path, [&]() -> Result<BatchPtr> {
          const BatchPtr stored = TRY(FromArrow(open.second->Next()));
          if (!stored) return nullptr;
          TRY(rebaser.Rebase(stored->column_data()));
          arrow::ArrayDataVector columns = TRY(AdaptFields(stored->schema()->fields(), stored->column_data(), wanted,
                                                           stored->num_rows(), keeps_dictionaries));
          return arrow::RecordBatch::Make(layout, stored->num_rows(), std::move(columns));
        });
      });
    });
  }

  std::string path_;
  ParquetFile file_;
};

}  // namespace

Result<std::unique_ptr<ParquetReader>> ParquetReader::Open(std::shared_ptr<InputFile> file) {
  return Reading(file->info().path,
                 [&]() -> Result<std::unique_ptr<ParquetReader>> { return std::make_unique<Reader>(file); });
}

}  // namespace lakeload
