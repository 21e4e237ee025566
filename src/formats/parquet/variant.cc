#include "formats/parquet/variant.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>

#include <algorithm>

#include "base/text.h"
#include "formats/read_fault.h"
#include "types/variant/builder.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

using arrow::Type;

Failure Malformed() { return Fail(kDamagedFile, "it has a malformed VARIANT"); }

// A group of `value`, `typed_value` or both. A shredded object or array has such a group for each of its parts.
class ShreddedValues {
 public:
  static Result<ShreddedValues> Of(const ArrayPtr& array) {
    if (array->type_id() != Type::STRUCT) return Malformed();
    const auto& group = static_cast<const arrow::StructArray&>(*array);
    ShreddedValues self;
    self.group_ = array;
    self.typed_ = group.GetFieldByName("typed_value");
    if (const ArrayPtr value = group.GetFieldByName("value")) self.value_ = TRY(Bytes(value));
    if (!self.typed_) return self;
    if (self.typed_->type_id() == Type::STRUCT) {
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(*self.typed_).fields())
        self.parts_.push_back(TRY(Of(field)));
    } else if (self.typed_->type_id() == Type::LIST) {
      self.parts_.push_back(TRY(Of(static_cast<const arrow::ListArray&>(*self.typed_).values())));
    } else if (const auto raw_type = TypeThatSqlLacks(*self.typed_->type())) {
      self.raw_type_ = raw_type;
    } else {
      self.typed_ = arrow::MakeArray(TRY(Simplify(self.typed_->data())));
      self.type_ = LeafTypeOf(*self.typed_->data()).value_or(DataType());
      if (self.type_.Is(TypeKind::kNull)) return Malformed();
    }
    return self;
  }

  static Result<std::shared_ptr<arrow::BinaryArray>> Bytes(const ArrayPtr& array) {
    const DataPtr simple = TRY(Simplify(array->data()));
    if (simple->type->id() != Type::BINARY) return Malformed();
    return std::make_shared<arrow::BinaryArray>(simple);
  }

  [[nodiscard]] bool IsTyped(int64_t row) const { return typed_ && typed_->IsValid(row); }
  [[nodiscard]] bool HasBytes(int64_t row) const { return value_ && value_->IsValid(row); }
  [[nodiscard]] std::string_view BytesAt(int64_t row) const { return value_->GetView(row); }

  Status AddTo(VariantBuilder& builder, std::string_view metadata, int64_t row) const {
    const bool is_there = group_->IsValid(row);
    std::optional<VariantView> rest;
    if (is_there && HasBytes(row) && !rest.emplace(metadata, BytesAt(row)).IsValid()) return Malformed();
    if (!is_there || !IsTyped(row)) {
      rest ? builder.Add(*rest) : builder.AddNull();
      return {};
    }
    if (typed_->type_id() == Type::STRUCT) return AddObject(builder, metadata, row, rest);
    if (rest) return Malformed();
    if (typed_->type_id() == Type::LIST) return AddArray(builder, metadata, row);
    if (raw_type_) {
      const int width = typed_->type()->byte_width();
      const char* const bytes = typed_->data()->GetValues<char>(1, (typed_->offset() + row) * width);
      builder.AddPrimitive(*raw_type_, {bytes, static_cast<size_t>(width)});
    } else {
      builder.Add(ValueAt(*typed_, row), type_);
    }
    return {};
  }

 private:
  static std::optional<VariantPrimitive> TypeThatSqlLacks(const arrow::DataType& type) {
    constexpr int kUuidBytes = 16;
    if (type.id() == Type::FIXED_SIZE_BINARY && type.byte_width() == kUuidBytes) return VariantPrimitive::kUuid;
    if (type.Equals(arrow::time64(arrow::TimeUnit::MICRO))) return VariantPrimitive::kTime;
    const auto* time = dynamic_cast<const arrow::TimestampType*>(&type);
    if (time == nullptr || time->unit() != arrow::TimeUnit::NANO) return std::nullopt;
    return time->timezone().empty() ? VariantPrimitive::kTimestampNtzNanos : VariantPrimitive::kTimestampNanos;
  }

  // `rest` has the fields that were not shredded.
  Status AddObject(VariantBuilder& builder, std::string_view metadata, int64_t row,
                   const std::optional<VariantView>& rest) const {
    if (rest && !rest->is_object()) return Malformed();
    builder.Open();
    for (int i = 0; const ShreddedValues& field : parts_) {
      const std::string& name = typed_->type()->field(i++)->name();
      if (field.group_->IsNull(row) || (!field.IsTyped(row) && !field.HasBytes(row))) continue;
      builder.NextField(name);
      TRY(field.AddTo(builder, metadata, row));
    }
    for (size_t i = 0; rest && i < rest->size(); ++i) {
      builder.NextField(rest->NameAt(i));
      builder.Add(rest->At(i));
    }
    builder.CloseObject();
    return {};
  }

  Status AddArray(VariantBuilder& builder, std::string_view metadata, int64_t row) const {
    const auto& list = static_cast<const arrow::ListArray&>(*typed_);
    builder.Open();
    for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      builder.NextElement();
      TRY(parts_[0].AddTo(builder, metadata, i));
    }
    builder.CloseArray();
    return {};
  }

  ArrayPtr group_;
  std::shared_ptr<arrow::BinaryArray> value_;
  ArrayPtr typed_;
  // Of `typed_`, one of these three.
  std::vector<ShreddedValues> parts_;
  std::optional<VariantPrimitive> raw_type_;
  DataType type_;
};

}  // namespace

bool HasVariantFields(const arrow::DataType& stored) {
  const auto is_part = [](const auto& field) { return field->name() == "value" || field->name() == "typed_value"; };
  const auto parts = std::ranges::count_if(stored.fields(), is_part);
  return stored.id() == Type::STRUCT && parts > 0 && parts + 1 == stored.num_fields() &&
         static_cast<const arrow::StructType&>(stored).GetFieldByName("metadata") != nullptr;
}

Result<DataPtr> JoinVariants(const DataPtr& stored) {
  const auto group = std::make_shared<arrow::StructArray>(stored);
  const auto metadata = TRY(ShreddedValues::Bytes(group->GetFieldByName("metadata")));
  const ShreddedValues values = TRY(ShreddedValues::Of(group));
  arrow::BinaryBuilder joined;
  VariantBuilder builder;
  std::string whole;
  for (int64_t row = 0; row < group->length(); ++row) {
    // Under a NULL struct or in an empty slot, a required group has no bytes.
    if (group->IsNull(row) || metadata->GetView(row).empty()) {
      if (group->IsValid(row) && values.HasBytes(row) && !values.BytesAt(row).empty()) return Malformed();
      TRY(FromArrow(joined.AppendNull()));
    } else if (values.HasBytes(row) && !values.IsTyped(row)) {
      const VariantView view(VariantView(metadata->GetView(row)).metadata(), values.BytesAt(row));
      if (!view.IsValid()) return Malformed();
      TRY(FromArrow(joined.Append(whole.assign(view.metadata()).append(view.value()))));
    } else {
      builder.Start();
      TRY(values.AddTo(builder, metadata->GetView(row), row));
      if (builder.repeated_name()) return Malformed();
      TRY(FromArrow(joined.Append(builder.Finish())));
    }
  }
  DataPtr data = TRY(FromArrow(joined.Finish()))->data();
  data->type = VariantLayout();
  return data;
}

}  // namespace lakeload
