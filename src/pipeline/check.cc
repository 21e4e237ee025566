#include <re2/re2.h>
#include <algorithm>

#include <array>
#include "base/text.h"
#include "lakeload/notebook.h"
#include "plan/functions/functions.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// Functions of Spark and Databricks that Lakeload may lack. Any other unknown name may be a user's own function.
constexpr std::string_view kKnownElsewhere =
    "ai_analyze_sentiment ai_classify ai_extract ai_forecast ai_gen ai_mask ai_parse_document ai_query ai_summarize "
    "ai_translate bitmap_count collate count_min_sketch current_metastore from_protobuf histogram_numeric "
    "hll_sketch_agg hll_sketch_estimate http_request input_file_block_length input_file_block_start java_method "
    "make_valid_utf8 read_pubsub read_pulsar read_statestore reflect regr_intercept regr_r2 "
    "regr_slope schema_of_xml sentences session_window shuffle to_avro to_xml uniform vector_search window_time xpath "
    "xpath_string";

void AddMissingFunctions(std::string_view text, SourcePosition start, std::vector<Finding>& findings) {
  static const std::vector<std::string_view> kNames = Split(kKnownElsewhere, ' ');
  Lexer lexer(text);
  Token before;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; before = std::exchange(token, lexer.Next())) {
    if (before.kind != TokenKind::kWord || text[token.span.begin] != '(') continue;
    const std::string name = ToLower(text.substr(before.span.begin, before.span.end - before.span.begin));
    if (std::ranges::contains(kNames, name) && !KindOfFunction(name))
      findings.push_back(
          {start.After(text.substr(0, before.span.begin)).line, Format("Lakeload lacks the function {}.", name)});
  }
}

// The first line of a message says what is wrong, and the second where.
Finding FindingOf(const Error& error, size_t line) {
  static const RE2 kPlace(R"(\nAt line (\d+))");
  RE2::PartialMatch(error.message, kPlace, &line);
  return {line, error.message.substr(0, error.message.find('\n'))};
}

// A `${name}` may stand for a name, a value, a column, a property or a clause, so each of those is tried in its place.
Status Parse(std::string_view text, SourcePosition start) {
  static const RE2 kVariable(R"(\$\{[\w.:]+\})");
  static const RE2 kPartOfName(R"(([\w.`]|\})\$\{[\w.:]+\}|\$\{[\w.:]+\}([\w.`]))");
  static const RE2 kParameter(R"(:(\w+))");
  static constexpr std::array kFillings = {"x", "1", "", "x INT", "x = 1", "ENABLE"};
  constexpr size_t kMostTries = 216;
  SqlBindings parameters;
  absl::string_view rest = text;
  for (std::string name; RE2::FindAndConsume(&rest, kParameter, &name);) parameters[name] = "x";
  const auto any_name = [](const SqlSource&, const Expr&) -> Result<std::string> { return "x"; };
  std::string with_names(text);
  while (RE2::GlobalReplace(&with_names, kPartOfName, R"(\1x\2)") > 0) {
  }
  Status first;
  for (size_t attempt = 0; attempt < kMostTries; ++attempt) {
    std::string filled = with_names;
    // Each variable takes one digit of the number.
    size_t digits = attempt;
    while (RE2::Replace(&filled, kVariable, kFillings.at(digits % kFillings.size()))) digits /= kFillings.size();
    if (digits > 0) break;
    const Result<std::optional<ParsedStatement>> parsed = ScriptParser(filled, {}, parameters, start, any_name).Next();
    if (parsed) return {};
    if (first) first = Failure(parsed.error());
  }
  return first;
}

}  // namespace

std::vector<Finding> CheckSql(std::string_view script) {
  std::vector<Finding> findings;
  for (const auto& [text, start] : SplitStatements(script, {})) {
    if (const Status parsed = Parse(text, start); !parsed) findings.push_back(FindingOf(parsed.error(), start.line));
    AddMissingFunctions(text, start, findings);
  }
  return findings;
}

std::vector<std::string> SqlFunctionNames() { return FunctionNames(); }

}  // namespace lakeload
