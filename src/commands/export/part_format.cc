#include "commands/export/part_format.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "formats/options.h"

namespace lakeload {
namespace {

using enum TypeKind;
using Options = std::map<std::string, std::string>;

class ParquetPart final : public PartWriter {
 public:
  explicit ParquetPart(std::unique_ptr<ParquetWriter> writer) : writer_(std::move(writer)) {}

  Status Write(const arrow::RecordBatch& batch) override { return writer_->Write(batch); }
  Status Finish() override {
    TRY(writer_->Finish());
    return {};
  }

 private:
  std::unique_ptr<ParquetWriter> writer_;
};

class TextPart final : public PartWriter {
 public:
  TextPart(std::unique_ptr<OutputFile> file, std::unique_ptr<arrow::util::Codec> gzip, std::string header,
           std::string line_end)
      : file_(std::move(file)), gzip_(std::move(gzip)), text_(std::move(header)), line_end_(std::move(line_end)) {}

  Status Write(const arrow::RecordBatch& batch) override {
    constexpr size_t kBlockBytes = 4 << 20;
    const arrow::StringArray lines(batch.column_data(0));
    for (int64_t row = 0; row < lines.length(); ++row) text_.append(lines.GetView(row)).append(line_end_);
    return text_.size() >= kBlockBytes ? Flush() : Status();
  }

  Status Finish() override {
    TRY(Flush());
    return file_->Close();
  }

 private:
  // Each block is a gzip member of its own, and readers take them as one text.
  Status Flush() {
    const std::string text = std::exchange(text_, {});
    if (!gzip_) return file_->Append(text);
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    std::string packed(gzip_->MaxCompressedLen(std::ssize(text), bytes), '\0');
    packed.resize(TRY(FromArrow(
        gzip_->Compress(std::ssize(text), bytes, std::ssize(packed), reinterpret_cast<uint8_t*>(packed.data())))));
    return file_->Append(packed);
  }

  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<arrow::util::Codec> gzip_;
  std::string text_;
  std::string line_end_;
};

std::string Take(Options& options, const std::string& key, std::string_view absent) {
  const auto entry = options.extract(key);
  return entry ? entry.mapped() : std::string(absent);
}

// `function(value, options)`.
Result<TypedExpr> Spelled(const PlanContext& context, const std::string& function, TypedExpr value,
                          const Options& options) {
  Value::Items entries;
  for (const auto& [key, text] : options) entries.insert(entries.end(), {key, text});
  return BindOperator(function,
                      {std::move(value), Constant(Value(std::move(entries)), DataType::Map(kString, kString))},
                      context.session);
}

bool HasType(const DataType& type, const std::function<bool(const DataType&)>& is_wanted) {
  return is_wanted(type) ||
         std::ranges::any_of(type.children(), [&](const Field& child) { return HasType(child.type, is_wanted); });
}

}  // namespace

Result<PartFormat> PartFormat::For(const PlanContext& context, const std::string& name, Options options,
                                   std::span<const BoundColumn> columns) {
  PartFormat format;
  for (const BoundColumn& column : columns) {
    format.schema_.push_back({column.name, column.type});
    format.selected_.push_back(column.Ref());
  }
  const std::string compression = ToLower(Take(options, "compression", name == "parquet" ? "snappy" : "none"));
  // Scripts give these to the writers of all formats, and Spark passes over them.
  for (const char* key : {"inferschema", "mergeschema", "overwriteschema", "multiline"}) options.erase(key);
  if (name != "csv") options.erase("header");
  if (name == "parquet") {
    TRY(format.SetParquet(options, compression));
    return format;
  }
  if (name != "csv" && name != "json")
    return Fail("UNSUPPORTED_FEATURE", "An export is CSV, JSON or PARQUET. For Delta, create a table with LOCATION.");
  format.is_gzip_ = compression == "gzip";
  if (!format.is_gzip_ && compression != "none" && compression != "uncompressed")
    return Fail("CODEC_NOT_AVAILABLE", "The compression of CSV and JSON is none or gzip, not {}.", Quoted(compression));
  format.ending_ = Format(".{}{}", name, format.is_gzip_ ? ".gz" : "");
  TRY(format.SetText(context, name, std::move(options)));
  return format;
}

Status PartFormat::SetParquet(const Options& options, const std::string& compression) {
  static const std::map<std::string, ParquetCodec> kCodecs = {{"none", ParquetCodec::kNone},
                                                              {"uncompressed", ParquetCodec::kNone},
                                                              {"snappy", ParquetCodec::kSnappy},
                                                              {"gzip", ParquetCodec::kGzip},
                                                              {"zstd", ParquetCodec::kZstd}};
  if (!options.empty())
    return Fail("INVALID_OPTIONS", "Parquet has the option compression, and not {}.", Quoted(options.begin()->first));
  if (!kCodecs.contains(compression))
    return Fail("CODEC_NOT_AVAILABLE", "The compression is snappy, zstd, gzip or none, not {}.", Quoted(compression));
  TRY(CheckParquetTypes(schema_));
  parquet_ = {.codec = kCodecs.at(compression)};
  ending_ = parquet_->codec == ParquetCodec::kNone ? ".parquet"
                                                   : Format(".{}.parquet", compression == "gzip" ? "gz" : compression);
  return {};
}

Status PartFormat::SetText(const PlanContext& context, const std::string& name, Options options) {
  line_end_ = Take(options, "linesep", "\n");
  if (ReplaceAll(ToLower(Take(options, "encoding", "utf-8")), "-", "") != "utf8" || line_end_.empty())
    return Fail("INVALID_OPTIONS", "An export is UTF-8, and its lineSep cannot be empty.");
  // Spark's own defaults drop microseconds, and in CSV the spaces around a value.
  const Options times = {{"timestampformat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"},
                         {"timestampntzformat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}};
  options.insert_range(times);
  Call record{.name = "struct", .session = context.session, .args = selected_, .arg_names = FieldNames(schema_)};
  if (name == "csv") {
    const bool has_header = TRY(ParseFlag("header", Take(options, "header", "false")));
    const std::string quote = options.contains("quote") ? options["quote"] : "\"";
    options.insert({{"escape", quote}, {"ignoreleadingwhitespace", "false"}, {"ignoretrailingwhitespace", "false"}});
    Call names = record;
    for (size_t i = 0; i < schema_.size(); ++i) {
      names.args[i] = Constant(schema_[i].name, kString);
      if (schema_[i].type.IsNested() || schema_[i].type.Is(TypeKind::kVariant))
        record.args[i] = TRY(Spelled(context, "to_json", record.args[i], times));
    }
    const TypedExpr header = TRY(Spelled(context, "to_csv", TRY(BindFunction(std::move(names))), options));
    if (has_header) header_ = TRY(Evaluate(context, header)).text() + line_end_;
  }
  selected_ = {TRY(Spelled(context, "to_" + name, TRY(BindFunction(std::move(record))), options))};
  return {};
}

Result<std::unique_ptr<PartWriter>> PartFormat::Open(std::unique_ptr<OutputFile> file) const {
  if (parquet_) return std::make_unique<ParquetPart>(TRY(ParquetWriter::Open(std::move(file), schema_, *parquet_)));
  std::unique_ptr<arrow::util::Codec> gzip;
  if (is_gzip_) gzip = TRY(FromArrow(arrow::util::Codec::Create(arrow::Compression::GZIP)));
  return std::make_unique<TextPart>(std::move(file), std::move(gzip), header_, line_end_);
}

Status CheckNamesDiffer(const Schema& schema) {
  std::set<std::string> names;
  for (const Field& column : schema) {
    if (!names.insert(ToLower(column.name)).second)
      return Fail("COLUMN_ALREADY_EXISTS", "The query has two columns {}. Rename one with AS.", QuoteName(column.name));
  }
  return {};
}

Status CheckParquetTypes(const Schema& schema) {
  for (const Field& column : schema) {
    if (HasType(column.type, [](const DataType& type) { return type.Is(kNull) || type.IsInterval(); })) {
      return Fail("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "Parquet cannot hold {}, which is {}. Cast it.",
                  QuoteName(column.name), column.type.ToSql());
    }
  }
  return {};
}

}  // namespace lakeload
