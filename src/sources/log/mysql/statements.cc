#include "sources/log/mysql/statements.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "sql/lexer.h"
#include "types/text/text_cursor.h"

namespace lakeload::binlog {
namespace {

using enum Effect::Kind;

struct Word {
  // Without its quotes.
  std::string text;
  bool is_quoted = false;
};

// Cuts MySQL's dialect into names, strings and single symbols.
class Scanner {
 public:
  explicit Scanner(const QueryEvent& query) : query_(query), text_(query.text) {}

  std::optional<Word> Next() {
    while (SkipBlank()) continue;
    if (text_.AtEnd()) return std::nullopt;
    const char first = text_.Peek();
    if (first == '`' || first == '\'' || first == '"') return Word{TakeQuoted(first), true};
    return Word{std::string(IsInName(first) ? text_.TakeWhile(IsInName) : Take(1))};
  }

 private:
  static bool IsInName(char c) { return IsAsciiWordCharacter(c) || c == '$' || (c & 0x80) != 0; }
  std::string_view Take(size_t size) {
    return text_.TakeWhile([](char) { return true; }, size);
  }

  // The server has run what stands in /*! */, or it would have logged a plain comment.
  bool SkipBlank() {
    const std::string_view rest = text_.rest();
    if (rest.starts_with("/*!")) {
      Take(3);
      if (text_.CountDigits() >= 5) text_.TakeWhile(IsDigit, 6);
      is_in_comment_ = true;
    } else if (rest.starts_with("*/") && std::exchange(is_in_comment_, false)) {
      Take(2);
    } else if (rest.starts_with("/*")) {
      Take(std::min(rest.find("*/", 2), rest.size()) + 2);
    } else if (rest.starts_with('#') || (rest.starts_with("--") && (rest.size() == 2 || IsAsciiSpace(rest[2])))) {
      Take(rest.find('\n'));
    } else {
      return !text_.TakeWhile(IsAsciiSpace).empty();
    }
    return true;
  }

  std::string TakeQuoted(char quote) {
    const bool has_escapes = query_.has_backslash_escapes && quote != '`' && (quote != '"' || !query_.has_ansi_quotes);
    std::string text;
    for (Take(1); !text_.AtEnd(); text += Take(1)) {
      if (text_.Skip(quote)) {
        if (text_.Peek() != quote) break;
      } else if (has_escapes) {
        text_.Skip('\\');
      }
    }
    return text;
  }

  const QueryEvent& query_;
  TextCursor text_;
  bool is_in_comment_ = false;
};

// `keywords` has spaces between them.
bool IsAny(const Word& word, std::string_view keywords) {
  const auto is_this = [&](std::string_view keyword) { return EqualsIgnoreCase(word.text, keyword); };
  return !word.is_quoted && std::ranges::any_of(Split(keywords, ' '), is_this);
}

class Words {
 public:
  Words(std::span<const Word> words, std::string_view database) : rest_(words), database_(database) {}

  [[nodiscard]] bool AtEnd() const { return rest_.empty(); }
  [[nodiscard]] bool At(std::string_view keywords) const { return !AtEnd() && IsAny(rest_[0], keywords); }
  [[nodiscard]] bool Has(std::string_view keywords) const {
    return std::ranges::any_of(rest_, [&](const Word& word) { return IsAny(word, keywords); });
  }

  std::string Take() { return AtEnd() ? "" : std::exchange(rest_, rest_.subspan(1))[0].text; }
  bool Skip(std::string_view keywords) {
    if (!At(keywords)) return false;
    Take();
    return true;
  }
  bool SkipPast(std::string_view keywords) {
    while (!AtEnd() && !At(keywords)) Take();
    return Skip(keywords);
  }

  TableName TakeTable() {
    std::string first = Take();
    if (Skip(".")) return {std::move(first), Take()};
    return {std::string(database_), std::move(first)};
  }

  // Up to the next comma that is outside of parentheses.
  Words TakeClause() {
    size_t size = 0;
    for (int depth = 0; size < rest_.size() && (depth > 0 || !IsAny(rest_[size], ",")); ++size)
      depth += (IsAny(rest_[size], "(") ? 1 : 0) - (IsAny(rest_[size], ")") ? 1 : 0);
    const Words clause(std::exchange(rest_, rest_.subspan(size)).first(size), database_);
    Skip(",");
    return clause;
  }

 private:
  std::span<const Word> rest_;
  std::string_view database_;
};

// Whether the rows that are there have NULL in the columns that it defines.
bool AddsOnlyNulls(Words definition) {
  if (!definition.Skip("(")) definition.Take();
  if (definition.Has("NOT AS AUTO_INCREMENT SERIAL KEY")) return false;
  // Some servers give it a default unless it says NULL. In a list, that could be another column's.
  if (definition.Has("TIMESTAMP") && (!definition.Has("NULL") || definition.Has(","))) return false;
  while (definition.SkipPast("DEFAULT")) {
    if (!definition.At("NULL")) return false;
  }
  return true;
}

// Of one clause of ALTER TABLE. It adds the other tables that take part, and the columns that are dropped.
bool KeepsValues(Words clause, Effect& effect) {
  if (clause.Skip("RENAME")) {
    if (clause.At("INDEX KEY")) return true;
    clause.Skip("TO AS =");
    if (!clause.At("COLUMN")) effect.tables.push_back(clause.TakeTable());
    return false;
  }
  if (clause.Skip("EXCHANGE")) {
    if (clause.SkipPast("TABLE")) effect.tables.push_back(clause.TakeTable());
    return false;
  }
  if (clause.Skip("ADD")) {
    if (clause.At("INDEX KEY UNIQUE FULLTEXT SPATIAL FOREIGN CHECK CONSTRAINT PRIMARY PARTITION"))
      return !clause.Has("PRIMARY");
    clause.Skip("COLUMN");
    return AddsOnlyNulls(clause);
  }
  if (clause.Skip("DROP")) {
    if (clause.At("INDEX KEY CHECK")) return true;
    // Without a foreign key, nothing tells of the rows that it has changed.
    if (clause.At("FOREIGN CONSTRAINT PRIMARY PARTITION")) return false;
    clause.Skip("COLUMN");
    effect.dropped.push_back(clause.Take());
    return true;
  }
  if (Words engine = clause; engine.SkipPast("ENGINE")) {
    engine.Skip("=");
    if (!EqualsIgnoreCase(engine.Take(), "InnoDB")) return false;
  }
  return clause.At(
      "ALTER ALGORITHM LOCK COMMENT AUTO_INCREMENT ENGINE FORCE ROW_FORMAT KEY_BLOCK_SIZE ENABLE DISABLE ANALYZE "
      "OPTIMIZE STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES DEFAULT CHARACTER CHARSET COLLATE");
}

Effect EffectOfAlter(Words words) {
  Effect effect{kDropsColumns, {words.TakeTable()}};
  while (!words.AtEnd()) {
    if (!KeepsValues(words.TakeClause(), effect)) effect.kind = kRedefines;
  }
  if (effect.kind == kRedefines) return {kRedefines, effect.tables};
  return effect.dropped.empty() ? Effect() : effect;
}

// Of DROP or RENAME.
Effect EffectOfRemoval(Words words) {
  const bool is_database = words.Skip("DATABASE SCHEMA");
  if (!is_database && !words.Skip("TABLE TABLES")) return {};
  if (words.Skip("IF")) words.Skip("EXISTS");
  if (is_database) return {.kind = kDropsDatabase, .dropped = {words.Take()}};
  Effect effect{kRedefines, {words.TakeTable()}};
  while (words.Skip(", TO")) effect.tables.push_back(words.TakeTable());
  return effect;
}

}  // namespace

Effect EffectOf(const QueryEvent& query) {
  Scanner scanner(query);
  const Word verb = scanner.Next().value_or(Word());
  // A table that is created was dropped or renamed before, or was there and is left alone.
  if (IsAny(verb, "BEGIN COMMIT SAVEPOINT RELEASE CREATE GRANT REVOKE SET FLUSH ANALYZE OPTIMIZE REPAIR")) return {};
  if (IsAny(verb, "ROLLBACK")) return {kRollsBack};
  if (!IsAny(verb, "XA TRUNCATE ALTER DROP RENAME")) return {kWrites};
  std::vector<Word> all;
  while (std::optional<Word> word = scanner.Next()) all.push_back(*std::move(word));
  Words words(all, query.database);
  if (IsAny(verb, "XA")) return {words.At("START BEGIN") ? kStartsXa : kNone};
  if (IsAny(verb, "ALTER")) return words.Skip("TABLE") ? EffectOfAlter(words) : Effect();
  if (!IsAny(verb, "TRUNCATE")) return EffectOfRemoval(words);
  words.Skip("TABLE");
  return {kTruncates, {words.TakeTable()}};
}

}  // namespace lakeload::binlog
