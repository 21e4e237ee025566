#include "formats/avro/schema.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/read_fault.h"
#include "formats/schema_evidence.h"

namespace lakeload {
namespace {

using Json = nlohmann::json;
using Kind = AvroType::Kind;

constexpr std::string_view kIncompatible = "AVRO_INCOMPATIBLE_READ_TYPE";

std::string TextOf(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<AvroType> Primitive(std::string_view name) {
  if (name == "null") return AvroType{Kind::kNull, arrow::null()};
  if (name == "boolean") return AvroType{Kind::kBoolean, arrow::boolean()};
  if (name == "int") return AvroType{Kind::kInt, arrow::int32()};
  if (name == "long") return AvroType{Kind::kLong, arrow::int64()};
  if (name == "float") return AvroType{Kind::kFloat, arrow::float32()};
  if (name == "double") return AvroType{Kind::kDouble, arrow::float64()};
  if (name == "bytes") return AvroType{Kind::kBytes, arrow::binary()};
  if (name == "string") return AvroType{Kind::kBytes, arrow::utf8()};
  return std::nullopt;
}

// As the specification says, one that is unknown or invalid is ignored.
AvroType WithLogicalType(AvroType type, const Json& schema) {
  const std::string name = TextOf(schema, "logicalType");
  if (name == "date" && type.kind == Kind::kInt) type.layout = arrow::date32();
  if (name == "time-millis" && type.kind == Kind::kInt) type.layout = arrow::time32(arrow::TimeUnit::MILLI);
  if (name == "time-micros" && type.kind == Kind::kLong) type.layout = arrow::time64(arrow::TimeUnit::MICRO);
  if (name == "decimal" && type.layout->id() == arrow::Type::BINARY) {
    const int precision = schema.value("precision", 0);
    const int scale = schema.value("scale", 0);
    if (precision < 1 || scale < 0 || scale > precision) return type;
    type.layout = precision <= kMaxDecimalPrecision
                      ? arrow::decimal128(precision, scale)
                      : arrow::decimal256(std::min(precision, arrow::Decimal256Type::kMaxPrecision), scale);
  }
  for (const auto& [ending, unit] : {std::pair("millis", arrow::TimeUnit::MILLI),
                                     {"micros", arrow::TimeUnit::MICRO},
                                     {"nanos", arrow::TimeUnit::NANO}}) {
    if (type.kind != Kind::kLong || !name.ends_with(ending)) continue;
    if (name.starts_with("timestamp-")) type.layout = arrow::timestamp(unit, "UTC");
    if (name.starts_with("local-timestamp-")) type.layout = arrow::timestamp(unit);
  }
  return type;
}

void NameFields(AvroType& record) {
  std::vector<std::string> names;
  names.reserve(record.outputs.size());
  for (const size_t child : record.outputs) names.push_back(record.children[child].names[0]);
  record.layout = StructLayout(names);
}

void AddField(AvroType& record, AvroType field) {
  record.outputs.push_back(record.children.size());
  record.children.push_back(std::move(field));
}

// As Spark maps unions.
AvroType UnionOf(std::vector<AvroType> branches) {
  AvroType all{Kind::kUnion};
  for (AvroType& branch : branches) {
    all.branches.push_back(branch.kind == Kind::kNull ? AvroType::kNullBranch : static_cast<int>(all.children.size()));
    branch.names = {Format("member{}", all.children.size())};
    if (branch.kind != Kind::kNull) AddField(all, std::move(branch));
  }
  const auto has = [&](arrow::Type::type id) {
    return all.children.size() == 2 && (all.children[0].layout->id() == id || all.children[1].layout->id() == id);
  };
  AvroType one{Kind::kNull, arrow::null()};
  if (has(arrow::Type::INT32) && has(arrow::Type::INT64)) {
    one = {Kind::kLong, arrow::int64()};
  } else if (has(arrow::Type::FLOAT) && has(arrow::Type::DOUBLE)) {
    one = {Kind::kDouble, arrow::float64()};
  } else if (all.children.size() > 1) {
    NameFields(all);
    return all;
  }
  for (int& branch : all.branches) {
    if (branch < 0) continue;
    branch = one.kind == Kind::kDouble && all.children[branch].kind == Kind::kFloat ? AvroType::kFloatBranch : 0;
  }
  if (all.children.size() == 1) one = std::move(all.children[0]);
  one.branches = std::move(all.branches);
  return one;
}

void EncodeLong(int64_t value, std::string& out) {
  uint64_t zigzag = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; zigzag >= 0x80; zigzag >>= 7) out += static_cast<char>(zigzag | 0x80);
  out += static_cast<char>(zigzag);
}

void EncodeText(const AvroType& type, const std::string& text, std::string& out) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    // A default spells each byte as a character.
    const bool is_pair = type.layout->id() != arrow::Type::STRING && (text[i] & 0xFE) == 0xC2;
    bytes += is_pair ? static_cast<char>((text[i] << 6) | (text[i + 1] & 0x3F)) : text[i];
    i += is_pair ? 1 : 0;
  }
  if (type.kind != Kind::kFixed) EncodeLong(std::ssize(bytes), out);
  out += bytes;
}

// Throws if the value is not of the type.
void EncodeDefault(const AvroType& type, const Json& value, std::string& out) {
  if (!type.branches.empty()) {
    const auto branch = std::ranges::find(type.branches, value.is_null() ? AvroType::kNullBranch : 0);
    if (branch == type.branches.end()) throw std::runtime_error("a default is not of its field's type");
    EncodeLong(branch - type.branches.begin(), out);
    if (value.is_null()) return;
  }
  const auto append = [&](auto real) { out.append(reinterpret_cast<const char*>(&real), sizeof real); };
  switch (type.kind) {
    case Kind::kBoolean: out += static_cast<char>(value.get<bool>()); break;
    case Kind::kInt:
    case Kind::kLong: EncodeLong(value.get<int64_t>(), out); break;
    case Kind::kFloat: append(value.get<float>()); break;
    case Kind::kDouble: append(value.get<double>()); break;
    case Kind::kBytes:
    case Kind::kFixed: EncodeText(type, value.get<std::string>(), out); break;
    case Kind::kEnum:
      EncodeLong(std::ranges::find(type.symbols, value.get<std::string>()) - type.symbols.begin(), out);
      break;
    case Kind::kArray:
    case Kind::kMap:
      for (const auto& item : value.items()) {
        EncodeLong(1, out);
        if (type.kind == Kind::kMap) EncodeText(type.children[0], item.key(), out);
        EncodeDefault(type.children.back(), item.value(), out);
      }
      EncodeLong(0, out);
      break;
    case Kind::kRecord:
      for (const AvroType& field : type.children) {
        if (field.constant && !value.contains(field.names[0])) {
          out += *field.constant;
        } else {
          EncodeDefault(field, value.at(field.names[0]), out);
        }
      }
      break;
    case Kind::kUnion: EncodeDefault(type.children[0], value, out); break;
    default: break;
  }
}

class SchemaParser {
 public:
  // Defaults are left in the fields' `constant`.
  explicit SchemaParser(bool reads_defaults) : reads_defaults_(reads_defaults) {}

  // A file of bare values has one column.
  Result<AvroType> ParseRecord(std::string_view text) {
    const Json schema = Json::parse(text, nullptr, true, /*ignore_comments=*/true);
    AvroType type = TRY(Parse(schema, "", 0));
    if (type.kind == Kind::kRecord && type.branches.empty()) return type;
    type.names = {"value"};
    AvroType record{Kind::kRecord};
    AddField(record, std::move(type));
    NameFields(record);
    return record;
  }

 private:
  struct Named {
    // Nothing while it is being defined.
    std::optional<AvroType> type;
    size_t size = 0;
    int height = 0;
  };

  // Named types can double a schema's size with each line.
  Status Grow(size_t size, int depth) {
    constexpr size_t kMostSize = kMaxColumns * 4 * kTypeSize;
    size_ += size;
    deepest_ = std::max(deepest_, depth);
    if (size_ > kMostSize) return Fail("TOO_MANY_COLUMNS", "its schema is over the limit of {} fields", kMaxColumns);
    if (depth <= kMaxDataNesting) return {};
    return Fail("NESTING_TOO_DEEP", "its types are nested over {} deep, which is the limit", kMaxDataNesting);
  }

  Result<AvroType> Parse(const Json& schema, const std::string& space, int depth) {
    TRY(Grow(kTypeSize, depth));
    if (schema.is_array()) return ParseUnion(schema, space, depth);
    const std::string name = (schema.is_string() ? schema : schema.at("type")).get<std::string>();
    if (std::optional<AvroType> primitive = Primitive(name)) return WithLogicalType(*std::move(primitive), schema);
    if (schema.is_string()) return Refer(name, space, depth);
    if (name == "record" || name == "error" || name == "enum" || name == "fixed") return Define(schema, space, depth);
    if (name != "array" && name != "map") return Refer(name, space, depth);
    AvroType type = name == "map" ? AvroType{Kind::kMap, arrow::map(arrow::utf8(), arrow::null())}
                                  : AvroType{Kind::kArray, arrow::list(arrow::null())};
    if (name == "map") type.children.push_back({Kind::kBytes, arrow::utf8()});
    type.children.push_back(TRY(Parse(schema.at(name == "map" ? "values" : "items"), space, depth + 1)));
    return type;
  }

  Result<AvroType> ParseUnion(const Json& schema, const std::string& space, int depth) {
    if (schema.empty()) return Fail(kDamagedFile, "its schema has an empty union");
    std::vector<AvroType> branches;
    for (const Json& branch : schema) {
      if (branch.is_array()) return Fail(kDamagedFile, "its schema has a union inside a union");
      branches.push_back(TRY(Parse(branch, space, schema.size() > 2 ? depth + 1 : depth)));
    }
    return UnionOf(std::move(branches));
  }

  Result<AvroType> Refer(const std::string& name, const std::string& space, int depth) {
    auto found = named_.find(space + '.' + name);
    if (found == named_.end()) found = named_.find(name.contains('.') ? name : '.' + name);
    if (found == named_.end()) return Fail(kDamagedFile, "its schema uses the unknown type {}", Quoted(name));
    const Named& named = found->second;
    if (!named.type) {
      return Fail("UNSUPPORTED_DATA_TYPE", "the record {} contains itself, and Delta has no recursive types",
                  Quoted(name));
    }
    TRY(Grow(named.size, depth + named.height));
    return *named.type;
  }

  Result<AvroType> Define(const Json& schema, const std::string& outer_space, int depth) {
    std::string name = TextOf(schema, "name");
    if (!name.contains('.'))
      name = (schema.contains("namespace") ? TextOf(schema, "namespace") : outer_space) + '.' + name;
    const size_t size_before = size_;
    const int deepest_before = std::exchange(deepest_, depth);
    Named& named = named_[name] = {};
    AvroType type;
    if (const std::string kind = TextOf(schema, "type"); kind == "fixed") {
      type = WithLogicalType({Kind::kFixed, arrow::binary()}, schema);
      type.fixed_size = schema.at("size").get<size_t>();
    } else if (kind == "enum") {
      type = {.kind = Kind::kEnum, .layout = arrow::utf8(), .symbols = schema.at("symbols")};
      for (const std::string& symbol : type.symbols) size_ += sizeof(std::string) + symbol.size();
    } else {
      type = TRY(ParseFields(schema.at("fields"), name.substr(0, name.rfind('.')), depth));
    }
    named = {type, size_ - size_before, deepest_ - depth};
    deepest_ = std::max(deepest_, deepest_before);
    return type;
  }

  Result<AvroType> ParseFields(const Json& fields, const std::string& space, int depth) {
    AvroType record{Kind::kRecord};
    for (const Json& entry : fields) {
      AvroType field = TRY(Parse(entry.at("type"), space, depth + 1));
      field.names = {entry.at("name").get<std::string>()};
      size_ += field.names[0].size();
      if (reads_defaults_) field.names.append_range(entry.value("aliases", std::vector<std::string>()));
      if (reads_defaults_ && entry.contains("default")) {
        std::string encoded;
        EncodeDefault(field, entry.at("default"), encoded);
        field.constant = std::move(encoded);
      }
      AddField(record, std::move(field));
    }
    NameFields(record);
    return record;
  }

  static constexpr size_t kTypeSize = 256;

  bool reads_defaults_;
  std::map<std::string, Named> named_;
  size_t size_ = 0;
  int deepest_ = 0;
};

void ForgetDefaults(AvroType& type) {
  for (AvroType& child : type.children) {
    child.constant.reset();
    ForgetDefaults(child);
  }
}

bool Promote(AvroType& written, const AvroType& wanted) {
  const arrow::Type::type from = written.layout->id();
  const arrow::Type::type to = wanted.layout->id();
  if (from == to || written.kind == Kind::kNull) return true;
  const bool is_integer = from == arrow::Type::INT32 || from == arrow::Type::INT64;
  const bool is_text = from == arrow::Type::STRING || from == arrow::Type::BINARY;
  if (is_integer && wanted.kind == Kind::kLong) {
    written.kind = Kind::kLong;
  } else if (is_integer && (wanted.kind == Kind::kFloat || wanted.kind == Kind::kDouble)) {
    written.kind = wanted.kind == Kind::kFloat ? Kind::kLongAsFloat : Kind::kLongAsDouble;
  } else if (written.kind == Kind::kFloat && wanted.kind == Kind::kDouble) {
    written.kind = Kind::kFloatAsDouble;
  } else if (written.kind != wanted.kind || !(is_integer || is_text)) {
    return false;
  }
  written.layout = wanted.layout;
  return true;
}

// By the specification's rules for schema resolution.
Status Resolve(AvroType& written, const AvroType& wanted, const std::string& name) {
  const bool is_alike = written.kind == wanted.kind &&
                        (written.kind == Kind::kRecord || written.children.size() == wanted.children.size());
  const bool is_nested = written.layout->num_fields() + wanted.layout->num_fields() > 0 && written.kind != Kind::kNull;
  if (is_nested ? !is_alike : !Promote(written, wanted))
    return Fail(kIncompatible, "the type that avroSchema gives to {} cannot read the file's", QuoteName(name));
  if (written.kind != Kind::kRecord) {
    for (size_t i = 0; i < written.children.size(); ++i) TRY(Resolve(written.children[i], wanted.children[i], name));
    return {};
  }
  std::map<std::string, size_t> unused;
  for (const size_t child : std::exchange(written.outputs, {})) unused.emplace(written.children[child].names[0], child);
  for (const AvroType& field : wanted.children) {
    const auto alias = std::ranges::find_if(field.names, [&](const std::string& one) { return unused.contains(one); });
    if (alias != field.names.end()) {
      AvroType& child = written.children[written.outputs.emplace_back(unused.extract(*alias).mapped())];
      child.names = field.names;
      TRY(Resolve(child, field, field.names[0]));
    } else if (field.constant) {
      AddField(written, field);
      ForgetDefaults(written.children.back());
    } else {
      return Fail(kIncompatible, "it lacks the field {}, which has no default in avroSchema",
                  QuoteName(field.names[0]));
    }
  }
  NameFields(written);
  return {};
}

}  // namespace

Result<AvroType> ParseAvroSchema(std::string_view written, const std::optional<std::string>& wanted) {
  AvroType type = TRY(SchemaParser(false).ParseRecord(written));
  if (!wanted) return type;
  const Result<AvroType> view =
      Catching("", "it is no schema", [&] { return SchemaParser(true).ParseRecord(*wanted); });
  if (!view) return Fail("INVALID_OPTIONS.INVALID_VALUE", "avroSchema is not valid: {}", view.error().message);
  TRY(Resolve(type, *view, "value"));
  return type;
}

}  // namespace lakeload
