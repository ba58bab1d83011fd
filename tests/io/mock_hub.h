#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>

#include "io/loopback_server.h"
#include "io/support.h"
#include "melisma/hub.h"
#include "support/random_model.h"

namespace melisma::test {

namespace fs = std::filesystem;

inline constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";
inline constexpr const char* kWeights = "model.safetensors";
inline constexpr const char* kIndex = "model.safetensors.index.json";
inline constexpr int64_t kWeightBytes = 600'000;
// From sha256sum and git hash-object.
inline constexpr const char* kWeightsHash =
    "3eec6f2df36b88a1a97c03224253e9d0c59f2696ff7b145203a5d43c736bc7e0";
inline constexpr const char* kConfigHash = "3ca8e48563e17cf5b56a522471609d19b43bbc1d";

inline std::string weights() {
  std::string bytes(kWeightBytes, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  return bytes;
}

/// A hub that, like the real one, sends requests for weights on to a store elsewhere.
class Hub : public testing::Test {
 protected:
  struct File {
    std::string bytes;
    std::string etag;
  };

  Hub() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN", "HF_TOKEN_PATH",
          "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE",
          "TRANSFORMERS_OFFLINE"}) {
      set(name, "");
    }
    set("HF_HOME", home_.path());
    set("HF_ENDPOINT", hub_.url() + "/");
    set("HF_HUB_ETAG_TIMEOUT", "1500000000");
    set("no_proxy", "127.0.0.1");
  }

  ~Hub() override {
    for (const auto& [name, value] : saved_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  void set(const char* name, const std::string& value) {
    const char* old = getenv(name);
    saved_.emplace(name, old ? std::optional<std::string>(old) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  std::string answer_at_hub(const Request& request) {
    if (!refusal_.empty()) return refusal_;
    if (auto reply = interfere_(request)) return *reply;
    if (request.path.starts_with("/old/")) {
      return http_head(307, "Location: /new/" + request.path.substr(5) + "\r\n");
    }
    const auto file = files_.find(fs::path(request.path).filename());
    if (file == files_.end()) return http_head(404, "X-Error-Code: EntryNotFound\r\n");
    const auto& [bytes, etag] = file->second;
    const std::string commit = fmt::format("X-Repo-Commit: {}\r\n", commit_);
    if (file->first != kWeights) {
      return http_head(200, commit + "ETag: W/\"" + etag + "\"\r\n", bytes.size()) +
             (request.method == "GET" ? bytes : "");
    }
    return http_head(302, fmt::format("{}X-Linked-Etag: \"{}\"\r\nX-Linked-Size: {}\r\n"
                                      "Location: {}/stored\r\n",
                                      commit, etag, kWeightBytes, store_.url()));
  }

  std::string answer_at_store(const Request& request) {
    if (auto reply = interfere_(request)) return *reply;
    const std::string range = honours_ranges_ ? request.header("Range") : "";
    const std::string rest =
        files_[kWeights].bytes.substr(range.empty() ? 0 : stol(range.substr(6)));
    return http_head(range.empty() ? 200 : 206, "", rest.size()) + rest.substr(0, hang_up_after_);
  }

  std::vector<std::string> ranges_asked_of_store() {
    std::vector<std::string> ranges;
    for (const Request& request : store_.take_requests()) ranges.push_back(request.header("Range"));
    return ranges;
  }

  void use_shards(const std::string& second) {
    files_.erase(kWeights);
    files_[kIndex] = {R"({"weight_map": {"a": "1.safetensors", "b": ")" + second + "\"}}", "index"};
    for (const char* name : {"1.safetensors", "2.safetensors", "spare.safetensors"}) {
      files_[name] = {name, name};
    }
  }

  static std::string error_of(const std::string& name, ErrorKind kind) {
    return error_from(kind, [&] { fetch_model(name); });
  }

  TemporaryFolder home_;
  const fs::path cached_ = home_ / "hub/models--openai--whisper-tiny";
  const fs::path snapshot_ = cached_ / "snapshots" / kCommit;
  const fs::path partial_ = cached_ / "blobs" / (std::string(kWeightsHash) + ".incomplete");
  std::map<std::string, File> files_ = {{"config.json", {config_json(small_shape()), kConfigHash}},
                                        {"generation_config.json", {"{}", "generation"}},
                                        {"tokenizer.json", {"tokens", "tokenizer"}},
                                        {"vocab.json", {"words", "vocab"}},
                                        {kWeights, {weights(), kWeightsHash}}};
  std::string commit_ = kCommit;
  std::string refusal_;
  /// May answer in place of the hub or the store.
  std::function<std::optional<std::string>(const Request&)> interfere_ = [](const Request&) {
    return std::nullopt;
  };
  bool honours_ranges_ = true;
  size_t hang_up_after_ = kWeightBytes;
  std::map<std::string, std::optional<std::string>> saved_;
  LoopbackServer store_{[this](const Request& request) { return answer_at_store(request); }};
  LoopbackServer hub_{[this](const Request& request) { return answer_at_hub(request); }};
};

}  // namespace melisma::test
