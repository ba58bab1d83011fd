#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "melisma/transcriber.h"

namespace melisma::serve {

class Metrics {
 public:
  /// `route` is one of a few fixed names, never a client's text.
  void count(std::string_view route, int status);
  /// The time that a transcript took, from the request's head.
  void observe(double seconds);

  /// In Prometheus's text format.
  std::string report(int uploads, int queue_length, const TranscriberStats& stats) const;

 private:
  static constexpr std::array kBucketSeconds = {0.1,  0.25, 0.5,  1.0,   2.5,   5.0,
                                                10.0, 30.0, 60.0, 300.0, 1800.0};

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, int64_t> requests_;
  std::array<int64_t, kBucketSeconds.size()> at_most_{};
  int64_t observations_ = 0;
  double seconds_ = 0;
};

}  // namespace melisma::serve
