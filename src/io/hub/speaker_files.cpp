// The speaker networks: one from Hugging Face, and one from ModelScope.
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/hub/downloader.h"
#include "io/hub/names.h"
#include "melisma/speakers.h"

namespace melisma::hub {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSegmentationRepository = "onnx-community/pyannote-segmentation-3.0";
constexpr const char* kSegmentationFile = "onnx/model.onnx";
constexpr const char* kEmbeddingRepository = "iic/speech_campplus_sv_zh_en_16k-common_advanced";
constexpr const char* kEmbeddingRevision = "v1.0.0";
constexpr const char* kEmbeddingFile = "campplus_cn_en_common.pt";
constexpr size_t kMaxListingBytes = 1 << 20;

std::optional<fs::path> cached_file(const RepositoryCache& cache, const char* file) {
  const std::optional<fs::path> snapshot = cache.main_snapshot();
  if (snapshot && fs::exists(*snapshot / file)) return *snapshot / file;
  return {};
}

fs::path fetch_segmentation(const HubOptions& options) {
  const RepositoryCache cache(cache_root(options), kSegmentationRepository);
  if (const auto cached = cached_file(cache, kSegmentationFile)) return *cached;
  Downloader downloader(kSegmentationRepository, cache,
                        online_settings(kSegmentationRepository, options), options);
  if (!downloader.fetch(kSegmentationFile))
    fail(ErrorKind::model, "{}: has no {}", kSegmentationRepository, kSegmentationFile);
  cache.set_main(downloader.commit());
  return cache.snapshot(downloader.commit()) / kSegmentationFile;
}

/// From ModelScope's list of a revision's files.
RemoteFile describe_embedding(const Settings& settings, const HubOptions& options) {
  const std::string api =
      fmt::format("{}/api/v1/models/{}/repo", settings.endpoint, kEmbeddingRepository);
  std::string body;
  const HttpClient::Reply reply =
      HttpClient(settings, options)
          .get(fmt::format("{}/files?Revision={}&Recursive=True", api, kEmbeddingRevision), 0,
               [&](long /*status*/, std::string_view bytes) {
                 body += bytes;
                 if (body.size() > kMaxListingBytes)
                   fail(ErrorKind::network, "{}: its list of files is too long", settings.endpoint);
               });
  if (!reply.failure.empty() || reply.status != 200)
    fail(ErrorKind::network, "{}: {}", settings.endpoint, reply.cause());
  try {
    const nlohmann::json listing = nlohmann::json::parse(body);
    const nlohmann::json& data = listing.at("Data");
    for (const nlohmann::json& file : data.is_array() ? data : data.at("Files")) {
      if (file.at("Path") != kEmbeddingFile || !is_hex(file.value("Sha256", ""), 64)) continue;
      return {kEmbeddingFile,
              fmt::format("{}?Revision={}&FilePath={}", api, kEmbeddingRevision, kEmbeddingFile),
              file.at("Sha256"), std::max<int64_t>(0, file.at("Size"))};
    }
  } catch (const nlohmann::json::exception&) {
    fail(ErrorKind::network, "{}: its list of files cannot be understood", settings.endpoint);
  }
  fail(ErrorKind::network, "{}: does not list it with a checksum", settings.endpoint);
}

/// It is kept as a repository of Hugging Face's is, with the start of its hash for a commit.
fs::path fetch_embedding(const HubOptions& options) {
  const RepositoryCache cache(cache_root(options), kEmbeddingRepository);
  if (const auto cached = cached_file(cache, kEmbeddingFile)) return *cached;
  try {
    const Settings settings = for_modelscope(online_settings(kEmbeddingRepository, options));
    const RemoteFile file = describe_embedding(settings, options);
    const std::string commit = file.etag.substr(0, 40);
    HttpClient http(settings, options);
    FileTransfer(kEmbeddingRepository, cache, http, options).store(file, commit);
    cache.set_main(commit);
    return cache.snapshot(commit) / kEmbeddingFile;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    fail(error.kind(),
         "cannot download the speaker model: {}; get {} from https://modelscope.cn/models/{}, and "
         "give it as --speaker-model",
         error.what(), kEmbeddingFile, kEmbeddingRepository);
  }
}

}  // namespace
}  // namespace melisma::hub

namespace melisma {

SpeakerFiles fetch_speaker_files(const std::filesystem::path& embedding,
                                 const HubOptions& options) {
  try {
    return {hub::fetch_segmentation(options),
            embedding.empty() ? hub::fetch_embedding(options) : embedding};
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorKind::network, "the speaker models: cannot use the cache at {}: {}",
         error.path1().string(), error.code().message());
  }
}

SpeakerSource speaker_source(const std::filesystem::path& embedding, const HubOptions& options) {
  return [embedding, options](const std::atomic<bool>* cancel) {
    HubOptions chosen = options;
    chosen.cancel = cancel;
    return fetch_speaker_files(embedding, chosen);
  };
}

}  // namespace melisma
