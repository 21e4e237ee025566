#include <array>

#include "base/text.h"
#include "sql/parse/table_grammar.h"

namespace lakeload {
namespace {

using Governance = GovernanceStatement;
using Action = Governance::ChangePrincipal::Action;

constexpr auto kSecurables = std::to_array<std::pair<std::string_view, ObjectKind>>({
    {"CATALOG", ObjectKind::kCatalog},
    {"SCHEMA", ObjectKind::kSchema},
    {"DATABASE", ObjectKind::kSchema},
    {"TABLE", ObjectKind::kTable},
    {"VIEW", ObjectKind::kTable},
    {"MATERIALIZED VIEW", ObjectKind::kTable},
    {"STREAMING TABLE", ObjectKind::kTable},
    {"VOLUME", ObjectKind::kVolume},
    {"EXTERNAL LOCATION", ObjectKind::kLocation},
    {"STORAGE CREDENTIAL", ObjectKind::kCredential},
    {"CONNECTION", ObjectKind::kConnection},
    {"SECRET SCOPE", ObjectKind::kSecretScope},
    {"INGESTION PIPELINE", ObjectKind::kIngestionPipeline},
    {"METASTORE", ObjectKind::kMetastore},
});

Status ParseSecurable(TokenCursor& in, Governance& statement) {
  for (const auto& [phrase, kind] : kSecurables) {
    if (!in.Accept(phrase)) continue;
    statement.kind = kind;
    break;
  }
  if (statement.kind != ObjectKind::kMetastore) statement.name = TRY(in.DottedName());
  return {};
}

Result<Identifier> ParsePrincipal(TokenCursor& in) {
  if (!in.AtString()) return in.Name();
  const StringLiteral name = TRY(in.String());
  return Identifier{name.text, name.span};
}

Result<Identifier> ParsePrivilege(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  std::vector<std::string> words = {TRY(in.Name()).text};
  while (in.AtName() && !in.PeekIs(0, {"ON"})) words.push_back(TRY(in.Name()).text);
  return Identifier{ReplaceAll(ToUpper(Join(words, " ")), "_", " "), in.SpanFrom(mark)};
}

Result<Statement> ParseGrant(TokenCursor& in, bool revokes) {
  Governance statement{.form = Governance::Grant{revokes, TRY(in.List(ParsePrivilege))}};
  auto& grant = std::get<Governance::Grant>(statement.form);
  TRY(in.Expect("ON"));
  TRY(ParseSecurable(in, statement));
  TRY(in.Expect(revokes ? "FROM" : "TO"));
  grant.principals = TRY(in.List(ParsePrincipal));
  return statement;
}

Result<Statement> ParseShowGrants(TokenCursor& in) {
  Governance statement{.form = Governance::ShowGrants{}};
  auto& show = std::get<Governance::ShowGrants>(statement.form);
  if (!in.PeekIs(0, {"ON"})) show.principal = TRY(ParsePrincipal(in));
  TRY(in.Expect("ON"));
  TRY(ParseSecurable(in, statement));
  return statement;
}

bool EndsInOwner(const TokenCursor& in) {
  constexpr size_t kMostTokensBefore = 12;
  for (size_t ahead = 3; ahead < kMostTokensBefore; ++ahead) {
    if (in.PeekIs(ahead, {"OWNER"}) && in.PeekIs(ahead + 1, {"TO"})) return !in.PeekIs(ahead - 1, {"COLUMN", "."});
  }
  return false;
}

Result<Statement> ParseSetOwner(TokenCursor& in) {
  Governance statement{.form = Governance::SetOwner{}};
  TRY(ParseSecurable(in, statement));
  in.Accept("SET");
  TRY(in.Expect("OWNER TO"));
  statement.form = Governance::SetOwner{TRY(ParsePrincipal(in))};
  return statement;
}

Result<Statement> ParsePrincipalChange(TokenCursor& in, Action action, bool is_group) {
  Governance statement{.is_tolerant = in.Accept(action == Action::kCreate ? "IF NOT EXISTS" : "IF EXISTS"),
                       .form = Governance::ChangePrincipal{action, is_group}};
  const Identifier name = TRY(ParsePrincipal(in));
  statement.name = {{name.text}, name.span};
  auto& change = std::get<Governance::ChangePrincipal>(statement.form);
  if (action == Action::kAddMembers && !in.Accept("ADD")) {
    if (!in.Accept("REMOVE") && !in.Accept("DROP")) return in.Unexpected();
    change.action = Action::kRemoveMembers;
  }
  if (action == Action::kDrop || (action == Action::kCreate && !(is_group && in.Accept("WITH")))) return statement;
  if (!in.PeekIs(0, {"USER", "GROUP"})) return in.Unexpected("USER or GROUP");
  while (in.Accept("USER") || in.Accept("GROUP")) change.members.append_range(TRY(in.List(ParsePrincipal)));
  return statement;
}

Result<std::string> ParseComment(TokenCursor& in) { return in.Accept("COMMENT") ? TRY(in.String()).text : ""; }

Result<Statement> ParseCredential(TokenCursor& in, bool alters) {
  Governance statement{.kind = ObjectKind::kCredential,
                       .is_tolerant = !alters && in.Accept("IF NOT EXISTS"),
                       .form = Governance::SetCredential{}};
  statement.name = TRY(in.DottedName());
  TRY(in.Expect("WITH"));
  auto& credential = statement.form.emplace<Governance::SetCredential>(alters, TRY(ParseSecretOptions(in)));
  if (!alters) credential.comment = TRY(ParseComment(in));
  return statement;
}

Result<Statement> ParseConnection(TokenCursor& in, bool alters) {
  Governance statement{.kind = ObjectKind::kConnection,
                       .is_tolerant = !alters && in.Accept("IF NOT EXISTS"),
                       .form = Governance::SetConnection{}};
  statement.name = TRY(in.DottedName());
  auto& connection = std::get<Governance::SetConnection>(statement.form);
  if (!alters) {
    TRY(in.Expect("TYPE"));
    connection.type = TRY(in.Name());
  }
  TRY(in.Expect("OPTIONS"));
  connection.options = TRY(ParseSecretOptions(in));
  if (!alters) connection.comment = TRY(ParseComment(in));
  return statement;
}

Result<Statement> ParseSecretScope(TokenCursor& in, bool alters) {
  Governance statement{.kind = ObjectKind::kSecretScope,
                       .is_tolerant = !alters && in.Accept("IF NOT EXISTS"),
                       .form = Governance::SetSecrets{alters}};
  statement.name = TRY(in.DottedName());
  auto& secrets = std::get<Governance::SetSecrets>(statement.form);
  if (!alters) {
    secrets.comment = TRY(ParseComment(in));
  } else if (in.Accept("UNSET SECRETS")) {
    secrets.unset = TRY(in.ListInParentheses(ParseOptionKey));
  } else {
    TRY(in.Expect("SET SECRETS"));
    secrets.set = TRY(ParseSecretOptions(in));
  }
  return statement;
}

Result<Statement> ParseLocation(TokenCursor& in) {
  Governance statement{
      .kind = ObjectKind::kLocation, .is_tolerant = in.Accept("IF NOT EXISTS"), .form = Governance::CreateLocation{}};
  statement.name = TRY(in.DottedName());
  TRY(in.Expect("URL"));
  auto& location = statement.form.emplace<Governance::CreateLocation>(TRY(in.String()));
  if (in.Accept("WITH (")) {
    in.Accept("STORAGE");
    TRY(in.Expect("CREDENTIAL"));
    location.credential = TRY(in.Name());
    TRY(in.Expect(")"));
  }
  if (in.Accept("FILE EVENTS QUEUE")) location.queue = TRY(in.String()).text;
  location.comment = TRY(ParseComment(in));
  return statement;
}

Result<Statement> ParseDescription(TokenCursor& in, ObjectKind kind) {
  return Governance{.kind = kind, .name = TRY(in.DottedName()), .form = Governance::Show()};
}

// `'key' = 'value'`, or a key alone.
Result<SqlOption> ParseTag(TokenCursor& in) {
  SqlOption tag{TRY(ParseOptionKey(in))};
  if (in.Accept("=")) tag.value = TRY(ParseOptionKey(in));
  return tag;
}

// After SET TAG ON or UNSET TAG ON.
Result<Statement> ParseTagOn(TokenCursor& in, bool unsets) {
  Governance statement{.form = Governance::ChangeAttributes()};
  auto& change = std::get<Governance::ChangeAttributes>(statement.form);
  const bool is_column = in.Accept("COLUMN");
  TRY(ParseSecurable(in, statement));
  if (is_column) {
    if (statement.name.parts.size() < 2) return in.Unexpected("`.` and the column's name");
    change.column = {statement.name.parts.back(), statement.name.span};
    statement.name.parts.pop_back();
  }
  if (unsets) {
    change.unset.push_back(TRY(ParseOptionKey(in)));
  } else {
    change.set.push_back(TRY(ParseTag(in)));
  }
  return statement;
}

}  // namespace

Result<std::optional<GovernanceStatement>> AcceptAttributeChange(TokenCursor& in, ObjectKind kind,
                                                                 const QualifiedName& name, bool has_properties) {
  Governance::ChangeAttributes change;
  const size_t verb = in.PeekIs(1, {"COLUMN"}) ? 3 : 2;
  if (in.PeekIs(0, {"ALTER", "CHANGE"}) && in.PeekIs(verb, {"SET", "UNSET"}) && in.PeekIs(verb + 1, {"TAGS"})) {
    for (size_t word = 1; word < verb; ++word) in.Take();
    change.column = TRY(in.Name());
  }
  change.are_tags = !has_properties || !in.PeekIs(1, {"DBPROPERTIES", "PROPERTIES", "TBLPROPERTIES"});
  if (in.Accept("SET TAGS")) {
    change.set = TRY(in.ListInParentheses(ParseTag));
  } else if (in.Accept("UNSET TAGS")) {
    change.unset = TRY(in.ListInParentheses(ParseOptionKey));
  } else if (!change.are_tags && in.Accept("SET")) {
    in.Take();
    change.set = TRY(ParseTableProperties(in));
  } else if (!change.are_tags && in.Accept("UNSET")) {
    in.Take();
    in.Accept("IF EXISTS");
    change.unset = TRY(in.ListInParentheses(ParseOptionKey));
  } else if (in.PeekIs(0, {"ENABLE", "DISABLE", "INHERIT"}) && in.PeekIs(1, {"PREDICTIVE"})) {
    // Nothing is optimized unasked, so there is nothing to change.
    in.Take();
    TRY(in.Expect("PREDICTIVE OPTIMIZATION"));
  } else {
    return std::nullopt;
  }
  return Governance{.kind = kind, .name = name, .form = std::move(change)};
}

std::optional<Result<Statement>> AcceptGovernance(TokenCursor& in) {
  if (in.Accept("GRANT")) return ParseGrant(in, false);
  if (in.Accept("REVOKE")) return ParseGrant(in, true);
  if (in.PeekIs(0, {"ALTER"}) && EndsInOwner(in) && in.Accept("ALTER")) return ParseSetOwner(in);
  // Only a whole phrase is taken, so that the other statements keep their own errors.
  const auto accept = [&](std::string_view phrase) {
    const std::vector<std::string_view> words = Split(phrase, ' ');
    return in.PeekIs(0, {words[0]}) && in.PeekIs(1, {words[1]}) && in.AcceptUnlisted(phrase);
  };
  if (accept("SHOW GRANTS") || accept("SHOW GRANT")) return ParseShowGrants(in);
  if (in.PeekIs(2, {"ON"}) && accept("SET TAG ON")) return ParseTagOn(in, /*unsets=*/false);
  if (accept("UNSET TAG ON")) return ParseTagOn(in, /*unsets=*/true);
  if (accept("SHOW USERS")) return Governance{.form = Governance::ShowPrincipals{false}};
  if (accept("SHOW GROUPS")) return Governance{.form = Governance::ShowPrincipals{true}};
  if (accept("CREATE USER")) return ParsePrincipalChange(in, Action::kCreate, false);
  if (accept("CREATE GROUP")) return ParsePrincipalChange(in, Action::kCreate, true);
  if (accept("DROP USER")) return ParsePrincipalChange(in, Action::kDrop, false);
  if (accept("DROP GROUP")) return ParsePrincipalChange(in, Action::kDrop, true);
  if (accept("ALTER GROUP")) return ParsePrincipalChange(in, Action::kAddMembers, true);
  if (accept("CREATE STORAGE CREDENTIAL")) return ParseCredential(in, false);
  if (accept("ALTER STORAGE CREDENTIAL")) return ParseCredential(in, true);
  if (accept("CREATE CONNECTION")) return ParseConnection(in, false);
  if (accept("ALTER CONNECTION")) return ParseConnection(in, true);
  if (accept("CREATE SECRET SCOPE")) return ParseSecretScope(in, false);
  if (accept("ALTER SECRET SCOPE")) return ParseSecretScope(in, true);
  if (accept("SHOW SECRET SCOPES")) return Governance{.kind = ObjectKind::kSecretScope, .form = Governance::Show()};
  if (accept("SHOW SECRETS IN")) return ParseDescription(in, ObjectKind::kSecretScope);
  if (accept("SHOW CONNECTIONS")) return Governance{.kind = ObjectKind::kConnection, .form = Governance::Show()};
  if (in.AtName(2) && (accept("DESCRIBE CONNECTION") || accept("DESC CONNECTION")))
    return ParseDescription(in, ObjectKind::kConnection);
  if (in.PeekIs(2, {"LOCATION"}) && accept("CREATE EXTERNAL LOCATION")) return ParseLocation(in);
  if (accept("SHOW EXTERNAL LOCATIONS")) return Governance{.kind = ObjectKind::kLocation, .form = Governance::Show()};
  if (accept("SHOW STORAGE CREDENTIALS"))
    return Governance{.kind = ObjectKind::kCredential, .form = Governance::Show()};
  if (!in.PeekIs(0, {"DESCRIBE", "DESC"}) || !in.AtName(3)) return std::nullopt;
  const bool is_location = in.PeekIs(1, {"EXTERNAL"}) && in.PeekIs(2, {"LOCATION"});
  if (!is_location && !(in.PeekIs(1, {"STORAGE"}) && in.PeekIs(2, {"CREDENTIAL"}))) return std::nullopt;
  for (int word = 0; word < 3; ++word) in.Take();
  return ParseDescription(in, is_location ? ObjectKind::kLocation : ObjectKind::kCredential);
}

}  // namespace lakeload
