#include "sources/http/paging.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>

#include "base/text.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

using Kind = Paging::Kind;

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr std::string_view kEndless = "API_REQUEST_FAILED.ENDLESS_PAGES";
constexpr int64_t kMostEqualPages = 3;
constexpr int64_t kMostEmptyPages = 1000;
constexpr size_t kMostRemembered = 100'000;

Result<Kind> KindOf(const ApiOptions& options) {
  constexpr auto kNames = std::to_array<std::string_view>({"single", "link", "cursor", "offset", "page"});
  const int links = int{options.Text("nextLink").has_value()};
  int cursors = 0;
  for (const char* name : {"nextCursor", "nextCursorHeader", "nextCursorField"}) cursors += options.Text(name) ? 1 : 0;
  Kind kind = links > 0 ? Kind::kLink : (cursors > 0 ? Kind::kCursor : Kind::kUnstated);
  if (const std::optional<std::string> stated = options.Text("pagination")) {
    const auto* const found = std::ranges::find(kNames, ToLower(*stated));
    if (found == kNames.end()) return Fail(kInvalid, "pagination is 'link', 'cursor', 'offset', 'page' or 'single'.");
    kind = static_cast<Kind>(found - kNames.begin() + 1);
  }
  if (cursors != int{kind == Kind::kCursor} || (links > 0 && kind != Kind::kLink)) {
    return Fail(kInvalid,
                "The pagination 'cursor' has one of nextCursor, nextCursorHeader and nextCursorField, and only 'link' "
                "has nextLink.");
  }
  if (kind < Kind::kCursor && options.Text("pageParameter"))
    return Fail(kInvalid, "pageParameter needs the pagination 'cursor', 'offset' or 'page'.");
  return kind;
}

bool IsAmong(std::string_view name, std::string_view names) { return std::ranges::contains(Split(names, ' '), name); }

bool IsSet(const JsonNode& node) {
  return std::ranges::any_of(node.children, IsSet) ||
         (!TextOf(node).empty() && TextOf(node) != "false" && TextOf(node) != "0");
}

bool TellsOfError(const JsonNode& reply) {
  return IsSet(Member(reply, "error")) || IsSet(Member(reply, "errors")) || TextOf(reply, "success") == "false" ||
         TextOf(reply, "ok") == "false" || TextOf(reply, "status") == "error";
}

// Two equal records that have one are the same record. Others may be two events that look alike.
bool HasId(std::string_view record) {
  const JsonNode tree = JsonNode::Parse(record).value_or(JsonNode());
  return std::ranges::any_of(
      tree.children, [](const JsonNode& field) { return IsSet(field) && IsAmong(ToLower(field.key), "id _id uuid"); });
}

// Without `count`, the number of records that have come, only what plainly leads on is a sign.
bool TellsOfMore(const JsonNode& field, std::optional<int64_t> count) {
  std::string name = ToLower(field.key);
  std::erase_if(name, [](char c) { return !IsAsciiLetter(c); });
  const std::string& text = TextOf(field);
  if (name.starts_with("next") || name.ends_with("nextlink") || name.starts_with("continuation") ||
      IsAmong(name, "hasmore hasnext hasnextpage more moreresults"))
    return IsSet(field);
  if (name == "rel") return text == "next";
  if (IsAmong(name, "last islast done")) return text == "false";
  if (!count) return false;
  if (IsAmong(name, "total totalcount totalresults totalsize totalelements totalitems totalrecords count"))
    return ParseCount(text) > *count;
  if (IsAmong(name, "totalpages lastpage pagecount pages")) return ParseCount(text) > 1;
  return IsAmong(name, "cursor pagetoken offset after") && field.kind == JsonNode::Kind::kString && IsSet(field);
}

// The name of a field that seems to tell of more pages.
std::optional<std::string> FindSignOfMore(const JsonNode& parent, std::optional<int64_t> count) {
  for (const JsonNode& field : parent.children) {
    if (TellsOfMore(field, count)) return field.key;
    // An array holds links, or else other records, whose fields say nothing of pages.
    if (field.kind == JsonNode::Kind::kArray && !IsAmong(field.key, "link links _links")) continue;
    if (const std::optional<std::string> inner = FindSignOfMore(field, count))
      return field.key.empty() ? *inner : field.key + "." + *inner;
  }
  return std::nullopt;
}

// One walk over the pages. What it remembers of them does not grow.
class PageWalk {
 public:
  PageWalk(const Paging& paging, ApiClient& client, Url start)
      : paging_(paging), client_(client), start_(std::move(start)) {}

  [[nodiscard]] int64_t count() const { return count_; }

  // Gives the next page's address, if there is one.
  Result<std::optional<Url>> Take(HttpReply reply, const RecordSplitter::Handler& handler) {
    reply_ = std::move(reply);
    ++pages_;
    const int64_t before = count_;
    const size_t last_digest = std::exchange(digest_, 0);
    if (reply_.status == 204) return std::nullopt;
    TRY(TakeRecords(handler));
    is_empty_ = count_ == before;
    alike_pages_ = digest_ == last_digest ? alike_pages_ + 1 : 0;
    const std::optional<bool> has_more = TRY(HasMore());
    // The same page again and again would reach any total.
    if (has_more == false && !paging_.has_more && alike_pages_ > 0 && !is_empty_ &&
        (has_repeat_ || count_ > most_total_))
      return RepeatsFailure();
    std::optional<Url> next = has_more == false ? std::nullopt : TRY(Next());
    // A feed ends so: it gives the place at which to ask again later.
    if (next && is_empty_ && (has_more != true || !paging_.has_more) && next->ToString() == reply_.url.ToString())
      next.reset();
    if (next) TRY(CheckProgress(next->ToString()));
    if (!next && has_more == true) TRY(CheckEarlyEnd());
    return next;
  }

 private:
  [[nodiscard]] Failure Unexpected(std::string_view why) const {
    return client_.FailFor(reply_, kUnexpectedReply, why);
  }

  [[nodiscard]] Failure RepeatsFailure() const {
    return client_.FailFor(reply_, kEndless,
                           "Its pages repeat without end. Check pageParameter, or say where they end with hasMore "
                           "or total.");
  }

  [[nodiscard]] Status CheckEarlyEnd() const {
    if (paging_.has_more)
      return Unexpected("It says that there is more, but leads to no next page. Check the options of paging.");
    if (count_ >= least_total_) return {};
    return Unexpected(
        Format("It counts {} records, but its pages end after {}. Check the options of paging or, if "
               "the count is only an estimate, leave total out.",
               least_total_, count_));
  }

  Status TakeRecords(const RecordSplitter::Handler& handler) {
    has_repeat_ = false;
    const std::unordered_set<size_t> hashes_before = std::exchange(hashes_, {});
    const auto take = [&](std::string_view record) {
      ++count_;
      const size_t hash = std::hash<std::string_view>()(record);
      digest_ = std::rotl(digest_, 1) ^ hash;
      if (paging_.next_field) last_record_ = record;
      if (hashes_.size() < kMostRemembered) hashes_.insert(hash);
      // A record that is added during the walk pushes others on to the next page.
      if (!hashes_before.contains(hash) || !HasId(record)) return handler(record);
      has_repeat_ = true;
      return Status();
    };
    // Without the option, an object is looked through for nothing, so that the error can name its arrays.
    const std::string start = TRY(reply_.body->Start(4096));
    const bool needs_option = !paging_.records && start.find('{') < start.find('[');
    const FieldPath path =
        needs_option ? FieldPath{{.kind = PathStep::Kind::kIndex}} : paging_.records.value_or(FieldPath());
    bool has_found = false;
    around_ = TRY(client_.SplitRecords(reply_, path, take, has_found));
    // An error that came as a success must not pass for a source without rows.
    if (hashes_.empty() && TellsOfError(around_)) return Unexpected("It has an error in the place of records.");
    if (has_found || (paging_.records && (paging_.allows_missing_records || around_.children.empty()))) return {};
    const auto array = std::ranges::find(around_.children, JsonNode::Kind::kArray, &JsonNode::kind);
    const std::string example = array == around_.children.end() ? "" : Format(", such as {}", Quoted(array->key));
    return Unexpected(needs_option
                          ? Format("Say where its records lie with the option records{}, or '$' if it is one.", example)
                          : Format("It has no array or object where the option records leads. Name another "
                                   "place{} or, if the API leaves an empty array out, set allowMissingRecords.",
                                   example));
  }

  // Nothing where only the next page can tell.
  Result<std::optional<bool>> HasMore() {
    if (paging_.has_more) {
      const JsonNode& flag = Member(around_, *paging_.has_more);
      if (flag.kind != JsonNode::Kind::kBoolean) return Unexpected("It has no true or false where hasMore leads.");
      return flag.text == "true";
    }
    if (!paging_.total) return std::nullopt;
    const std::optional<int64_t> total = ParseCount(TextOf(Member(around_, *paging_.total)));
    if (!total) return Unexpected("It has no number where total leads.");
    least_total_ = std::min(least_total_, *total);
    // It falls when a record that has been read is deleted, and as many are still to come.
    most_total_ = std::max(most_total_, *total);
    return count_ < most_total_;
  }

  [[nodiscard]] Result<std::string> NextText() const {
    if (paging_.next_field) {
      if (is_empty_) return "";
      std::string text = TextOf(Member(JsonNode::Parse(last_record_).value_or(JsonNode()), *paging_.next_field));
      if (text.empty()) return Unexpected("Its last record has no value where nextCursorField leads.");
      return text;
    }
    if (!paging_.next_header.empty()) return reply_.Header(paging_.next_header);
    if (!paging_.next) return FindNextLink(reply_.Header("link")).value_or("");
    const JsonNode& next = Member(around_, *paging_.next);
    if (!next.children.empty()) return Unexpected("nextLink or nextCursor leads to an object or an array, not a text.");
    return next.kind == JsonNode::Kind::kBoolean ? "" : TextOf(next);
  }

  [[nodiscard]] std::optional<std::string> SignOfMore() const {
    // A field that is there, but empty, is how the API says that it has no more.
    if (pages_ > 1 || is_empty_ || paging_.has_more || (paging_.next && !Member(around_, *paging_.next).key.empty()))
      return std::nullopt;
    const std::optional<int64_t> count = paging_.kind == Kind::kUnstated ? std::optional(count_) : std::nullopt;
    for (const auto& [name, value] : reply_.headers) {
      // The web framework Next.js has headers of its own.
      const bool may_tell = name.starts_with("x-") && !name.starts_with("x-nextjs");
      if (may_tell && TellsOfMore({JsonNode::Kind::kString, value, name.substr(2)}, count)) return name;
    }
    return FindSignOfMore(around_, count);
  }

  [[nodiscard]] Result<std::optional<Url>> Next() const {
    if (paging_.kind == Kind::kSingle) return std::nullopt;
    if (paging_.kind >= Kind::kOffset) {
      // A short page is no end, as a server may cap the size.
      if (is_empty_) return std::nullopt;
      return start_.With(paging_.parameter,
                         std::to_string(paging_.first + (paging_.kind == Kind::kPage ? pages_ : count_)));
    }
    const std::string text = TRY(NextText());
    if (!text.empty())
      return paging_.kind == Kind::kCursor ? start_.With(paging_.parameter, text) : TRY(client_.Follow(reply_, text));
    // A missing or misspelled option would lose all but the first page.
    if (const std::optional<std::string> sign = SignOfMore()) {
      return Unexpected(
          Format("Its {} seems to tell of more pages. Say how to reach them, with nextLink, "
                 "nextCursor or pagination; or set pagination to 'single'.",
                 Quoted(*sign)));
    }
    return std::nullopt;
  }

  Status CheckProgress(const std::string& next) {
    if (pages_ >= paging_.most_pages)
      return client_.FailFor(reply_, kEndless, Format("There are over {} pages. Raise maxPages.", paging_.most_pages));
    if (next == landmark_ || alike_pages_ >= (is_empty_ ? kMostEmptyPages : kMostEqualPages)) return RepeatsFailure();
    // Brent's way to find a cycle of any length.
    if (std::has_single_bit(static_cast<uint64_t>(pages_))) landmark_ = next;
    return {};
  }

  const Paging& paging_;
  ApiClient& client_;
  const Url start_;
  int64_t pages_ = 0;
  int64_t count_ = 0;
  int64_t alike_pages_ = 0;
  std::string landmark_;
  int64_t least_total_ = INT64_MAX;
  int64_t most_total_ = 0;
  // Of the current page.
  HttpReply reply_;
  JsonNode around_;
  std::string last_record_;
  std::unordered_set<size_t> hashes_;
  size_t digest_ = 0;
  bool is_empty_ = false;
  bool has_repeat_ = false;
};

}  // namespace

Result<Paging> Paging::From(const ApiOptions& options) {
  const auto path = [&](std::string_view name) -> Result<std::optional<FieldPath>> {
    const std::optional<std::string> text = options.Text(name);
    if (!text) return std::nullopt;
    return ParseFieldPath(name, *text);
  };
  Paging paging;
  paging.kind = TRY(KindOf(options));
  paging.records = TRY(path("records"));
  paging.allows_missing_records = TRY(options.Flag("allowMissingRecords"));
  paging.next = TRY(path(paging.kind == Kind::kLink ? "nextLink" : "nextCursor"));
  paging.next_header = options.Text("nextCursorHeader").value_or("");
  paging.next_field = TRY(path("nextCursorField"));
  const char* const usual = paging.kind == Kind::kOffset ? "offset" : (paging.kind == Kind::kPage ? "page" : "cursor");
  paging.parameter = options.Text("pageParameter").value_or(usual);
  paging.size_parameter = options.Text("pageSizeParameter").value_or("limit");
  paging.size = TRY(options.Count("pageSize", 0));
  paging.first = std::min(TRY(options.Count("firstPage", paging.kind == Kind::kPage ? 1 : 0)), INT64_MAX / 2);
  paging.has_more = TRY(path("hasMore"));
  paging.total = TRY(path("total"));
  paging.most_pages = TRY(options.Count("maxPages", paging.most_pages));
  return paging;
}

Status Paging::Read(ApiClient& client, Url url, const NamedTexts& headers, const RecordSplitter::Handler& handler,
                    std::optional<int64_t> enough) const {
  if (size > 0) url = url.With(size_parameter, std::to_string(size));
  if (kind >= Kind::kOffset) url = url.With(parameter, std::to_string(first));
  PageWalk walk(*this, client, url);
  for (std::optional<Url> next = std::move(url); next && walk.count() < enough.value_or(INT64_MAX);)
    next = TRY(walk.Take(TRY(client.Get(*next, headers)), handler));
  return {};
}

}  // namespace lakeload
