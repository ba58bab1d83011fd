#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "access.h"
#include "http.h"
#include "job.h"
#include "metrics.h"
#include "queue.h"

namespace melisma::serve {

inline constexpr std::string_view kRealtimeRoute = "/v1/realtime";

struct Settings {
  std::string api_key;  ///< Empty if none is needed.
  int max_upload_mib = 256;
  int max_seconds = 4 * 3600;
  int max_queue = 64;
  int idle_seconds = 60;
  int min_upload_rate = 1000;  ///< Bytes a second; a live recording of speech has twice that.
  int drain_seconds = 20;      ///< Kubernetes kills after 30.
};

/// The routes, and what their requests share.
class Service {
 public:
  Service(const Engine& engine, const std::string& model_name, const Settings& settings,
          const Access& access);

  std::unique_ptr<Exchange> open(const Head& head);
  const std::string& model_name() const { return model_ids_[0]; }

  const Engine engine;
  const Settings settings;
  Queue queue;
  UploadSpace upload_space;
  Metrics metrics;

 private:
  std::unique_ptr<Exchange> answer(std::string_view route, Response response);
  void require_key(const Head& head) const;
  Response get(std::string_view route, const std::string& path) const;

  const Access& access_;
  std::vector<std::string> model_ids_;
  std::time_t started_ = std::time(nullptr);
};

/// A request for a transcript or a translation. Throws ApiError if its head is enough to refuse it.
std::unique_ptr<Exchange> open_audio_exchange(Service& service, const Head& head, Task task);
/// The same for a session of the Realtime protocol.
std::unique_ptr<Exchange> open_realtime_exchange(Service& service, const Head& head);

}  // namespace melisma::serve
