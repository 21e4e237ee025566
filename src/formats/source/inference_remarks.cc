#include "formats/source/inference_remarks.h"

#include "base/format.h"
#include "base/text.h"
#include "formats/csv/cell_shape.h"

namespace lakeload {
namespace {

std::string DescribeFewTexts(const SchemaEvidence& field, const DataType& usual, const ReadOptions& options) {
  const std::string& example = field.text.example();
  std::string remedy = Format("To keep such values apart, set schemaHints to '{} {}' with rescuedDataColumn.",
                              QuoteName(field.name()), usual.ToSql());
  if (example.find_first_of("123456789") == std::string::npos && options.format != FileFormat::kJson) {
    remedy = "If it means \"no value\", set nullValue to it.";
  } else if (usual.IsDatetime()) {
    remedy = "Only one spelling can be set, with dateFormat or timestampFormat. " + remedy;
  } else if (usual.IsNumeric() && ShapeOf(example) == CellShape::kNumber && !example.ends_with('%')) {
    remedy = Format("To read it as a number, set schemaHints to '{} {}'.", QuoteName(field.name()),
                    usual.IsIntegral() ? "DOUBLE" : usual.ToSql());
  }
  return Format("The column {} is STRING and not {} because of a few values, first {} in {}. {}",
                QuoteName(field.name()), usual.ToSql(), Quoted(example), field.place, remedy);
}

}  // namespace

InferenceRemarks RemarksOn(SchemaEvidence& column, const ReadOptions& options) {
  InferenceRemarks remarks;
  column.ForEach([&](const SchemaEvidence& field) {
    const TextEvidence& text = field.text;
    remarks.has_styled_number |= text.has_styled_number();
    remarks.has_decimal_comma |= text.has_decimal_comma();
    if (text.NeedsNumberStyle() && !remarks.doubt) {
      remarks.doubt = Fail("AMBIGUOUS_NUMBER_STYLE", "{}, column {}: {}", field.place, QuoteName(column.name()),
                           ExplainMisfit(Misfit::kNeedsNumberStyle, text.example(), TypeKind::kDouble, options.text))
                          .error();
    }
    if (!remarks.notice.empty()) return;
    if (const DataType usual = text.TypeOfMost(); !usual.Is(TypeKind::kNull)) {
      remarks.notice = DescribeFewTexts(field, usual, options);
    } else if (field.is_string && text.Type().IsNumeric()) {
      remarks.notice =
          Format("The field {} is STRING, as it has both numbers and strings. schemaHints can give it another type.",
                 QuoteName(field.name().empty() ? column.name() : field.name()));
    }
  });
  return remarks;
}

}  // namespace lakeload
