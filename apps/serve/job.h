#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "../console.h"
#include "http.h"
#include "request.h"
#include "upload.h"

namespace melisma::serve {

/// What all jobs work with.
struct Engine {
  const Model& model;
  Transcriber& transcriber;
  cli::Console& console;  ///< Is told of failures that are the server's own.
};

/// One request at work, on a thread of its own so that the connection's can watch the client.
class Job {
 public:
  /// What has come since the last look.
  struct Output {
    std::optional<Response> response = {};  ///< Comes once, and first.
    std::string events = {};                ///< Of a stream.
    /// Comes last: how the job ended, which a stream's response was too early to say.
    std::optional<int> status = {};
  };

  /// The upload must outlive the job.
  Job(const Engine& engine, const Upload& upload, TranscriptRequest request, double max_seconds);
  /// Cancels what is left.
  ~Job();

  /// Waits at most this long for there to be something.
  Output take(std::chrono::milliseconds patience);

 private:
  void run() noexcept;
  void transcribe();
  void give(Output output);

  const Engine& engine_;
  const Upload& upload_;
  const TranscriptRequest request_;
  const double max_seconds_;
  std::atomic<bool> cancel_ = false;
  bool is_streaming_ = false;  // The worker's own.

  std::mutex mutex_;
  std::condition_variable changed_;
  Output output_;
  std::thread worker_;
};

}  // namespace melisma::serve
