#include "metrics.h"

#include <fmt/format.h>

namespace melisma::serve {
namespace {

class Report {
 public:
  /// Begins a metric, to which the samples that follow belong.
  Report& metric(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("melisma_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  /// `suffix` follows the metric's name, and holds any labels.
  void sample(double value, std::string_view suffix = {}) {
    text_ += fmt::format("{}{} {}\n", name_, suffix, value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void add_engine(Report& report, const TranscriberStats& stats) {
  report.metric("audio_seconds_total", "counter", "Audio transcribed.").sample(stats.audio_seconds);
  report.metric("windows_total", "counter", "Windows encoded.").sample(stats.windows);
  report.metric("decoder_steps_total", "counter", "Passes of the decoder.").sample(stats.steps);
  report.metric("tokens_total", "counter", "Tokens decoded.").sample(stats.tokens);
  report.metric("stage_seconds_total", "counter", "Time in each stage; stages overlap.");
  for (const auto& [stage, seconds] : {std::pair("reading", stats.reading_seconds),
                                       {"voice_detection", stats.voice_detection_seconds},
                                       {"log_mel", stats.log_mel_seconds},
                                       {"encoder", stats.encoder_seconds},
                                       {"decoder", stats.decoder_seconds},
                                       {"alignment", stats.alignment_seconds}}) {
    report.sample(seconds, fmt::format("{{stage=\"{}\"}}", stage));
  }
}

}  // namespace

void Metrics::count(std::string_view route, int status) {
  const std::lock_guard lock(mutex_);
  ++requests_[{std::string(route), status}];
}

void Metrics::observe(double seconds) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < kBucketSeconds.size(); ++i) at_most_[i] += seconds <= kBucketSeconds[i];
  ++observations_;
  seconds_ += seconds;
}

std::string Metrics::report(int uploads, int queue_length, const TranscriberStats& stats) const {
  const std::lock_guard lock(mutex_);
  Report report;
  report.metric("requests_total", "counter", "Requests ended; 499 is a client that left.");
  for (const auto& [labels, count] : requests_) {
    report.sample(count,
                  fmt::format("{{route=\"{}\",status=\"{}\"}}", labels.first, labels.second));
  }
  report.metric("uploads", "gauge", "Requests uploading.").sample(uploads);
  report.metric("queue_length", "gauge", "Requests at work.").sample(queue_length);
  report.metric("request_seconds", "histogram", "From a request's head to its whole transcript.");
  for (size_t i = 0; i < kBucketSeconds.size(); ++i) {
    report.sample(at_most_[i], fmt::format("_bucket{{le=\"{}\"}}", kBucketSeconds[i]));
  }
  report.sample(observations_, "_bucket{le=\"+Inf\"}");
  report.sample(seconds_, "_sum");
  report.sample(observations_, "_count");
  add_engine(report, stats);
  return report.text();
}

}  // namespace melisma::serve
