#include "sources/log/mysql/table_map.h"

#include <algorithm>
#include <map>

#include "sources/log/mysql/numbers.h"

namespace lakeload::binlog {
namespace {

using enum MysqlType;

// The kinds of optional metadata.
enum : uint8_t {
  kSigns = 1,
  kUsualCollation,
  kCollations,
  kNames,
  kSetLabels,
  kEnumLabels,
  kUsualLabelCollation = 10,
  kLabelCollations,
};
using Metadata = std::map<uint64_t, ByteCursor>;

TableName TakeName(ByteCursor& body) {
  // The flags follow the id.
  body.Take(kTableIdBytes + 2);
  TableName name;
  for (std::string* part : {&name.database, &name.table}) {
    *part = body.Take(TakePacked(body));
    body.Take(1);
  }
  return name;
}

// CHAR, ENUM and SET share a type. Two bits that their real types all have set hold more of the length, inverted.
void ReadFixedString(ByteCursor& sizes, Column& column) {
  constexpr unsigned kSharedBits = 0x30;
  const uint64_t real = TakeLittle(sizes, 1);
  column.type = static_cast<MysqlType>(real | kSharedBits);
  column.length = static_cast<int>(TakeLittle(sizes, 1) | ((~real & kSharedBits) << 4U));
  column.prefix_bytes = column.type == kChar ? (column.length > UINT8_MAX ? 2 : 1) : column.length;
}

// Returns false for a type that is not known.
bool ReadSizes(ByteCursor& sizes, Column& column) {
  const auto next = [&] { return static_cast<int>(TakeLittle(sizes, 1)); };
  switch (column.type) {
    case kTiny:
    case kShort:
    case kMedium:
    case kInt:
    case kBig:
    case kYear:
    case kDate: return true;
    case kFloat:
    case kDouble: next(); return true;
    case kDecimal:
      column.length = next();
      column.scale = next();
      return column.length > 0 && column.scale <= column.length;
    case kLoggedTimestamp:
    case kLoggedDatetime:
    case kLoggedTime: column.scale = next(); return column.scale <= 6;
    case kBit:
      column.length = next();
      column.length += 8 * next();
      return true;
    case kVarchar: column.prefix_bytes = TakeLittle(sizes, 2) > UINT8_MAX ? 2 : 1; return true;
    case kBlob:
    case kJson:
    case kGeometry:
    case kVector: column.prefix_bytes = next(); return column.prefix_bytes <= 4;
    case kChar:
      ReadFixedString(sizes, column);
      return (column.type == kChar || column.type == kEnum || column.type == kSet) && column.prefix_bytes <= 8;
    default: return false;
  }
}

std::vector<Column*> OfTypes(std::vector<Column>& columns, std::initializer_list<MysqlType> types) {
  std::vector<Column*> found;
  for (Column& column : columns) {
    if (std::ranges::contains(types, column.type)) found.push_back(&column);
  }
  return found;
}

// Either each has its own, or they have the usual one but for those that follow it by their indices.
std::vector<uint32_t> CollationsOf(size_t count, ByteCursor each, ByteCursor usual) {
  std::vector<uint32_t> collations(count);
  if (usual.left() == 0) {
    for (uint32_t& collation : collations) collation = TakePacked(each);
    return collations;
  }
  std::ranges::fill(collations, TakePacked(usual));
  while (usual.left() > 0) {
    uint32_t& collation = collations.at(TakePacked(usual));
    collation = TakePacked(usual);
  }
  return collations;
}

Status ReadCharsets(std::vector<Column>& columns, Metadata& metadata, Charsets& charsets) {
  for (Column* column : OfTypes(columns, {kGeometry})) column->is_binary = true;
  const std::vector<Column*> texts = OfTypes(columns, {kChar, kVarchar, kBlob, kVector});
  std::vector<uint32_t> collations = CollationsOf(texts.size(), metadata[kCollations], metadata[kUsualCollation]);
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i]->is_binary = collations[i] == kBinaryCollation;
    texts[i]->charset = TRY(charsets.Of(collations[i]));
  }
  const std::vector<Column*> labelled = OfTypes(columns, {kEnum, kSet});
  collations = CollationsOf(labelled.size(), metadata[kLabelCollations], metadata[kUsualLabelCollation]);
  for (size_t i = 0; i < labelled.size(); ++i) {
    Column& column = *labelled[i];
    column.is_binary = collations[i] == kBinaryCollation;
    ByteCursor& labels = metadata[column.type == kEnum ? kEnumLabels : kSetLabels];
    for (uint64_t left = TakePacked(labels); left > 0; --left)
      column.labels.push_back(TRY(charsets.Convert(collations[i], labels.Take(TakePacked(labels)))));
  }
  return {};
}

void ReadSigns(std::vector<Column>& columns, ByteCursor signs) {
  const std::vector<Column*> numbers =
      OfTypes(columns, {kTiny, kShort, kMedium, kInt, kBig, kYear, kFloat, kDouble, kDecimal});
  const std::string_view bits = signs.Take((numbers.size() + 7) / 8);
  // Here the highest bit of a byte comes first.
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i]->is_unsigned = HasBit(bits, i ^ 7U);
}

}  // namespace

TableName NameOfMap(std::string_view body) {
  ByteCursor bytes(body);
  return TakeName(bytes);
}

Result<std::optional<std::vector<Column>>> ColumnsOfMap(std::string_view body, Charsets& charsets) {
  ByteCursor bytes(body);
  TakeName(bytes);
  const std::string_view types = bytes.Take(TakePacked(bytes));
  ByteCursor sizes(bytes.Take(TakePacked(bytes)));
  // Which may be NULL.
  bytes.Take((types.size() + 7) / 8);
  Metadata metadata;
  while (bytes.left() > 0) {
    ByteCursor& field = metadata[TakeLittle(bytes, 1)];
    field = ByteCursor(bytes.Take(TakePacked(bytes)));
  }
  if (types.empty() || !metadata.contains(kNames)) return std::nullopt;
  std::vector<Column> columns;
  ByteCursor& names = metadata[kNames];
  for (const char type : types) {
    Column& column = columns.emplace_back();
    column.name = names.Take(TakePacked(names));
    column.type = static_cast<MysqlType>(type);
    if (!ReadSizes(sizes, column)) return std::nullopt;
  }
  ReadSigns(columns, metadata[kSigns]);
  TRY(ReadCharsets(columns, metadata, charsets));
  return columns;
}

}  // namespace lakeload::binlog
