#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/principals.h"
#include "catalog/secret_scopes.h"
#include "catalog/secrets.h"
#include "cloud/sftp_settings.h"
#include "commands/catalog/connections.h"
#include "commands/catalog/storage_access.h"
#include "commands/catalog/tags.h"
#include "commands/commands.h"
#include "commands/flows/definition.h"
#include "commands/ingestion/statements.h"
#include "plan/bind/information_schema.h"
#include "storage/path.h"

namespace lakeload {
namespace {

using Governance = GovernanceStatement;

class Governor {
 public:
  Governor(const CommandContext& context, const Governance& statement) : context_(context), statement_(statement) {}

  Result<CommandResult> operator()(const Governance::Grant& grant) {
    const CatalogObject object = TRY(Managed());
    const std::vector<std::string> known = PrivilegesOn(object.kind);
    for (const Identifier& privilege : grant.privileges) {
      if (std::ranges::contains(known, privilege.text)) continue;
      return context_.source.FailAt(privilege.span, "INVALID_PRIVILEGE", "{} is no privilege on a {}. It has {}.",
                                    privilege.text, KindName(object.kind), Join(known, ", "));
    }
    std::vector<GrantRecord> records;
    for (const Identifier& principal : grant.principals) {
      const std::string name = TRY(Known(principal, /*may_create=*/!grant.revokes));
      for (const Identifier& privilege : grant.privileges)
        records.push_back({object.kind, NameKey(object.name), name, privilege.text});
    }
    TRY(principals_.Change(records, grant.revokes));
    return CommandResult();
  }

  Result<CommandResult> operator()(const Governance::ShowGrants& show) {
    const CatalogObject object = TRY(show.principal && ToLower(show.principal->text) != who_ ? Managed() : Object());
    std::optional<std::set<std::string>> wanted;
    if (show.principal) wanted = TRY(principals_.Identities(ToLower(show.principal->text)));

    CommandResult result{TextColumns({"Principal", "ActionType", "ObjectType", "ObjectKey"})};
    for (const GrantRecord& grant : TRY(ShownGrants(resolver_, object))) {
      if (!wanted || wanted->contains(grant.principal))
        result.rows.push_back({grant.principal, grant.privilege, ToUpper(KindName(grant.kind)), grant.object});
    }
    return result;
  }

  Result<CommandResult> operator()(const Governance::SetOwner& change) {
    CatalogObject object = TRY(Managed());
    object.owner = TRY(Known(change.owner, /*may_create=*/true));
    bool has_query = object.view.has_value();
    if (object.kind == ObjectKind::kTable && !has_query)
      has_query =
          RefreshedKindOf(TRY(OpenTable(context_, statement_.name, Use::kManage)).snapshot.metadata()).has_value();
    // The query runs with its owner's rights.
    if (has_query && !TRY(authority_.IdentitiesOf(who_))->contains(object.owner))
      TRY(authority_.RequireAdministrator(who_,
                                          "give what holds a query to someone else than themselves or their group"));
    TRY(catalog_.Update(object.name, object));
    return CommandResult();
  }

  Result<CommandResult> operator()(const Governance::ChangePrincipal& change) {
    using enum Governance::ChangePrincipal::Action;
    TRY(authority_.RequireAdministrator(who_, "change users and groups"));
    const std::string name = ToLower(statement_.name.parts[0]);
    const std::string_view kind = change.is_group ? "group" : "user";
    if (change.action == kCreate && !TRY(principals_.Create(name, change.is_group))) {
      if (statement_.is_tolerant) return CommandResult();
      return At(Fail("PRINCIPAL_ALREADY_EXISTS", "There is a user or group {} already.", QuoteName(name)));
    }
    if (TRY(principals_.IsGroup(name)) != change.is_group) {
      if (statement_.is_tolerant && change.action != kCreate) return CommandResult();
      return At(Fail("PRINCIPAL_DOES_NOT_EXIST", "There is no {} {}.", kind, QuoteName(name)));
    }
    if (change.action == kDrop) TRY(principals_.Drop(name));
    const bool adds = change.action != kRemoveMembers;
    for (const Identifier& member : change.members) TRY(principals_.SetMember(name, TRY(Known(member, adds)), adds));
    return CommandResult();
  }

  Result<CommandResult> operator()(const Governance::ShowPrincipals& show) {
    CommandResult result{TextColumns({"name"})};
    for (const std::string& name : TRY(principals_.List(show.groups))) result.rows.push_back({name});
    return result;
  }

  Result<CommandResult> operator()(const Governance::SetCredential& credential) {
    const CloudAccess keys = TRY(context_.source.At(statement_.name.span, KeysOf(credential.keys)));
    if (!keys.gcp_key.empty())
      TRY(authority_.RequireAdministrator(who_, "store a key of Google's, which names the server that checks it"));
    if (credential.alters)
      return StoreSecret(catalog_.warehouse(), TRY(Managed()).credential, keys).transform([] {
        return CommandResult();
      });
    TRY(authority_.Require(who_, ObjectKind::kMetastore, {}, "CREATE STORAGE CREDENTIAL"));
    return CreateWithSecret(credential.comment,
                            [&](const std::string& id) { return StoreSecret(catalog_.warehouse(), id, keys); });
  }

  Result<CommandResult> operator()(const Governance::SetConnection& set) {
    const auto store = [&](const std::string& id, std::string_view type) -> Status {
      return StoreConnection(catalog_.warehouse(), id,
                             TRY(context_.source.At(statement_.name.span, ConnectionOf(resolver_, type, set.options))));
    };
    if (set.type) {
      TRY(authority_.Require(who_, ObjectKind::kMetastore, {}, "CREATE CONNECTION"));
      return CreateWithSecret(set.comment, [&](const std::string& id) { return store(id, set.type->text); });
    }
    // No old option stays, or its password could be sent to a new host.
    const CatalogObject object = TRY(Managed());
    TRY(store(object.credential, TRY(ReadConnection(catalog_.warehouse(), object)).type));
    return CommandResult();
  }

  Result<CommandResult> operator()(const Governance::SetSecrets& secrets) {
    if (!secrets.alters) {
      TRY(authority_.Require(who_, ObjectKind::kMetastore, {}, "CREATE SECRET SCOPE"));
      return CreateWithSecret(secrets.comment, [](const std::string&) { return Status(); });
    }
    const CatalogObject scope = TRY(Object());
    TRY(authority_.Require(who_, scope.kind, scope.name, "WRITE SECRET"));
    std::map<std::string, std::optional<std::string>> changes;
    for (const auto& [key, value] : secrets.set) changes[ToLower(key.text)] = value.text;
    for (const StringLiteral& key : secrets.unset) changes[ToLower(key.text)];
    TRY(ChangeScopeValues(catalog_.warehouse(), scope.credential, changes));
    return CommandResult();
  }

  Result<CommandResult> operator()(const Governance::CreateLocation& location) {
    TRY(authority_.Require(who_, ObjectKind::kMetastore, {}, "CREATE EXTERNAL LOCATION"));
    CatalogObject object = TRY(New(location.comment));
    object.external = true;
    object.queue = location.queue;
    object.location = TRY(context_.source.At(location.url.span, catalog_.storage().Canonical(location.url.text)));
    if (object.location.starts_with(kSftpScheme))
      return At(Fail("UNSUPPORTED_STORAGE", "An SFTP server is no external location. Grant USE CONNECTION instead."));
    if (!location.credential || !IsUrl(object.location))
      TRY(authority_.RequireAdministrator(who_, "open a local folder, or a bucket with the server's own credentials"));
    if (!location.queue.empty()) TRY(authority_.RequireAdministrator(who_, "name a queue"));
    if (location.credential) {
      const CatalogObject credential = TRY(context_.source.At(
          location.credential->span, resolver_.Get(ObjectKind::kCredential, {{location.credential->text}})));
      TRY(authority_.Require(who_, ObjectKind::kCredential, credential.name, "CREATE EXTERNAL LOCATION"));
      if (!IsUrl(object.location)) return At(Fail("INVALID_PARAMETER_VALUE", "A local folder takes no credential."));
      TRY(TRY(ReadSecret(catalog_.warehouse(), credential.credential)).CheckFits(CloudUrl::Of(object.location).cloud));
      object.credential = credential.name[0];
    }
    return Created(object, catalog_.Create(object));
  }

  Result<CommandResult> operator()(const Governance::Show& /*show*/) {
    if (statement_.kind == ObjectKind::kSecretScope && !statement_.name.parts.empty()) {
      CommandResult keys{TextColumns({"key"})};
      for (const std::string& key : TRY(ListScopedSecrets(resolver_, NameKey(statement_.name.parts))))
        keys.rows.push_back({key});
      return keys;
    }
    const std::vector<CatalogObject> objects =
        statement_.name.parts.empty() ? TRY(resolver_.List(statement_.kind, {})) : std::vector{TRY(Object())};
    if (statement_.kind == ObjectKind::kConnection) return DescribeConnections(catalog_, objects);
    if (statement_.kind == ObjectKind::kIngestionPipeline) return DescribeIngestionPipelines(catalog_, objects);
    const bool is_location = statement_.kind == ObjectKind::kLocation;
    CommandResult result{is_location
                             ? TextColumns({"name", "url", "credential_name", "file_events_queue", "owner", "comment"})
                             : TextColumns({"name", "owner", "comment"})};
    for (const CatalogObject& object : objects) {
      result.rows.push_back(is_location ? Row{object.name[0], object.location, object.credential, object.queue,
                                              object.owner, object.comment}
                                        : Row{object.name[0], object.owner, object.comment});
    }
    return result;
  }

  Result<CommandResult> operator()(const Governance::ChangeAttributes& change) {
    return ApplyAttributeChange(context_, statement_, change).transform([] { return CommandResult(); });
  }

 private:
  [[nodiscard]] Failure At(const Failure& failure) const {
    return context_.source.Locate(statement_.name.span, failure.error());
  }

  [[nodiscard]] Result<CatalogObject> Object() const {
    if (statement_.kind == ObjectKind::kMetastore) return CatalogObject{.kind = ObjectKind::kMetastore};
    return context_.source.At(statement_.name.span, resolver_.GetVisible(statement_.kind, statement_.name));
  }

  Result<CatalogObject> Managed() {
    if (statement_.kind == ObjectKind::kMetastore) {
      TRY(authority_.RequireAdministrator(who_, "manage the metastore"));
      return Object();
    }
    return context_.source.At(statement_.name.span, resolver_.GetManaged(statement_.kind, statement_.name));
  }

  // An administrator may name a user who is still to come.
  Result<std::string> Known(const Identifier& principal, bool may_create) {
    std::string name = ToLower(principal.text);
    if (TRY(principals_.IsGroup(name))) return name;
    if (!may_create || !TRY(authority_.IsAdministrator(who_)))
      return context_.source.FailAt(principal.span, "PRINCIPAL_DOES_NOT_EXIST", "There is no user or group {}.",
                                    QuoteName(name));
    TRY(context_.source.At(principal.span, principals_.Create(name, false)));
    context_.monitor.Notice(Format("Created the user {}.", QuoteName(name)));
    return name;
  }

  [[nodiscard]] Result<CatalogObject> New(const std::string& comment) const {
    return CatalogObject{
        .kind = statement_.kind,
        .name = TRY(context_.source.At(statement_.name.span, resolver_.Qualify(statement_.kind, statement_.name))),
        .comment = comment,
        .owner = who_};
  }

  Result<CommandResult> CreateWithSecret(const std::string& comment,
                                         const std::function<Status(const std::string& id)>& store) {
    CatalogObject object = TRY(New(comment));
    object.credential = NewUuid();
    TRY(store(object.credential));
    const Result<bool> created = catalog_.Create(object);
    if (created != true) TRY(DeleteSecret(catalog_.warehouse(), object.credential));
    return Created(object, created);
  }

  [[nodiscard]] Result<CommandResult> Created(const CatalogObject& object, Result<bool> created) const {
    if (TRY(context_.source.At(statement_.name.span, std::move(created))) || statement_.is_tolerant)
      return CommandResult();
    return At(AlreadyExists(object));
  }

  const CommandContext& context_;
  const Governance& statement_;
  const Resolver& resolver_ = context_.resolver;
  Catalog& catalog_ = resolver_.catalog();
  Authority& authority_ = resolver_.authority();
  const std::string& who_ = resolver_.principal();
  Principals principals_{catalog_};
};

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const GovernanceStatement& statement) {
  return std::visit(Governor(context, statement), statement.form);
}

}  // namespace lakeload
