#pragma once

#include <google/cloud/credentials.h>

#include "cloud/trust_store.h"

namespace lakeload {

inline google::cloud::Options GoogleOptions() {
  return google::cloud::Options().set<google::cloud::CARootsFilePathOption>(TrustStore());
}

/// `key` is the JSON of a service account. Without one, Application Default Credentials apply.
inline std::shared_ptr<google::cloud::Credentials> GoogleCredentials(const std::string& key) {
  return key.empty() ? google::cloud::MakeGoogleDefaultCredentials(GoogleOptions())
                     : google::cloud::MakeServiceAccountCredentials(key, GoogleOptions());
}

}  // namespace lakeload
