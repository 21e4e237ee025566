#include "plan/functions/from_json.h"

#include <arrow/array/array_base.h>
#include <gtest/gtest.h>

#include "plan/functions/json_tree.h"
#include "sql/parser.h"
#include "support/random_values.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

std::vector<Value> Read(const std::vector<Value>& texts, const DataType& type, const FromJsonOptions& options = {}) {
  const ArrayPtr array = FromJson(*ArrayFromValues(TypeKind::kString, texts).value(), type, options).value();
  EXPECT_TRUE(array->ValidateFull().ok()) << array->ValidateFull().ToString();
  std::vector<Value> values(texts.size());
  for (int64_t row = 0; row < array->length(); ++row) values.at(row) = ValueAt(*array, row);
  return values;
}

TEST(FromJson, WhatIsTakenBackLeavesNoTraceInOtherRows) {
  const DataType type =
      ParseDataType("STRUCT<a: ARRAY<STRUCT<s: STRING, n: ARRAY<INT>>>, m: MAP<STRING, BOOLEAN>, d: DOUBLE>").value();
  const std::string whole =
      R"({"d": 1, "a": [{"s": "x\ty", "n": [1, 2]}, {"n": [3, "4"], "s": [5]}], "m": {"k": true}, "z": {}, "d": 2.5})";
  std::string json;
  AppendValueJson(Read({whole}, type)[0], type, {}, json);
  EXPECT_EQ(json, R"({"a":[{"s":"x\ty","n":[1,2]},{"s":"[5]","n":null}],"m":{"k":true},"d":2.5})");
  RandomValues random(1);
  std::vector<Value> texts;
  for (int i = 0; i < 3000; ++i) {
    const std::string piece = whole.substr(random.Below(whole.size()), random.Below(3));
    texts.emplace_back(std::string(whole).replace(random.Below(whole.size()), random.Below(3), piece));
  }
  const std::vector<Value> together = Read(texts, type);
  for (size_t i = 0; i < texts.size(); ++i) EXPECT_EQ(together[i], Read({texts[i]}, type)[0]) << texts[i].text();
}

TEST(FromJson, StringsAreReadLeniently) {
  const DataType type = ParseDataType("MAP<STRING, STRING>").value();
  std::string json;
  AppendValueJson(Read({std::string("{'a\\'': 'b\"\t', \"c\": \"\\ud83dx\\ude00\"} and more")}, type)[0], type, {},
                  json);
  EXPECT_EQ(json, R"({"a'":"b\"\t","c":"?x?"})");
}

TEST(JsonNode, ABareValueEndsWithItsWord) {
  for (const char* text : {"1", "-1.5e3 x", "true,", "null"}) EXPECT_TRUE(JsonNode::Parse(text)) << text;
  for (const char* text : {"", "1st", "01", "nullable", "true1", "'a"}) EXPECT_FALSE(JsonNode::Parse(text)) << text;
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(JsonNode::Parse(nested(1000)));
  EXPECT_FALSE(JsonNode::Parse(nested(1001)));
}

TEST(FromJson, PlainSpellingsGiveWhatACastDoes) {
  RandomValues random(2);
  const FromJsonOptions options{.zone = TimeZone::Named("America/New_York").value()};
  const auto check = [&](const std::string& text, const DataType& type) {
    const Value list =
        Read({Format("[{0}{1}{0}]", type.IsDatetime() ? "\"" : "", text)}, DataType::Array(type), options)[0];
    EXPECT_EQ(list.is_null() ? Value() : list.items()[0], CastText(text, type, options.zone).value_or(Value())) << text;
  };
  const auto digits = [&] { return std::to_string(random.Below(INT64_MAX) >> random.Below(63)); };
  for (int i = 0; i < 2000; ++i) {
    const std::string number = (i % 2 == 0 ? "-" : "") + digits() + (i % 3 == 0 ? "." + digits() : "");
    for (const TypeKind kind : {TypeKind::kInt, TypeKind::kLong, TypeKind::kDouble}) check(number, kind);
    const std::string date = Format("{:04}-{:02}-{:02}", random.Below(2500), random.Below(14), random.Below(33));
    const std::string time = Format("{}T{:02}:{:02}:07{}{}", date, random.Below(25), random.Below(61),
                                    i % 3 == 0 ? "." + digits() : "", i % 2 == 0 ? "Z" : "");
    check(date, TypeKind::kDate);
    for (const TypeKind kind : {TypeKind::kDate, TypeKind::kTimestamp, TypeKind::kTimestampNtz}) check(time, kind);
  }
}

}  // namespace
}  // namespace lakeload
