#include "plan/row_function.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <bit>

#include "formats/typed/stored_array.h"

namespace lakeload {
namespace {

Result<std::shared_ptr<arrow::Buffer>> ToBuffer(const ByteBuffer& bytes) {
  std::shared_ptr<arrow::Buffer> buffer = TRY(FromArrow(arrow::AllocateBuffer(static_cast<int64_t>(bytes.size()))));
  std::ranges::copy(bytes.view(), buffer->mutable_data_as<char>());
  return buffer;
}

}  // namespace

Operands::Operands(const RowContext& context, std::span<const ArrayPtr> arrays) : context_(context) {
  for (const ArrayPtr& array : arrays) {
    const auto buffer = [&](size_t i) {
      const arrow::BufferVector& buffers = array->data()->buffers;
      return i < buffers.size() && buffers[i] ? buffers[i]->data_as<char>() : "";
    };
    columns_.push_back({array.get(), array->null_count() > 0 ? array->null_bitmap_data() : nullptr, buffer(1),
                        buffer(2), array->offset(), array->type()->byte_width()});
  }
}

Value Operands::operator[](size_t i) const { return ValueAt(*columns_[i].array, row_); }

Value::Items Operands::Items(size_t i) const { return (*this)[i].items(); }

Value::Items Operands::All() const {
  Value::Items all;
  for (size_t i = 0; i < size(); ++i) all.push_back((*this)[i]);
  return all;
}

ColumnWriter::ColumnWriter(DataType type)
    : type_(std::move(type)), width_(type_.Is(TypeKind::kBoolean) ? 1 : std::max(ToArrow(type_)->byte_width(), 0)) {
  if (type_.HasBytes()) *values_.Extend<int32_t>(1) = 0;
}

bool ColumnWriter::PutNull() {
  if (type_.IsNested()) return Put(Value());
  width_ > 0 ? Put(0) : Put("");
  valid_.data()[valid_.size() - 1] = 0;
  ++nulls_;
  return true;
}

bool ColumnWriter::Put(Int128 value) {
  static_assert(std::endian::native == std::endian::little && sizeof(value) <= ByteBuffer::kPadding);
  std::memcpy(values_.Extend(width_), &value, sizeof(value));
  *valid_.Extend(1) = 1;
  return true;
}

bool ColumnWriter::Put(double value) {
  return width_ == sizeof(float) ? Put(std::bit_cast<int32_t>(static_cast<float>(value)))
                                 : Put(std::bit_cast<int64_t>(value));
}

bool ColumnWriter::Put(std::string_view text) {
  if (bytes_.size() + text.size() > INT32_MAX)
    return Refuse(
        {"RESULT_TOO_LARGE", "A function gave more than 2 GB of text for one batch of rows.", ErrorKind::kMisuse});
  bytes_.Append(text);
  *values_.Extend<int32_t>(1) = static_cast<int32_t>(bytes_.size());
  *valid_.Extend(1) = 1;
  return true;
}

bool ColumnWriter::Put(Value value) {
  if (type_.IsNested()) {
    nested_items_ += value.is_null() ? 0 : value.items().size();
    if (std::cmp_greater(nested_items_, 4 * kMostBuiltElements))
      return Refuse({"RESULT_TOO_LARGE",
                     Format("A function gave more than {} elements for one batch of rows.", 4 * kMostBuiltElements),
                     ErrorKind::kMisuse});
    nested_.push_back(std::move(value));
    return true;
  }
  if (value.is_null()) return PutNull();
  if (type_.HasBytes()) return Put(value.text());
  if (type_.IsFloating()) return Put(value.real());
  if (type_.Is(TypeKind::kBoolean)) return Put(value.boolean());
  return type_.Is(TypeKind::kDecimal) ? Put(value.decimal()) : Put(value.integer());
}

void ColumnWriter::Truncate(size_t count) {
  nulls_ -= std::ranges::count(valid_.view().substr(count), 0);
  valid_.Resize(count);
  values_.Resize(type_.HasBytes() ? (count + 1) * sizeof(int32_t) : count * width_);
  if (type_.HasBytes()) bytes_.Resize(values_.As<int32_t>().back());
}

bool ColumnWriter::Refuse(const Error& error) {
  error_ = error;
  return false;
}

Result<ArrayPtr> ColumnWriter::Finish() {
  if (type_.IsNested()) return ArrayFromValues(type_, nested_);
  arrow::BufferVector buffers(2);
  if (nulls_ > 0) buffers[0] = BitmapOf(valid_.view());
  buffers[1] = type_.Is(TypeKind::kBoolean) ? BitmapOf(values_.view()) : TRY(ToBuffer(values_));
  if (type_.HasBytes()) buffers.push_back(TRY(ToBuffer(bytes_)));
  return arrow::MakeArray(
      arrow::ArrayData::Make(ToArrow(type_), static_cast<int64_t>(valid_.size()), std::move(buffers), nulls_));
}

TypedExpr RowByRow(DataType type, TypedExprs args, const TimeZone& zone, RowRules rules, RowFunction function) {
  RowContext context{.result = type, .zone = zone};
  for (const TypedExpr& arg : args) context.types.push_back(arg.type);
  auto each_row = [context, rules, function = std::move(function)](std::span<const ArrayPtr> arrays,
                                                                   int64_t rows) -> Result<ArrayPtr> {
    std::vector<size_t> strict;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!rules.takes_nulls && arrays[i]->null_count() > 0) strict.push_back(i);
    }
    Operands operands(context, arrays);
    ColumnWriter out(context.result);
    for (int64_t row = 0; row < rows; ++row) {
      operands.MoveTo(row);
      const bool skips = std::ranges::any_of(strict, [&](size_t i) { return operands.IsNull(i); });
      if (!skips && function(operands, out)) continue;
      if (!skips && !(rules.is_try && out.error().kind != ErrorKind::kMisuse)) return Failure(out.error());
      out.PutNull();
    }
    return out.Finish();
  };
  TypedExpr native = NativeArrays(std::move(type), std::move(args), std::move(each_row));
  native.is_volatile = rules.is_volatile;
  return Folded(std::move(native));
}

}  // namespace lakeload
