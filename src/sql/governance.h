#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sql/expr.h"
#include "sql/object_kind.h"

namespace lakeload {

/// `key = value`. A number or a truth value is given as its text. No key occurs twice in a list.
struct SqlOption {
  StringLiteral key;
  StringLiteral value;
};

/// The statements about who may do what.
struct GovernanceStatement {
  struct Grant {
    bool revokes = false;
    /// In upper case, with a space between words.
    std::vector<Identifier> privileges;
    std::vector<Identifier> principals;
  };
  struct ShowGrants {
    std::optional<Identifier> principal;
  };
  struct SetOwner {
    Identifier owner;
  };
  /// Of the user or group that `name` names.
  struct ChangePrincipal {
    enum class Action : uint8_t { kCreate, kDrop, kAddMembers, kRemoveMembers };

    Action action = Action::kCreate;
    bool is_group = false;
    std::vector<Identifier> members;
  };
  struct ShowPrincipals {
    bool groups = false;
  };
  /// CREATE or ALTER. The values are secrets.
  struct SetCredential {
    bool alters = false;
    std::vector<SqlOption> keys;
    std::string comment;
  };
  /// CREATE or, without a type, ALTER. The values may be secrets.
  struct SetConnection {
    std::optional<Identifier> type;
    std::vector<SqlOption> options;
    std::string comment;
  };
  /// CREATE or ALTER of a secret scope.
  struct SetSecrets {
    bool alters = false;
    std::vector<SqlOption> set;
    std::vector<StringLiteral> unset;
    std::string comment;
  };
  struct CreateLocation {
    StringLiteral url;
    std::optional<Identifier> credential;
    std::string queue;
    std::string comment;
  };
  /// SHOW or, with a name, DESCRIBE of locations, credentials, connections or secret scopes.
  struct Show {};
  /// Sets or unsets tags, or the properties of a catalog, schema or view.
  struct ChangeAttributes {
    bool are_tags = true;
    /// Of a table's column, rather than of the table.
    std::optional<Identifier> column;
    std::vector<SqlOption> set;
    std::vector<StringLiteral> unset;
  };

  ObjectKind kind = ObjectKind::kTable;
  QualifiedName name;
  /// IF EXISTS or IF NOT EXISTS.
  bool is_tolerant = false;
  std::variant<Grant, ShowGrants, SetOwner, ChangePrincipal, ShowPrincipals, SetCredential, SetConnection, SetSecrets,
               CreateLocation, Show, ChangeAttributes>
      form;
};

}  // namespace lakeload
