#include "cloud/sftp_settings.h"

#include <gtest/gtest.h>

#include "support/random_values.h"

namespace lakeload {
namespace {

Result<std::string> Canonical(std::string_view url) { return CanonicalSftpServer(url.substr(kSftpScheme.size())); }

TEST(SftpUrl, AServerHasOneSpelling) {
  EXPECT_EQ(Canonical("sftp://Ann%40corp@Files.Example.com:22").value(), "sftp://Ann@corp@files.example.com");
  EXPECT_EQ(Canonical("sftp://ann@[::1]:0222").value(), "sftp://ann@[::1]:222");
  for (const char* url : {"sftp://host", "sftp://@host", "sftp://ann@", "sftp://ann:secret@host", "sftp://ann@host:0"})
    EXPECT_FALSE(Canonical(url)) << url;
}

TEST(SftpUrl, AnyUserIsFoundAgainInItsUrl) {
  RandomValues random(1);
  for (int i = 0; i < 5000; ++i) {
    const SftpSettings settings{.host = random.OneIn(2) ? "::1" : "host",
                                .port = random.OneIn(2) ? 22 : 2222,
                                .user = "u" + random.Text("aB@:/%40\\ []", 8)};
    EXPECT_EQ(Canonical(settings.Url()).value(), settings.Url());
    if (const Result<std::string> url = CanonicalSftpServer(random.Text("aB@@:%2[]", 9)))
      EXPECT_EQ(Canonical(*url).value(), *url);
  }
}

}  // namespace
}  // namespace lakeload
