#include "files_api.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <nlohmann/json.hpp>

#include "lakeload/volume_files.h"

namespace lakeload {
namespace {

constexpr int64_t kMostUploadBytes = int64_t{5} << 30;
constexpr size_t kMostPageEntries = 1000;
constexpr const char* kHttpDate = "%a, %d %b %Y %H:%M:%S GMT";

struct FilesCall {
  const HttpRequest& request;
  std::string path;
  std::shared_ptr<Session> session;
  Records& records;
};

HttpReply NoContent() { return {.status = 204}; }

Result<HttpReply> Download(const FilesCall& call) {
  Result<VolumeFile> file = call.session->OpenVolumeFile(call.path);
  if (!file) return std::unexpected(file.error());
  const time_t modified = file->entry.modified_micros / 1'000'000;
  tm parts{};
  if (strptime(call.request.header("If-Unmodified-Since").c_str(), kHttpDate, &parts) != nullptr &&
      modified > timegm(&parts))
    return std::unexpected(Error{"FILE_MODIFIED", call.path + " has changed since that time."});
  std::array<char, 64> date{};
  std::strftime(date.data(), date.size(), kHttpDate, gmtime_r(&modified, &parts));
  // As an attachment, a page that someone uploaded cannot act as the console.
  return HttpReply{
      .content_type = "application/octet-stream",
      .headers = {{"Last-Modified", date.data()}, {"Accept-Ranges", "bytes"}, {"Content-Disposition", "attachment"}},
      .read = std::move(file->read),
      .size = file->entry.size,
      .held = call.session};
}

Result<HttpReply> Upload(const FilesCall& call) {
  const std::string overwrite = call.request.Parameter("overwrite");
  const bool keeps = overwrite == "false" || overwrite == "False";
  if (!keeps && !overwrite.empty() && overwrite != "true" && overwrite != "True")
    return InvalidParameter("overwrite must be true or false.");
  int64_t size = 0;
  const Status written = call.session->WriteVolumeFile(call.path, !keeps, [&](const Session::ByteSink& append) {
    return call.request.read_body(kMostUploadBytes, [&](std::string_view piece) {
      size += std::ssize(piece);
      return append(piece);
    });
  });
  if (written) call.records.Count("uploaded_bytes_total", static_cast<double>(size));
  return written.transform(NoContent);
}

// A client starts a large upload in parts. As there are no addresses for the parts, it then sends the file whole, but
// older clients give up if this first step fails.
Result<HttpReply> FeignMultipartUpload(const HttpRequest& request) {
  const std::string action = request.Parameter("action");
  if (action == "initiate-upload") return JsonReply({{"multipart_upload", {{"session_token", "whole"}}}});
  if (action == "abort-upload") return JsonReply(Json::object());
  return InvalidParameter("Send the file in one PUT request.");
}

Result<HttpReply> List(const FilesCall& call) {
  const std::string size_text = call.request.Parameter("page_size");
  size_t page_size = 0;
  if (std::from_chars(size_text.data(), size_text.data() + size_text.size(), page_size).ptr !=
      size_text.data() + size_text.size())
    return InvalidParameter("page_size must be a whole number, 0 or more.");
  if (page_size == 0 || page_size > kMostPageEntries) page_size = kMostPageEntries;
  // The token is the name of the page's first entry, so that pages hold together while files come and go.
  Result<std::vector<VolumeEntry>> entries =
      call.session->ListVolumeFolder(call.path, call.request.Parameter("page_token"), page_size + 1);
  if (!entries) return std::unexpected(entries.error());
  Json page = {{"contents", Json::array()}};
  if (entries->size() > page_size) {
    page["next_page_token"] = entries->back().name;
    entries->pop_back();
  }
  for (const VolumeEntry& entry : *entries) {
    Json& item = page["contents"].emplace_back(Json{
        {"path", entry.path + (entry.is_folder ? "/" : "")}, {"name", entry.name}, {"is_directory", entry.is_folder}});
    if (entry.is_folder) continue;
    item["file_size"] = entry.size;
    item["last_modified"] = entry.modified_micros / 1000;
  }
  return JsonReply(page);
}

struct Operation {
  std::string_view method;
  std::string_view prefix;
  std::string_view action;
  Result<HttpReply> (*run)(const FilesCall&);
};

constexpr auto kOperations = std::to_array<Operation>({
    {"GET", kFilesPath, "download file", Download},
    {"HEAD", kFilesPath, "inspect file", Download},
    {"PUT", kFilesPath, "upload file", Upload},
    {"DELETE", kFilesPath, "delete file",
     [](const FilesCall& call) { return call.session->DeleteVolumeFile(call.path).transform(NoContent); }},
    {"GET", kDirectoriesPath, "list directory", List},
    {"HEAD", kDirectoriesPath, "inspect directory",
     [](const FilesCall& call) {
       return call.session->ListVolumeFolder(call.path, "", 0).transform([](const auto&) { return HttpReply(); });
     }},
    {"PUT", kDirectoriesPath, "create directory",
     [](const FilesCall& call) { return call.session->CreateVolumeFolder(call.path).transform(NoContent); }},
    {"DELETE", kDirectoriesPath, "delete directory",
     [](const FilesCall& call) { return call.session->DeleteVolumeFolder(call.path).transform(NoContent); }},
});

}  // namespace

Result<HttpReply> AnswerFilesRequest(const HttpRequest& request, const SessionOptions& caller, Records& records) {
  if (request.method == "POST" && request.path.starts_with(kFilesPath)) return FeignMultipartUpload(request);
  const auto* operation = std::ranges::find_if(kOperations, [&](const Operation& each) {
    return each.method == request.method && request.path.starts_with(each.prefix);
  });
  if (operation == kOperations.end()) return std::unexpected(NoSuchEndpoint());
  const std::string path = request.path.substr(operation->prefix.size() - 1);
  Result<HttpReply> reply = Session::Open(caller).and_then([&](Session session) {
    return operation->run({request, path, std::make_shared<Session>(std::move(session)), records});
  });
  records.Audit({.principal = caller.principal,
                 .peer = request.peer,
                 .action = std::string(operation->action),
                 .subject = path,
                 .outcome = reply ? "SUCCEEDED" : reply.error().error_class});
  return reply;
}

}  // namespace lakeload
