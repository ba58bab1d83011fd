// Which web pages may use the server. A page of any site can make a browser post a form to
// loopback, and can read the answers too if its site's name is made to resolve there.
#pragma once

#include <set>

#include "http.h"

namespace melisma::serve {

/// Those that the user has allowed, in lower case. `*` is all.
struct Guests {
  /// These throw Error (invalid_argument) for what no request could match.
  void add_origin(const std::string& url);
  void add_host(const std::string& name);

  std::set<std::string> origins;
  std::set<std::string> hosts;
};

class Access {
 public:
  /// `own_name` is what the server listens on. It `is_private` if nothing but being on loopback
  /// guards it; otherwise any Origin is let in, and any Host unless the guests name some.
  Access(Guests guests, const std::string& own_name, bool is_private);

  /// Throws ApiError for a foreign Host or Origin.
  void require_welcome(const Head& head) const;
  /// The response, if this is a guest's browser asking whether it may use `method`.
  std::optional<Response> preflight(const Head& head, const std::string& method) const;
  /// What lets a guest's page read a response.
  Headers cors_headers(const Head& head) const;

 private:
  bool is_guest(const std::string& origin) const;

  const Guests guests_;
  const std::string own_name_;
  const bool is_private_;
};

}  // namespace melisma::serve
