#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http.h"

namespace tokenmill::server {

// Whether a name or an address, with no port, can only be this machine.
bool is_loopback(std::string_view host);

// Who may use the server. Each check throws an ApiError.
class Access {
 public:
  Access(std::string_view host, std::optional<std::string> key, std::vector<std::string> origins);

  // Keeps out the pages of other sites, which a browser lets send requests to any address.
  void check_site(const HttpRequest& request) const;
  void check_key(const HttpRequest& request) const;

  // What lets the page of an allowed origin read the response.
  NamedTexts cors_headers(const HttpRequest& request) const;

 private:
  bool allows(const std::string& origin) const;

  std::optional<std::string> key_;
  std::vector<std::string> origins_;
  bool checks_host_;
};

}  // namespace tokenmill::server
