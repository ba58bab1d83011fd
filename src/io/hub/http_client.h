#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/hub/settings.h"
#include "melisma/hub.h"

namespace melisma::hub {

/// Throws Error (cancelled) if `cancel`, which may be null, is set.
void check_cancelled(const std::atomic<bool>* cancel);

/// Requests to a hub over one kept connection. Only the hub's own origin is given the token, and
/// only until it refuses it. A failure that may pass is tried again after a wait.
class HttpClient {
 public:
  struct Reply {
    long status = 0;
    std::string failure;    ///< Why the exchange did not complete; empty if it did.
    bool may_pass = false;  ///< Whether it failed, before any of its body, in a way that may pass.

    std::string cause() const;
  };
  /// Receives the body of a 200 or 206 reply piece by piece, with that status. It may throw.
  using Sink = std::function<void(long status, std::string_view bytes)>;

  HttpClient(Settings settings, const HubOptions& options);

  const Settings& settings() const { return settings_; }
  bool token_was_refused() const { return token_was_refused_; }

  /// Follows redirects up to the one that describes the file and leads to where it is stored.
  Reply head(const std::string& url);
  /// Asks for the bytes from `offset` on, and follows every redirect.
  Reply get(const std::string& url, int64_t offset, const Sink& sink);
  /// A header of the latest reply, or an empty string.
  std::string header(const char* name) const;

 private:
  Reply persist(const std::string& url, int64_t offset, const Sink* sink);
  Reply follow(std::string url, int64_t offset, const Sink* sink);
  Reply exchange(const std::string& url, int64_t offset, const Sink* sink);
  bool is_on_hub(std::string_view url) const;
  bool sends_token(std::string_view url) const;
  void warn(const std::string& message) const;

  Settings settings_;
  const HubOptions& options_;
  bool token_was_refused_ = false;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace melisma::hub
