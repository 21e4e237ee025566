
#include "sql/parse/grammar.h"

namespace lakeload {
namespace {

Status ParseSourcePath(TokenCursor& in, CopyIntoStatement& copy) {
  copy.source = TRY(in.String());
  copy.source_access = TRY(ParseStorageAccess(in));
  return {};
}

Status ParseInput(TokenCursor& in, CopyIntoStatement& copy) {
  if (!in.Accept("( SELECT")) return ParseSourcePath(in, copy);
  TRY(in.Refuse({"DISTINCT"}));
  copy.select = TRY(ParseSelectList(in));
  TRY(in.Expect("FROM"));
  TRY(ParseSourcePath(in, copy));
  if (in.Accept("WHERE")) copy.where = TRY(ParseExpr(in));
  if (in.PeekIs(0, {"GROUP", "HAVING", "QUALIFY", "ORDER", "LIMIT", "JOIN", "UNION"})) {
    return in.source().FailAt(in.Peek().span, "COPY_INTO_UNSUPPORTED_FEATURE",
                              "The query of COPY INTO is only SELECT ... FROM 'path' [WHERE ...]; it cannot have {}.",
                              ToUpper(in.PeekText()));
  }
  return in.Expect(")");
}

Result<CopyIntoStatement::Validate> ParseValidate(TokenCursor& in, uint32_t mark) {
  std::optional<int64_t> rows;
  if (in.Peek().kind == TokenKind::kNumber || in.PeekIs(0, {"-"})) {
    const bool negative = in.AcceptUnlisted("-");
    rows = TRY(in.WholeNumber());
    TRY(in.Expect("ROWS"));
    if (negative || rows == 0) {
      return in.source().FailAt(in.SpanFrom(mark), "COPY_INTO_SYNTAX_ERROR.VALIDATE_INVALID_ROWS",
                                "VALIDATE needs at least 1 row.");
    }
  } else {
    in.Accept("ALL");
  }
  return CopyIntoStatement::Validate{in.SpanFrom(mark), rows};
}

Result<std::vector<StringLiteral>> ParseFiles(TokenCursor& in) {
  in.Accept("=");
  std::vector<StringLiteral> files = TRY(in.ListInParentheses([](TokenCursor& cursor) { return cursor.String(); }));
  if (files.size() > kMaxCopyFiles) {
    return in.source().FailAt(files[kMaxCopyFiles].span, "COPY_INTO_SYNTAX_ERROR",
                              "FILES takes at most {} names. Use PATTERN, or several statements.", kMaxCopyFiles);
  }
  return files;
}

// Each may occur once, in any order.
Status ParseClauses(TokenCursor& in, CopyIntoStatement& copy) {
  bool has_format_options = false;
  bool has_copy_options = false;
  while (true) {
    const uint32_t mark = in.Mark();
    if (!copy.validate && in.Accept("VALIDATE")) {
      copy.validate = TRY(ParseValidate(in, mark));
    } else if (copy.files.empty() && in.Accept("FILES")) {
      copy.files = TRY(ParseFiles(in));
    } else if (!copy.pattern && in.Accept("PATTERN")) {
      in.Accept("=");
      copy.pattern = TRY(in.String());
    } else if (!has_format_options && in.Accept("FORMAT_OPTIONS")) {
      has_format_options = true;
      copy.format_options = TRY(ParseSqlOptions(in));
    } else if (!has_copy_options && in.Accept("COPY_OPTIONS")) {
      has_copy_options = true;
      copy.copy_options = TRY(ParseSqlOptions(in));
    } else {
      return {};
    }
    if (!copy.files.empty() && copy.pattern) {
      return in.source().FailAt(in.SpanFrom(mark), "COPY_INTO_SYNTAX_ERROR", "Give FILES or PATTERN, not both.");
    }
  }
}

}  // namespace

Result<Statement> ParseCopyInto(TokenCursor& in) {
  CopyIntoStatement copy{.target = TRY(in.DottedName())};
  copy.target_access = TRY(ParseStorageAccess(in));
  copy.by_position = in.Accept("BY POSITION");
  if (!copy.by_position && in.PeekIs(0, {"("})) {
    copy.columns = TRY(in.NameList());
    TRY(CheckColumnNames(in.source(), copy.columns));
  }
  TRY(in.Expect("FROM"));
  TRY(ParseInput(in, copy));
  TRY(in.Expect("FILEFORMAT"));
  in.Accept("=");
  if (!in.AtName() && !in.AtString()) return in.Unexpected("a format such as CSV");
  const StringLiteral format = TRY(ParseOptionKey(in));
  copy.file_format = {ToUpper(format.text), format.span};
  TRY(ParseClauses(in, copy));
  return copy;
}

Result<std::optional<StorageAccess>> ParseStorageAccess(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  if (!in.Accept("WITH (")) return std::nullopt;
  StorageAccess access;
  const bool has_credential = in.Accept("CREDENTIAL");
  if (has_credential && in.PeekIs(0, {"("})) {
    access.credential = TRY(ParseSecretOptions(in));
  } else if (has_credential) {
    access.credential_name = TRY(in.Name());
  }
  if (has_credential) in.AcceptUnlisted(",");
  if (in.Accept("ENCRYPTION")) {
    access.encryption = TRY(ParseSecretOptions(in));
  } else if (!has_credential) {
    return in.Unexpected();
  }
  TRY(in.Expect(")"));
  access.span = in.SpanFrom(mark);
  return access;
}

}  // namespace lakeload
