#include "plan/functions/functions.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "plan/functions/java_regex.h"
#include "plan/functions/json_tree.h"
#include "support/random_values.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

Result<Value> Compute(const std::string& name, TypedExprs args) {
  return TRY(FoldConstant(TRY(BindOperator(name, std::move(args), {})))).value();
}

TypedExpr Text(std::string text) { return Constant(std::move(text), TypeKind::kString); }

TEST(JsonTree, ReadsBackWhatIsWritten) {
  RandomValues random(1);
  for (int i = 0; i < 2000; ++i) {
    const DataType type = DataType::Array(random.Type(3));
    std::string json;
    AppendValueJson(random.Of(type, false), type, {}, json);
    const std::optional<JsonNode> node = JsonNode::Parse(json);
    ASSERT_TRUE(node) << json;
    EXPECT_EQ(node->ToText(false), json);
    EXPECT_FALSE(JsonNode::Parse(json.substr(0, random.Below(json.size())))) << json;
  }
  EXPECT_FALSE(JsonNode::Parse(std::string(1'000'000, '[')));
}

std::vector<std::string> Matches(JavaRegex& regex, std::string_view text) {
  std::vector<std::string> matches;
  regex.Start(text, 1);
  Result<bool> found;
  while ((found = regex.Next()).value_or(false))
    matches.push_back(Format("{} {}", regex.Group(0).begin() - text.begin(), regex.Group(0)));
  if (!found) return {found.error().error_class};
  return matches;
}

TEST(JavaRegex, BothEnginesFindTheSame) {
  const std::vector<std::string> parts = {"a", "é", ".", "$", "^", "\\b", "\\s",    "\\W",  "[^a]",    "*",
                                          "+", "?", "|", "(", ")", "{2}", "[\\d-]", "[a-]", "\\Q.\\E", "(?m)"};
  const std::vector<std::string> characters = {"a", "a", "é", "1", " ", ".", "-", "\n", "\r", "\t"};
  RandomValues random(2);
  const auto pick = [&](const std::vector<std::string>& from) {
    std::string text;
    for (size_t count = random.Below(7); count > 0; --count) text += from[random.Below(from.size())];
    return text;
  };
  for (int i = 0; i < 5000; ++i) {
    const std::string pattern = pick(parts);
    Result<JavaRegex> either = JavaRegex::Compile(pattern);
    if (!either) continue;
    // RE2 has no look-ahead.
    JavaRegex icu = JavaRegex::Compile("(?:" + pattern + ")(?=)").value();
    const std::string text = pick(characters);
    ASSERT_EQ(Matches(*either, text), Matches(icu, text)) << pattern << " in " << Quoted(text);
  }
}

TEST(JavaRegex, ADotMatchesAFormFeed) {
  JavaRegex regex = JavaRegex::Compile("(?=a)a.").value();
  EXPECT_EQ(Matches(regex, "a\fa\r"), std::vector<std::string>{"0 a\f"});
}

TEST(Encodings, DecodeWhatTheyEncode) {
  RandomValues random(3);
  for (int i = 0; i < 300; ++i) {
    const Value text = random.Of(TypeKind::kString, false);
    for (const auto& [encode, decode] :
         {std::pair("hex", "unhex"), {"base64", "unbase64"}, {"url_encode", "url_decode"}})
      EXPECT_EQ(Compute(decode, {Text(Compute(encode, {Text(text.text())})->text())}).value(), text) << encode;
    for (const char* charset : {"UTF-8", "UTF-16", "UTF-16LE"}) {
      const Value bytes = Compute("encode", {Text(text.text()), Text(charset)}).value();
      EXPECT_EQ(Compute("decode", {Constant(bytes, TypeKind::kBinary), Text(charset)}).value(), text) << charset;
    }
  }
}

// Whatever the arguments, a function gives an error or a value, and text that it gives is UTF-8.
TEST(Functions, TakeAnyArguments) {
  const std::vector<std::string> names = FunctionNames();
  RandomValues random(4);
  for (const std::string& name : names) {
    for (int i = 0; i < 40; ++i) {
      TypedExprs args;
      for (size_t count = random.Below(5); count > 0; --count) {
        const DataType type = !args.empty() && random.OneIn(3) ? args[0].type : random.Type(random.OneIn(3) ? 1 : 0);
        args.push_back(Constant(random.Of(type), type));
      }
      SCOPED_TRACE(name);
      const Result<TypedExpr> call = BindOperator(name, args, {});
      if (!call || !call->IsConstant() || !call->type.Is(TypeKind::kString) || call->value.is_null()) continue;
      EXPECT_FALSE(FindInvalidUtf8(call->value.text()));
    }
  }
}

}  // namespace
}  // namespace lakeload
