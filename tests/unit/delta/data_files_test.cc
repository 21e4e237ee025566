#include "delta/data_files.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "delta/schema/schema_json.h"
#include "delta/statistics/statistics.h"
#include "support/support.h"

namespace lakeload {
namespace {

std::string Statistics(std::vector<ColumnStatistics> columns, const Properties& properties = {}) {
  return StatisticsToJson({.rows = 2, .columns = std::move(columns)}, properties);
}

std::string Bounds(const DataType& type, const Value& min, const Value& max) {
  return Statistics({{{"c"}, type, 0, min, max}});
}

TEST(StatisticsTest, BoundsAreExactOrWider) {
  EXPECT_TRUE(Contains(Bounds(TypeKind::kTimestamp, -1, 1),
                       R"({"c":"1969-12-31T23:59:59.999Z"},"maxValues":{"c":"1970-01-01T00:00:00.001Z"})"));
  EXPECT_TRUE(Contains(Bounds(TypeKind::kTimestampNtz, 0, 0), R"("maxValues":{"c":"1970-01-01T00:00:00.000"})"));
  const Int128 digits = (Int128{1'234'567'890'123'456'789} * 1000) + 1;
  EXPECT_TRUE(Contains(Bounds(DataType::Decimal(38, 2), digits, digits), R"({"c":12345678901234567890.01})"));
  EXPECT_TRUE(Contains(Bounds(TypeKind::kDouble, 0.0, std::numeric_limits<double>::infinity()),
                       R"({"c":0.0},"maxValues":{"c":"Infinity"})"));
}

TEST(StatisticsTest, OnlyTheCountRemainsWhereABoundCannotBeWritten) {
  const std::string only_count = R"({"numRecords":2})";
  EXPECT_EQ(Statistics({{{"a"}, TypeKind::kInt, 0, 1, 2}, {{"b"}, TypeKind::kDouble, 0, 1.0, 1.0, true}}), only_count);
  EXPECT_EQ(Bounds(TypeKind::kDate, 0, 5'000'000), only_count);
  EXPECT_EQ(Bounds(TypeKind::kString, "a", "\xFF"), only_count);
}

TEST(StatisticsTest, NestsStructsAndFollowsTheProperties) {
  const std::vector<ColumnStatistics> columns = {{{"s", "t", "a"}, TypeKind::kInt, 1, 3, 4},
                                                 {{"s", "b"}, TypeKind::kBoolean, 0, false, true},
                                                 {{"n"}, TypeKind::kInt, 2}};
  EXPECT_EQ(Statistics(columns), R"({"numRecords":2,"minValues":{"s":{"t":{"a":3}}},"maxValues":{"s":{"t":{"a":4}}},)"
                                 R"("nullCount":{"s":{"t":{"a":1},"b":0},"n":2}})");
  EXPECT_FALSE(Statistics(columns, {{"delta.dataSkippingNumIndexedCols", "1"}}).contains("\"n\""));
  EXPECT_TRUE(Contains(Statistics(columns, {{"delta.dataSkippingStatsColumns", "`S`.t, n"}}),
                       R"("nullCount":{"s":{"t":{"a":1}},"n":2})"));
}

RC_GTEST_PROP(StatisticsTest, TextBoundsEncloseTheText, ()) {
  std::string text = "a";
  for (const int code_point : *rc::gen::container<std::vector<int>>(
           rc::gen::element(0, 0x22, 0x7F, 0xE9, 0x7FF, 0xD7FF, 0xFFFF, 0x1F600, 0x10FFFF))) {
    AppendUtf8(code_point, text);
  }
  const std::string cut = text.substr(0, kStatisticsTextBytes);
  const auto json = nlohmann::json::parse(Bounds(TypeKind::kString, cut, cut));
  RC_ASSERT(json["minValues"]["c"].get<std::string>() <= text);
  RC_ASSERT(json["maxValues"]["c"].get<std::string>() >= text);
}

TEST(PartitionTest, ValuesComeBackFromTheirText) {
  const std::vector<std::tuple<DataType, Value, std::string>> cases = {
      {TypeKind::kBoolean, true, "true"},
      {TypeKind::kLong, -5, "-5"},
      {DataType::Decimal(10, 2), Int128{150}, "1.50"},
      {TypeKind::kString, " a/b ", " a/b "},
      {TypeKind::kDate, 1, "1970-01-02"},
      {TypeKind::kTimestamp, 1, "1970-01-01T00:00:00.000001Z"},
      {TypeKind::kTimestampNtz, -1, "1969-12-31 23:59:59.999999"}};
  for (const auto& [type, value, text] : cases) {
    EXPECT_EQ(Must(PartitionValueToText(value, type)), text);
    EXPECT_TRUE(Must(PartitionValueFromText(text, type, TimeZone())) == value) << text;
  }
  EXPECT_TRUE(Contains(ErrorOf(PartitionValueToText("\xFF", TypeKind::kBinary)), "not UTF-8"));
}

TEST(PartitionTest, PathsAreEncodedTwice) {
  const Schema columns = {{"p", TypeKind::kString}, {"q", TypeKind::kString}};
  const std::string folder = Must(PartitionFolder(columns, Row{"a b:/+é", ""}));
  EXPECT_EQ(folder, "p=a%20b%3A%2F+é/q=__HIVE_DEFAULT_PARTITION__");
  EXPECT_EQ(EncodeFilePath(folder), "p=a%2520b%253A%252F+%C3%A9/q=__HIVE_DEFAULT_PARTITION__");
  EXPECT_EQ(ResolveFilePath("/t", "p=a+b:/f"), "/t/p=a+b:/f");
  for (const char* absolute : {"/x/a%20b", "file:/x/a%20b", "file:///x/a%20b", "file://localhost/x/a%20b"}) {
    EXPECT_EQ(ResolveFilePath("/t", absolute), "/x/a b");
  }
}

RC_GTEST_PROP(PartitionTest, EncodedPathsResolveToTheFile, (const std::string& name)) {
  RC_ASSERT(ResolveFilePath("/t", EncodeFilePath("x" + name)) == "/t/x" + name);
}

TEST(SchemaJsonTest, KeepsTypesNullabilityAndMetadata) {
  const std::string json =
      R"j({"type":"struct","fields":[{"name":"a \"b\"","type":{"type":"map","keyType":"string","valueType":)j"
      R"j({"type":"array","elementType":"decimal(38,0)","containsNull":false},"valueContainsNull":true},)j"
      R"j("nullable":false,"metadata":{"comment":"é","other":{"ids":[1,2]}}}]})j";
  const Schema schema = Must(SchemaFromJson(json));
  EXPECT_EQ(schema[0].type.ToSql(), "MAP<STRING, ARRAY<DECIMAL(38,0)>>");
  EXPECT_EQ(CommentOf(schema[0]), "é");
  EXPECT_EQ(SchemaToJson(schema), json);
  EXPECT_TRUE(Contains(ErrorOf(SchemaFromJson(ReplaceAll(json, "\"string\"", "\"geometry\""))), "'geometry'"));
  EXPECT_TRUE(Contains(ErrorOf(SchemaFromJson(json.substr(0, 40))), "DELTA_INVALID_SCHEMA"));
}

}  // namespace
}  // namespace lakeload
