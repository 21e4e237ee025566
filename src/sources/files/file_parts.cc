#include "sources/files/file_parts.h"

#include <algorithm>
#include <set>

#include "base/block_hash.h"
#include "base/text.h"
#include "ledger/loaded_parts.h"

namespace lakeload {
namespace {

bool ChoosesParts(const SqlOption& option) {
  return EqualsIgnoreCase(option.key.text, "dataAddress") || EqualsIgnoreCase(option.key.text, "archivePathFilter");
}

// False for an expression with a value of its own.
bool Describe(const Expr& expr, std::string& text) {
  if (expr.kind == ExprKind::kLiteral || expr.query || expr.clauses) return false;
  text += Format("({} {} {} {}", std::to_underlying(expr.kind), expr.name, Join(expr.path, "."), expr.type.ToSql());
  const bool is_plain = std::ranges::all_of(expr.children, [&](const Expr& child) { return Describe(child, text); });
  text += ')';
  return is_plain;
}

bool WasChosenOtherwise(const LoadRequest& request, const LoadedParts& before) {
  return before.has_restored || std::ranges::any_of(before.selections, [&](const std::string& selection) {
           return selection != request.loader.selection;
         });
}

// All rows of a file go together, as a workbook's sheets have one path. Those that this statement would have loaded
// in the same way can be put back in the same commit.
bool RestoresOtherParts(const LoadRequest& request, const LoadedParts& before) {
  return !request.force && !request.recipe.empty() && request.recipe == before.recipe;
}

}  // namespace

std::string SelectionOf(std::span<const SqlOption> options) {
  std::vector<std::string> settings;
  for (const SqlOption& option : options) {
    if (ChoosesParts(option)) settings.push_back(Format("{}={}", ToLower(option.key.text), option.value.text));
  }
  std::ranges::sort(settings);
  return Join(settings, "\n");
}

uint64_t ReadingOf(FileFormat format, std::span<const SqlOption> options) {
  std::set<std::string> settings = {std::string(FormatName(format))};
  for (const SqlOption& option : options) settings.insert(Format("{}={}", ToLower(option.key.text), option.value.text));
  return HashBlock(Join(std::vector(std::from_range, settings), "\n"));
}

std::string RecipeOf(const CopyIntoStatement& statement) {
  std::string text = Format("{} {}", ToLower(statement.file_format.text), statement.by_position);
  for (const Identifier& column : statement.columns) text += Format(" {}", QuoteName(column.text));
  for (const SelectItem& item : statement.select) {
    if (!Describe(item.expr, text)) return "";
    for (const Identifier& alias : item.aliases) text += QuoteName(alias.text);
  }
  if (statement.where && !Describe(*statement.where, text)) return "";
  std::set<std::string> settings;
  for (const SqlOption& option : statement.format_options) {
    const std::string& value = option.value.text;
    if (!ChoosesParts(option)) {
      settings.insert(Format("{}={}", ToLower(option.key.text), value));
    } else if (value.find_first_of("!:") != std::string::npos) {
      // The range, without its sheet.
      settings.insert(value.substr(value.rfind('!') + 1));
    }
  }
  for (const std::string& setting : settings) text += Format("\n{}", setting);
  return Format("{:016x}", HashBlock(text));
}

bool PlanParts(const LoadRequest& request, const KnownFile& known, SourceFile& file) {
  std::vector<FilePart> loaded;
  std::vector<FilePart> replaced;
  if (request.Extends(known)) {
    loaded = LoadedParts::Parse(known.entry->parts).parts;
  } else if (request.Replaces(known)) {
    LoadedParts before = LoadedParts::Parse(known.entry->parts);
    if (WasChosenOtherwise(request, before) && RestoresOtherParts(request, before)) replaced = std::move(before.parts);
  }
  Sequel sequel{std::move(loaded), std::move(replaced)};
  if (known.growth) {
    sequel.loaded_bytes = known.growth->begin;
    sequel.end = known.growth->end;
    sequel.fingerprint = known.growth->tail_fingerprint;
  }
  const bool differs = sequel != (file.sequel ? *file.sequel : Sequel());
  if (differs) file.sequel = std::make_shared<const Sequel>(sequel);
  return differs;
}

bool DropsOtherParts(const LoadRequest& request, const KnownFile& known) {
  if (!request.Replaces(known)) return false;
  const LoadedParts before = LoadedParts::Parse(known.entry->parts);
  return WasChosenOtherwise(request, before) && !RestoresOtherParts(request, before);
}

std::string PartsAfterLoad(const LoadRequest& request, const KnownFile& known,
                           const std::optional<std::vector<FilePart>>& read) {
  const bool keeps_rows = known.entry && !request.Replaces(known);
  // An entry without parts stands for all of them, and that holds for as long as its rows stay.
  if (keeps_rows ? known.entry->parts.empty() : !read) return "";
  LoadedParts after = keeps_rows ? LoadedParts::Parse(known.entry->parts) : LoadedParts{.recipe = request.recipe};
  after.has_restored |= known.file->sequel && !known.file->sequel->replaced_parts.empty();
  after.extends = request.Extends(known);
  after.earlier = after.extends ? after.parts.size() : 0;
  const std::set<FilePart> held(std::from_range, after.parts);
  for (const FilePart& part : read.value_or(std::vector<FilePart>())) {
    if (!held.contains(part)) after.parts.push_back(part);
    if (after.recipe != request.recipe) after.recipe.clear();
  }
  if (!std::ranges::contains(after.selections, request.loader.selection))
    after.selections.push_back(request.loader.selection);
  return after.ToText();
}

}  // namespace lakeload
