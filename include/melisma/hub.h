#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "melisma/error.h"
#include "melisma/export.h"

namespace melisma {

struct HubOptions {
  /// Called as a file downloads, with bytes so far and in all. The last call for a file has the two
  /// equal; `total` is 0 until then if the server gives no size.
  std::function<void(const std::string& file, int64_t done, int64_t total)> on_progress;
  /// Once true, the download stops with Error (cancelled) and can be resumed later.
  const std::atomic<bool>* cancel = nullptr;
  /// Empty for the standard Hugging Face cache.
  std::filesystem::path cache_dir;
  /// A model that is not in the cache is Error (network), as under HF_HUB_OFFLINE.
  bool offline = false;
  /// Told of each wait before another try, and of a token that the hub refuses.
  WarningHandler on_warning = {};
};

/// Gives the path that Model::load takes. An existing folder or file is returned as it is. A short
/// name such as `base`, or a Hugging Face repository such as `openai/whisper-base`, is downloaded
/// unless it is in the cache, in which case the network is not used. For a model without
/// a vocabulary, such as a `.pt` file, the result lies in the cache and links to it and to one.
MELISMA_EXPORT std::filesystem::path fetch_model(std::string_view name_repo_or_path,
                                                 const HubOptions& = {});

/// The short names that fetch_model knows.
MELISMA_EXPORT std::vector<std::string> model_names();

}  // namespace melisma
