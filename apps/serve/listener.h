#pragma once

#include <string>

#include "io/descriptor.h"

namespace melisma::serve {

/// A listening socket.
struct Listener {
  /// Port 0 is any free one. Throws if the address cannot be had.
  Listener(const std::string& host, int port);

  io::Descriptor socket{-1};
  std::string url;
  bool is_loopback = false;
};

}  // namespace melisma::serve
