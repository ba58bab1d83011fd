#include "access.h"

#include <arpa/inet.h>

#include <cctype>

#include "api_error.h"
#include "core/fail.h"

namespace melisma::serve {
namespace {

std::string lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// The `name:port` of `scheme://name:port`; empty if there is no scheme.
std::string authority_of(const std::string& origin) {
  const size_t at = origin.find("://");
  return at == std::string::npos || at == 0 ? "" : origin.substr(at + 3);
}

std::string without_port(const std::string& authority) {
  return authority.substr(
      0, authority.find(':', authority.starts_with('[') ? authority.find(']') : 0));
}

bool is_authority(const std::string& text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") == std::string::npos;
}

/// Whether no stranger's name server has a say in where it leads.
bool is_beyond_dns(const std::string& name) {
  in6_addr address{};
  if (name.starts_with('[') && name.ends_with(']')) {
    return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &address) == 1;
  }
  return inet_pton(AF_INET, name.c_str(), &address) == 1 || name == "localhost" ||
         name.ends_with(".localhost") || name == "host.docker.internal" ||
         name == "host.containers.internal";
}

}  // namespace

void Guests::add_origin(const std::string& url) {
  std::string origin = lowered(url);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin != "*" && !is_authority(authority_of(origin))) {
    fail(ErrorKind::invalid_argument,
         "expected the likes of https://example.com:8443, or *, not '{}'", url);
  }
  // Browsers leave out a scheme's usual port.
  if (origin.ends_with(origin.starts_with("https:") ? ":443" : ":80"))
    origin.resize(origin.rfind(':'));
  origins.insert(origin);
}

void Guests::add_host(const std::string& name) {
  const std::string host = lowered(name);
  if (host != "*" && !is_authority(host)) {
    fail(ErrorKind::invalid_argument, "expected the likes of example.com, or *, not '{}'", name);
  }
  hosts.insert(without_port(host));
}

Access::Access(Guests guests, const std::string& own_name, bool is_private)
    : guests_(std::move(guests)), own_name_(lowered(own_name)), is_private_(is_private) {}

bool Access::is_guest(const std::string& origin) const {
  return !origin.empty() &&
         (guests_.origins.contains("*") || guests_.origins.contains(lowered(origin)));
}

void Access::require_welcome(const Head& head) const {
  const std::string host = lowered(head.header("Host"));  // A browser always sends one.
  const std::string name = without_port(host);
  const bool checks_host = (is_private_ || !guests_.hosts.empty()) && !guests_.hosts.contains("*");
  if (checks_host && !host.empty() && name != own_name_ && !is_beyond_dns(name) &&
      !guests_.hosts.contains(name)) {
    throw ApiError(403, fmt::format("the Host {} is not this server's; see --allow-host", host), {},
                   "foreign_host");
  }

  const std::string origin = lowered(head.header("Origin"));
  if (!is_private_ || origin.empty() || is_guest(origin)) return;
  // The server's own page, which may be behind a proxy that replaces the Host.
  const std::string site = authority_of(origin);
  if (is_authority(site) && (site == host || guests_.hosts.contains(without_port(site)))) return;
  throw ApiError(403,
                 fmt::format("pages of {} may not use this server; see --allow-origin", origin), {},
                 "foreign_origin");
}

std::optional<Response> Access::preflight(const Head& head, const std::string& method) const {
  if (head.method != "OPTIONS" || !is_guest(head.header("Origin"))) return {};
  Headers headers = {{"Access-Control-Allow-Methods", method},
                     {"Access-Control-Allow-Private-Network", "true"},
                     {"Access-Control-Max-Age", "600"}};
  // A `*` would not cover Authorization.
  if (std::string asked = head.header("Access-Control-Request-Headers"); !asked.empty()) {
    headers.emplace_back("Access-Control-Allow-Headers", std::move(asked));
  }
  return Response{.status = 204, .content_type = {}, .headers = std::move(headers)};
}

Headers Access::cors_headers(const Head& head) const {
  if (guests_.origins.empty()) return {};
  Headers headers = {{"Vary", "Origin"}};
  if (const std::string origin = head.header("Origin"); is_guest(origin)) {
    headers.emplace_back("Access-Control-Allow-Origin",
                         guests_.origins.contains("*") ? "*" : origin);
    headers.emplace_back("Access-Control-Expose-Headers", "Melisma-Warnings, Retry-After");
  }
  return headers;
}

}  // namespace melisma::serve
