#include "formats/typed/stored_array.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <array>

#include "base/byte_masks.h"
#include "base/text.h"
#include "formats/read_fault.h"
#include "formats/schema_evidence.h"
#include "formats/typed/clock_values.h"
#include "types/calendar.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using arrow::Type;

// Null if there is nothing to convert.
LayoutPtr SimplerLeaf(const LayoutPtr& layout) {
  switch (layout->id()) {
    case Type::DICTIONARY: return static_cast<const arrow::DictionaryType&>(*layout).value_type();
    case Type::UINT8: return arrow::int16();
    case Type::UINT16: return arrow::int32();
    case Type::UINT32: return arrow::int64();
    case Type::UINT64: return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT: return arrow::float32();
    case Type::DATE64: return arrow::date32();
    case Type::LARGE_STRING:
    case Type::STRING_VIEW: return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW: return arrow::binary();
    case Type::FIXED_SIZE_BINARY: {
      const bool is_ours =
          layout == FineTimeLayout(true) || layout == FineTimeLayout(false) || layout == ParquetIntervalLayout();
      return is_ours ? nullptr : arrow::binary();
    }
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*layout);
      if (decimal.precision() > kMaxDecimalPrecision) return nullptr;
      return arrow::decimal128(decimal.precision(), decimal.scale());
    }
    default: return nullptr;
  }
}

Result<DataPtr> SimplifyTimestamps(const arrow::ArrayData& data) {
  const auto& stated = static_cast<const arrow::TimestampType&>(*data.type);
  const bool is_instant = !stated.timezone().empty();
  DataPtr simple = data.Copy();
  simple->type = ToArrow(is_instant ? TypeKind::kTimestamp : TypeKind::kTimestampNtz);
  if (stated.unit() == arrow::TimeUnit::MICRO) return simple;
  const auto* counts = data.GetValues<int64_t>(1);
  if (stated.unit() == arrow::TimeUnit::NANO) {
    simple->type = FineTimeLayout(is_instant);
    simple->buffers[1] = NewBuffer((data.offset + data.length) * sizeof(FineTime));
    std::transform(counts, counts + data.length, simple->GetMutableValues<FineTime>(1),
                   [](int64_t nanos) { return FineTime{FloorDiv(nanos, 1000), FloorMod(nanos, 1000)}; });
    return simple;
  }
  simple->buffers[1] = NewBuffer((data.offset + data.length) * sizeof(int64_t));
  auto* micros = simple->GetMutableValues<int64_t>(1);
  const int64_t unit = stated.unit() == arrow::TimeUnit::MILLI ? 1000 : kMicrosPerSecond;
  for (int64_t i = 0; i < data.length; ++i) {
    if (__builtin_mul_overflow(counts[i], unit, micros + i) && data.IsValid(i))
      return Fail("DATETIME_OVERFLOW", "it has the timestamp {}, which is past TIMESTAMP's range", counts[i]);
  }
  return simple;
}

Status SimplifyOffsets(arrow::ArrayData& list) {
  if (list.child_data[0]->length > INT32_MAX) return Fail("RECORD_TOO_LARGE", "its arrays have too many elements");
  const int64_t count = list.offset + list.length + 1;
  BufferPtr offsets = NewBuffer(count * sizeof(int32_t));
  const auto* fixed = dynamic_cast<const arrow::FixedSizeListType*>(list.type.get());
  for (int64_t i = 0; i < count; ++i) {
    offsets->mutable_data_as<int32_t>()[i] =
        static_cast<int32_t>(fixed != nullptr ? i * fixed->list_size() : list.GetValues<int64_t>(1, 0)[i]);
  }
  list.buffers = {list.buffers[0], std::move(offsets)};
  list.type = arrow::list(arrow::null());
  return {};
}

void AppendLeafJson(const DataPtr& data, int64_t row, const TimeZone& zone, std::string& out) {
  if (IsFineTime(*data)) return AppendJsonString(FineTimeToText(*data, row, zone), out);
  if (IsClockValue(*data)) return AppendJsonString(ClockValueToText(*data, row), out);
  const ArrayPtr array = arrow::MakeArray(data);
  const std::optional<DataType> type = LeafTypeOf(*data);
  if (!type) {
    const std::string text = array->GetScalar(row).ValueOr(arrow::MakeNullScalar(data->type))->ToString();
    return AppendJsonString(data->type == ParquetIntervalLayout() ? ToHex(text) : text, out);
  }
  const Value value = ValueAt(*array, row);
  AppendValueJson(value, type->Is(TypeKind::kString) && FindInvalidUtf8(value.text()) ? TypeKind::kBinary : *type, zone,
                  out);
}

}  // namespace

const LayoutPtr& FineTimeLayout(bool is_instant) {
  static const LayoutPtr kInstant = arrow::fixed_size_binary(sizeof(FineTime));
  static const LayoutPtr kZoneless = arrow::fixed_size_binary(sizeof(FineTime));
  return is_instant ? kInstant : kZoneless;
}

const LayoutPtr& ParquetIntervalLayout() {
  static const LayoutPtr kLayout = arrow::fixed_size_binary(12);
  return kLayout;
}

const LayoutPtr& VariantLayout() {
  static const LayoutPtr kLayout = std::make_shared<arrow::BinaryType>();
  return kLayout;
}

bool IsFineTime(const arrow::ArrayData& data) {
  return data.type == FineTimeLayout(true) || data.type == FineTimeLayout(false);
}

Result<DataPtr> Simplify(DataPtr data) {
  const Type::type id = data->type->id();
  if (id == Type::TIMESTAMP) return SimplifyTimestamps(*data);
  if (const LayoutPtr simpler = SimplerLeaf(data->type)) {
    arrow::compute::CastOptions options;
    options.allow_invalid_utf8 = true;
    return Simplify(TRY(FromArrow(arrow::compute::Cast(data, simpler, options))).array());
  }
  if (id != Type::EXTENSION && data->child_data.empty()) return data;
  data = data->Copy();
  if (id == Type::EXTENSION) {
    data->type = static_cast<const arrow::ExtensionType&>(*data->type).storage_type();
    return Simplify(std::move(data));
  }
  if (id == Type::LARGE_LIST || id == Type::FIXED_SIZE_LIST) TRY(SimplifyOffsets(*data));
  for (DataPtr& child : data->child_data) {
    if (child) child = TRY(Simplify(child));
  }
  return data;
}

std::vector<arrow::ArrayData*> LeavesOf(arrow::ArrayData& data) {
  if (data.child_data.empty() && data.type->id() != Type::STRUCT) return {&data};
  std::vector<arrow::ArrayData*> leaves;
  for (const DataPtr& child : data.child_data) {
    if (child) leaves.append_range(LeavesOf(*child));
  }
  return leaves;
}

std::optional<DataType> LeafTypeOf(const arrow::ArrayData& data) {
  if (IsFineTime(data)) return data.type == FineTimeLayout(true) ? TypeKind::kTimestamp : TypeKind::kTimestampNtz;
  switch (data.type->id()) {
    case Type::NA: return TypeKind::kNull;
    case Type::BOOL: return TypeKind::kBoolean;
    case Type::INT8: return TypeKind::kByte;
    case Type::INT16: return TypeKind::kShort;
    case Type::INT32: return TypeKind::kInt;
    case Type::INT64: return TypeKind::kLong;
    case Type::FLOAT: return TypeKind::kFloat;
    case Type::DOUBLE: return TypeKind::kDouble;
    case Type::STRING: return TypeKind::kString;
    case Type::BINARY: return data.type == VariantLayout() ? TypeKind::kVariant : TypeKind::kBinary;
    case Type::DATE32: return TypeKind::kDate;
    case Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(*data.type).timezone().empty() ? TypeKind::kTimestampNtz
                                                                                     : TypeKind::kTimestamp;
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*data.type);
      if (decimal.scale() < 0 || decimal.scale() > decimal.precision()) return std::nullopt;
      return DataType::Decimal(decimal.precision(), decimal.scale());
    }
    default: return std::nullopt;
  }
}

Result<DataType> InferredTypeOf(const arrow::ArrayData& data, int depth) {
  if (depth > kMaxDataNesting)
    return Fail("NESTING_TOO_DEEP", "its types are nested over {} deep, which is the limit", kMaxDataNesting);
  const Type::type id = data.type->id();
  if (IsClockValue(data)) return InferredClockType(data);
  if (id != Type::LIST && id != Type::MAP && id != Type::STRUCT) {
    const DataType type = LeafTypeOf(data).value_or(TypeKind::kString);
    return type.IsTimestamp() ? TypeKind::kTimestamp : type;
  }
  const arrow::ArrayData& parent = id == Type::MAP ? *data.child_data[0] : data;
  Schema children;
  for (const DataPtr& child : parent.child_data) {
    const std::string& name = parent.type->field(static_cast<int>(children.size()))->name();
    if (FindInvalidUtf8(name)) return Fail(kDamagedFile, "the name {} is not UTF-8", Quoted(name));
    children.push_back({name, TRY(InferredTypeOf(*child, depth + 1))});
  }
  if (id == Type::LIST) return DataType::Array(children[0].type);
  if (id == Type::MAP) return DataType::Map(children[0].type, children[1].type);
  return children.empty() ? DataType() : DataType::Struct(std::move(children));
}

std::string FineTimeToText(const arrow::ArrayData& data, int64_t row, const TimeZone& zone) {
  const FineTime time = data.GetValues<FineTime>(1)[row];
  std::string text = ValueToText(time.micros, LeafTypeOf(data).value_or(DataType()), zone);
  if (time.nanos == 0) return text;
  text.resize(std::min(text.size(), text.find('.')));
  text += Format(".{:06}{:03}", FloorMod(time.micros, kMicrosPerSecond), time.nanos);
  return text.erase(text.find_last_not_of('0') + 1);
}

std::string KeyToText(const DataPtr& keys, int64_t row, const TimeZone& zone) {
  if (keys->type->id() == Type::STRING && keys->IsValid(row)) {
    const Value key = ValueAt(*arrow::MakeArray(keys), row);
    if (!FindInvalidUtf8(key.text())) return key.text();
  }
  std::string json;
  AppendStoredJson(keys, row, zone, json);
  return json.starts_with('"') ? json.substr(1, json.size() - 2) : json;
}

void AppendStoredJson(const DataPtr& data, int64_t row, const TimeZone& zone, std::string& out) {
  const Type::type id = data->type->id();
  if (id == Type::NA || data->IsNull(row)) {
    out += "null";
    return;
  }
  if (id != Type::LIST && id != Type::MAP && id != Type::STRUCT) return AppendLeafJson(data, row, zone, out);
  out += id == Type::LIST ? '[' : '{';
  const size_t start = out.size();
  const auto append = [&](const std::string& name, const DataPtr& values, int64_t index) {
    if (out.size() > start) out += ',';
    if (id != Type::LIST) {
      AppendJsonString(name, out);
      out += ':';
    }
    AppendStoredJson(values, index, zone, out);
  };
  if (id == Type::STRUCT) {
    for (int i = 0; i < std::ssize(data->child_data); ++i) {
      if (data->child_data[i]) append(data->type->field(i)->name(), data->child_data[i], data->offset + row);
    }
  } else {
    const DataPtr& items = data->child_data[0];
    for (int64_t i = data->GetValues<int32_t>(1)[row]; i < data->GetValues<int32_t>(1)[row + 1]; ++i) {
      if (id == Type::LIST) append("", items, i);
      if (id == Type::MAP)
        append(KeyToText(items->child_data[0], items->offset + i, zone), items->child_data[1], items->offset + i);
    }
  }
  out += id == Type::LIST ? ']' : '}';
}

Result<DataPtr> NullsOf(const DataType& type, int64_t length) { return TRY(RepeatValue(type, {}, length))->data(); }

BufferPtr NewBuffer(size_t bytes) {
  auto buffer = arrow::AllocateBuffer(static_cast<int64_t>(bytes));
  if (!buffer.ok()) throw std::bad_alloc();
  return std::move(buffer).ValueUnsafe();
}

BufferPtr CopyToBuffer(std::string_view bytes) {
  BufferPtr buffer = NewBuffer(bytes.size());
  std::ranges::copy(bytes, buffer->mutable_data_as<char>());
  return buffer;
}

BufferPtr BitmapOf(std::string_view bytes) {
  BufferPtr bitmap = NewBuffer((bytes.size() + 7) / 8);
  for (size_t at = 0; at < bytes.size(); at += kMaskBytes) {
    std::array<char, kMaskBytes> part{};
    const size_t count = bytes.copy(part.data(), part.size(), at);
    const uint32_t bits = ~BytesOf(part.data(), '\0');
    std::memcpy(bitmap->mutable_data() + (at / 8), &bits, (count + 7) / 8);
  }
  return bitmap;
}

LayoutPtr StructLayout(const std::vector<std::string>& names) {
  arrow::FieldVector fields;
  for (const std::string& name : names) fields.push_back(arrow::field(name, arrow::null()));
  return arrow::struct_(fields);
}

DataPtr PairUp(DataPtr keys, DataPtr values) {
  static const LayoutPtr kLayout = StructLayout({"key", "value"});
  const int64_t length = keys->length;
  return arrow::ArrayData::Make(kLayout, length, {nullptr}, {std::move(keys), std::move(values)}, 0);
}

}  // namespace lakeload
