// from_csv, from_xml and from_avro: each value is one record, for the code that reads files of that format.

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/avro/decoder.h"
#include "formats/csv/scanner.h"
#include "formats/readers.h"
#include "formats/typed/conform.h"
#include "plan/functions/definition.h"
#include "types/text/inference.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;

// A value as a file.
class ValueFile final : public InputFile {
 public:
  void Set(std::string_view bytes) {
    bytes_ = bytes;
    info_.size = std::ssize(bytes);
  }

  [[nodiscard]] const FileInfo& info() const override { return info_; }
  Result<size_t> ReadAt(int64_t offset, std::span<char> into) override {
    return bytes_.copy(into.data(), into.size(), std::min<size_t>(offset, bytes_.size()));
  }
  Result<bool> HasChanged() override { return false; }
  std::optional<bool> IsOpenForWriting() override { return false; }

 private:
  std::string_view bytes_;
  FileInfo info_{.path = "the value"};
};

struct Record {
  // NULL where a field does not fit.
  Value value;
  // What is wrong, if anything.
  std::string fault;
};

// Each of the next three reads one value after another. The request outlives it.
class CsvRecords {
 public:
  explicit CsvRecords(const ReadRequest& request) : request_(request) {}

  // Null for a text without a record.
  Result<const CsvRecord*> Scan(std::string_view text) {
    file_.Set(text);
    TRY(scanner_.Open(file_, request_.options));
    TRY(scanner_.Seek(0, {.separator = request_.options.csv.separator.value_or(",")}));
    return TRY(scanner_.NextBlock((2 * text.size()) + 2)) ? scanner_.records().data() : nullptr;
  }

  Record Read(std::string_view text) {
    const std::vector<ReadColumn>& columns = request_.columns;
    Value::Items fields(columns.size());
    const Result<const CsvRecord*> record = Scan(text);
    if (!record || *record == nullptr) return {Value(std::move(fields)), record ? "" : record.error().message};
    std::string fault;
    if ((*record)->fields != columns.size() || (*record)->misquoted_field != 0 || scanner_.records().size() > 1)
      fault = Format("it is not one record of {} fields.", columns.size());
    for (size_t i = 0; i < std::min<size_t>(columns.size(), (*record)->fields); ++i) {
      const bool is_misquoted = (*record)->misquoted_field == i + 1;
      const std::string_view cell = is_misquoted ? scanner_.RawField(**record, i) : scanner_.Cell(**record, i);
      if (cell.data() == nullptr || (cell.empty() && !columns[i].type.Is(kString))) continue;
      if (Parsed<Value> value = ParseText(cell, columns[i].type, request_.options.text)) {
        fields[i] = *std::move(value);
      } else {
        fault = ExplainMisfit(value.error(), cell, columns[i].type, request_.options.text);
      }
    }
    return {Value(std::move(fields)), std::move(fault)};
  }

  Result<Schema> Infer(std::string_view text) {
    const CsvRecord* record = TRY(Scan(text));
    Schema schema;
    for (size_t i = 0; record != nullptr && i < record->fields; ++i) {
      TextEvidence evidence;
      evidence.AddCell(scanner_.Cell(*record, i), request_.options.text);
      schema.push_back({Format("_c{}", i), evidence.Type()});
    }
    return schema;
  }

 private:
  const ReadRequest& request_;
  ValueFile file_;
  CsvScanner scanner_{{}};
};

class XmlValues {
 public:
  explicit XmlValues(const ReadRequest& request) : request_(request) {}

  Record Read(std::string_view text) {
    Result<Record> record = TryToRead(text);
    if (record) return *std::move(record);
    reader_.reset();
    return {Value(Value::Items(request_.columns.size())), record.error().message};
  }

  Result<Schema> Infer(std::string_view text) {
    request_.options.infer_types = true;
    SchemaEvidence evidence;
    TRY(TRY(ReaderFor(text))->Survey(file_, {}, SurveyDepth::kWhole, evidence, {}));
    if (evidence.has_broken_record) return Fail(kMalformedRecord, "{} is not well-formed XML.", Quoted(text));
    return evidence.ToSchema(request_.options);
  }

 private:
  // The row is the first element, whatever its name.
  Result<FileReader*> ReaderFor(std::string_view text) {
    file_.Set(text);
    std::string_view rest = Trim(text);
    while (rest.starts_with("<?") || rest.starts_with("<!")) {
      const std::string_view end = rest.starts_with("<!--") ? "-->" : ">";
      rest = Trim(rest.substr(std::min(rest.find(end), rest.size() - end.size()) + end.size()));
    }
    if (!rest.starts_with('<')) return Fail(kMalformedRecord, "it starts with no element.");
    const std::string_view name = rest.substr(1, rest.find_first_of(" \t\r\n/>") - 1);
    if (!reader_ || request_.options.xml.row_tag != name) {
      request_.options.xml.row_tag = name;
      reader_ = NewXmlReader(request_);
    }
    return reader_.get();
  }

  Result<Record> TryToRead(std::string_view text) {
    FileReader& reader = *TRY(ReaderFor(text));
    TRY(reader.Start(file_, {}));
    ReadFaults faults;
    const BatchPtr batch = TRY(reader.Next(faults));
    if (!batch || batch->num_rows() != 1) return Fail(kMalformedRecord, "it is not one element.");
    Value::Items fields;
    for (const ArrayPtr& column : batch->columns()) fields.push_back(ValueAt(*column, 0));
    return Record{Value(std::move(fields)), faults.empty() ? "" : faults[0].why};
  }

  ReadRequest request_;
  ValueFile file_;
  std::unique_ptr<FileReader> reader_;
};

// The one column is the whole value.
class AvroValues {
 public:
  AvroValues(const ReadRequest& request, const AvroType& schema) : request_(request), schema_(schema) {}

  Record Read(std::string_view bytes) {
    Result<Record> record = Catching(kMalformedRecord, "it is damaged", [&] { return TryToRead(bytes); });
    if (record) return *std::move(record);
    decoder_.reset();
    const DataType& type = request_.columns[0].type;
    return {type.Is(kStruct) ? Value(Value::Items(type.children().size())) : Value(), record.error().message};
  }

 private:
  Result<Record> TryToRead(std::string_view bytes) {
    if (!decoder_) decoder_.emplace(schema_, std::vector{true});
    // The decoder may look a few bytes past the end.
    padded_.Resize(0);
    padded_.Room(0);
    padded_.Append(bytes);
    decoder_->StartBlock(padded_.view(), 1);
    decoder_->Decode();
    const DataPtr stored = TRY(Simplify(decoder_->Finish()));
    ReadFaults faults;
    const DataPtr value = TRY(Conform(stored->child_data[0], "value", request_.columns[0], request_, faults));
    return Record{ValueAt(*arrow::MakeArray(value), 0), faults.empty() ? "" : faults[0].why};
  }

  const ReadRequest& request_;
  const AvroType& schema_;
  std::optional<AvroDecoder> decoder_;
  ByteBuffer padded_;
};

Result<ReadRequest> RequestFor(const Call& call, FileFormat format, size_t options_index) {
  ReadRequest request{.options = {.format = format}, .zone = call.session.zone};
  ReadOptions& options = request.options;
  options.text.zone = call.session.zone;
  // Spark's, which a value that to_csv wrote needs.
  options.csv.escape = '\\';
  // Each value names its own.
  options.xml.row_tag = "row";
  for (const auto& [name, value] : TRY(OptionsArgument(call, options_index))) TRY(SetReadOption(options, name, value));
  TRY(CheckReadOptions(options));
  if (options.faults.mode == ParserMode::kDropMalformed || options.faults.rescued_column ||
      options.faults.bad_records_path) {
    return Fail("PARSE_MODE_UNSUPPORTED", "{} has only the modes PERMISSIVE and FAILFAST, and sets nothing aside.",
                call.name);
  }
  // A STRING is UTF-8, whatever it declares.
  options.encoding = "UTF-8";
  return request;
}

// `new_reader` gives one of the classes above for each batch. `corrupt_field` is where a faulty record's text goes.
template <typename NewReader>
TypedExpr ReadEach(Call& call, const DataType& type, bool fails, std::optional<size_t> corrupt_field,
                   const NewReader& new_reader) {
  call.args.resize(1);
  const auto compute = [=, name = call.name](std::span<const ArrayPtr> args, int64_t rows) -> Result<ArrayPtr> {
    auto reader = new_reader();
    std::vector<Value> values(rows);
    for (int64_t row = 0; row < rows; ++row) {
      const Value given = ValueAt(*args[0], row);
      if (given.is_null()) continue;
      Record record = reader.Read(given.text());
      if (fails && !record.fault.empty()) {
        return Fail("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                    "{} cannot read {}: {} The mode PERMISSIVE gives NULL instead.", name, Quoted(given.text()),
                    record.fault);
      }
      values[row] = std::move(record.value);
      if (!corrupt_field) continue;
      Value::Items fields = values[row].items();
      fields.insert(fields.begin() + static_cast<ptrdiff_t>(*corrupt_field), record.fault.empty() ? Value() : given);
      values[row] = Value(std::move(fields));
    }
    return ArrayFromValues(type, values);
  };
  return Folded(NativeArrays(type, std::move(call.args), compute));
}

template <typename Reader, FileFormat kFormat>
Result<TypedExpr> BindFromText(Call& call) {
  const DataType type = TRY(SchemaArgument(call, 1));
  if (!type.Is(kStruct))
    return Fail("INVALID_SCHEMA.NON_STRUCT_TYPE", "The schema of {} is a list of columns, or a STRUCT.", call.name);
  ReadRequest request = TRY(RequestFor(call, kFormat, 2));
  request.options.schema.given = type.ToSql();
  const std::optional<size_t> corrupt_field =
      FindField(type.children(), request.options.faults.corrupt_column.value_or("_corrupt_record"));
  for (size_t index = 0; const Field& field : type.children()) {
    const bool is_corrupt_field = index++ == corrupt_field;
    if (is_corrupt_field ? !field.type.Is(kString) : kFormat == FileFormat::kCsv && field.type.IsNested())
      return Fail("UNSUPPORTED_DATATYPE", "The field {} cannot be {} here.", QuoteName(field.name), field.type.ToSql());
    if (!is_corrupt_field) request.columns.push_back({field.name, field.type});
  }
  return ReadEach(call, type, request.options.faults.mode == ParserMode::kFailFast, corrupt_field,
                  [request] { return Reader(request); });
}

DataType VoidAsText(const DataType& type) {
  Schema children = type.children();
  for (Field& child : children) child.type = VoidAsText(child.type);
  return type.Is(kNull) ? kString : type.IsNested() ? type.WithChildren(std::move(children)) : type;
}

template <typename Reader, FileFormat kFormat>
Result<TypedExpr> BindSchemaOf(Call& call) {
  if (call.args[0].value.is_null()) return Fail("DATATYPE_MISMATCH.UNEXPECTED_NULL", "{} needs a record.", call.name);
  const ReadRequest request = TRY(RequestFor(call, kFormat, 1));
  return Constant(VoidAsText(DataType::Struct(TRY(Reader(request).Infer(call.args[0].value.text())))).ToSql(), kString);
}

// As the one field of a record, a schema may be of any type.
std::string InRecord(std::string_view schema) {
  return Format(R"({{"type": "record", "name": "lakeload_value", "fields": [{{"name": "value", "type": {}}}]}})",
                schema);
}

Result<TypedExpr> BindFromAvro(Call& call) {
  if (call.args[1].value.is_null()) return WrongType(call, 1, "an Avro schema in JSON");
  ReadRequest request = TRY(RequestFor(call, FileFormat::kAvro, 2));
  const auto schema =
      std::make_shared<const AvroType>(TRY(Catching("INVALID_SCHEMA", "The Avro schema is no JSON", [&] {
        return ParseAvroSchema(InRecord(call.args[1].value.text()), request.options.avro_schema.transform(InRecord));
      })));
  const DataPtr none = TRY(Simplify(AvroDecoder(*schema, {true}).Finish()));
  const DataType type = TRY(InferredTypeOf(*none->child_data[0]));
  request.columns.push_back({"value", type});
  // Unlike the others, it fails by default.
  return ReadEach(call, type, request.options.faults.mode != ParserMode::kPermissive, std::nullopt,
                  [request, schema] { return AvroValues(request, *schema); });
}

constexpr auto kFunctions = std::to_array<Function>({
    {"from_csv", "string constant map<string,string>?", BindFromText<CsvRecords, FileFormat::kCsv>},
    {"from_xml", "string constant map<string,string>?", BindFromText<XmlValues, FileFormat::kXml>},
    {"from_avro", "binary constant map<string,string>?", BindFromAvro},
    {"schema_of_csv", "constant map<string,string>?", BindSchemaOf<CsvRecords, FileFormat::kCsv>},
    {"schema_of_xml", "constant map<string,string>?", BindSchemaOf<XmlValues, FileFormat::kXml>},
});

}  // namespace

Functions RecordFunctions() { return kFunctions; }

}  // namespace lakeload
