#include "commands/flows/stored_query.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/text.h"
#include "lakeload/quoting.h"
#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/registry.h"
#include "sql/parser.h"
#include "sql/secret_text.h"

namespace lakeload {
namespace {

// In lower case, and without the prefix `cloudFiles.`.
constexpr auto kPathOptions =
    std::to_array<std::string_view>({"schemalocation", "badrecordspath", "cleansource.movedestination",
                                     "kafka.ssl.truststore.location", "kafka.ssl.keystore.location"});

bool IsRelative(std::string_view path) {
  return !path.empty() && !path.starts_with('/') && !path.substr(0, path.find('/')).ends_with(':');
}

// Only sources are checked, so that a condition on a column such as `token` is no obstacle.
Status CheckNoSecret(std::string_view source_text) {
  if (FindSecret(source_text) == std::string_view::npos) return {};
  return Fail("UNSUPPORTED_FEATURE.SECRET_IN_DEFINITION",
              "The query's source seems to hold a credential, which would be kept for all its readers to see. "
              "Leave it out, or put it in a connection.");
}

// What is stored is then the secret's name, and its value is read again at each refresh.
bool ReadsScopedSecret(const Expr& expr) {
  return (expr.kind == ExprKind::kCall && expr.name == "secret") ||
         std::ranges::any_of(expr.children, ReadsScopedSecret);
}

// Collects the edits to one query's text.
class PathPinner {
 public:
  PathPinner(const PlanContext& context, const SqlSource& source) : context_(context), source_(source) {}

  Status Visit(const Input& input) {
    if (const auto* table = std::get_if<Relation::Table>(&input.relation.form)) return VisitName(input, table->name);
    const Expr& call = CallOf(input.relation);
    // An unknown function with options may be a source whose name is misspelled.
    if (input.kind != nullptr || std::ranges::contains(call.children, ExprKind::kNamedArgument, &Expr::kind))
      TRY(CheckNoSecret(TextWithoutScopedSecrets(call)));
    return input.kind != nullptr ? VisitSourceCall(input, call) : VisitLedgerCall(call);
  }

  [[nodiscard]] std::string EditedText() const {
    std::string text(source_.text());
    for (const auto& [begin, edit] : edits_ | std::views::reverse) text.replace(begin, edit.end - begin, edit.text);
    return text;
  }

 private:
  struct Edit {
    uint32_t end = 0;
    std::string text;
  };

  [[nodiscard]] std::string TextWithoutScopedSecrets(const Expr& call) const {
    std::string text(source_.TextOf(call.span));
    for (const Expr& argument : call.children | std::views::reverse) {
      if (argument.kind == ExprKind::kNamedArgument && ReadsScopedSecret(argument))
        text.erase(argument.span.begin - call.span.begin, argument.span.end - argument.span.begin);
    }
    return text;
  }

  void Replace(SourceSpan span, std::string text) { edits_.emplace(span.begin, Edit{span.end, std::move(text)}); }

  [[nodiscard]] Result<std::string> Absolute(const std::string& path, Use use = Use::kNone) const {
    return IsRelative(path) ? TRY(context_.resolver.ResolvePath(path, use)).shown : path;
  }

  // Empty for NULL, which is for the source to refuse.
  [[nodiscard]] Result<std::string> ValueOf(const Expr& argument) const {
    const Value value = TRY(Binder(context_, source_).BindConstant(argument, TypeKind::kString));
    return value.is_null() ? "" : value.text();
  }

  // delta.`path`, json.`path` and the like.
  Status VisitName(const Input& input, const QualifiedName& name) {
    const std::string& path = name.parts.back();
    const bool is_path = input.kind == &FilesKind() || TRY(context_.resolver.IsDeltaPath(name));
    if (is_path || path.contains('/')) TRY(CheckNoSecret(path));
    if (is_path && IsRelative(path))
      Replace(name.span, Format("{}.{}", name.parts[0], QuoteName(TRY(Absolute(path, Use::kRead)))));
    return {};
  }

  Status VisitSourceCall(const Input& input, const Expr& call) {
    for (const Expr& argument : call.children) {
      if (argument.kind == ExprKind::kNamedArgument) {
        TRY(VisitOption(argument.name, argument.children[0]));
      } else if (argument.kind == ExprKind::kCall && argument.name == "map") {
        for (size_t i = 0; i + 1 < argument.children.size(); i += 2)
          TRY(VisitOption(TRY(ValueOf(argument.children[i])), argument.children[i + 1]));
      } else {
        const std::string value = TRY(ValueOf(argument));
        TRY(CheckNoSecret(value));
        if (input.kind == &FilesKind() && &argument == call.children.data()) TRY(Pin(argument, value, Use::kRead));
      }
    }
    return {};
  }

  Status VisitOption(const std::string& name, const Expr& argument) {
    if (ReadsScopedSecret(argument)) return {};
    const std::string value = TRY(ValueOf(argument));
    TRY(CheckNoSecret(Format("{} => '{}'", name, value)));
    const std::string key = ReplaceAll(ToLower(name), "cloudfiles.", "");
    if (std::ranges::contains(kPathOptions, key)) return Pin(argument, value, Use::kNone);
    if (key != "pathrewrites") return {};
    const auto given = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
    if (!given.is_object()) return {};
    nlohmann::json pinned = given;
    for (nlohmann::json& folder : pinned) {
      if (folder.is_string()) folder = TRY(Absolute(folder));
    }
    if (pinned != given) Replace(argument.span, QuoteString(pinned.dump()));
    return {};
  }

  // The functions that tell what a table has loaded take the path of a checkpoint, or the table's name or path.
  Status VisitLedgerCall(const Expr& call) {
    if (call.children.empty()) return {};
    const Expr& argument = call.children[0];
    if (call.name == "cloud_files_state" && argument.name != "table")
      return Pin(argument, TRY(ValueOf(argument)), Use::kRead);
    if (!TakesTableName(call)) return {};
    const QualifiedName name = TRY(ParseTableName(TRY(ValueOf(argument))));
    if (TRY(context_.resolver.IsDeltaPath(name)) && IsRelative(name.parts[1]))
      Replace(argument.span, QuoteString("delta." + QuoteName(TRY(Absolute(name.parts[1], Use::kRead)))));
    return {};
  }

  Status Pin(const Expr& argument, const std::string& path, Use use) {
    TRY(CheckNoSecret(path));
    if (!IsRelative(path)) return {};
    const std::string absolute = TRY(Absolute(path, use));
    if (argument.kind == ExprKind::kLiteral || path.starts_with("file:")) {
      Replace(argument.span, QuoteString(absolute));
      return {};
    }
    // An expression stays, as `'in/' || current_date()` must give another path tomorrow.
    const auto [begin, end] = argument.span;
    Replace({begin, begin}, Format("{} || (", QuoteString(TRY(Absolute(".")) + "/")));
    Replace({end, end}, ")");
    return {};
  }

  const PlanContext& context_;
  const SqlSource& source_;
  // By where they begin.
  std::multimap<uint32_t, Edit> edits_;
};

}  // namespace

bool TakesTableName(const Expr& call) {
  return !call.children.empty() &&
         std::ranges::contains(Split("load_history load_rejects table_changes", ' '), call.name);
}

Result<std::string> ToStoredQuery(const PlanContext& context, const std::string& sql) {
  const SqlSource source(sql);
  const PlanContext fresh = context.Fresh();
  PathPinner pinner(fresh, source);
  for (const Input& input : TRY(FindInputs(fresh, source, *TRY(ParseQuery(source))))) {
    if (!input.is_in_view) TRY(pinner.Visit(input));
  }
  return pinner.EditedText();
}

}  // namespace lakeload
