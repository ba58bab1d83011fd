#include <future>

#include "io/hub/cache.h"
#include "io/mock_hub.h"

namespace melisma::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Hub, DownloadsIntoTheStandardLayout) {
  ASSERT_EQ(fetch_model("tiny"), snapshot_);
  EXPECT_EQ(hub_.take_requests().at(0).path, "/openai/whisper-tiny/resolve/main/config.json");
  EXPECT_EQ(read_file(cached_ / "refs/main"), kCommit);
  EXPECT_EQ(fs::read_symlink(snapshot_ / kWeights), fs::path("../../blobs") / kWeightsHash);
  EXPECT_TRUE(read_file(snapshot_ / kWeights) == weights());
  EXPECT_EQ(read_file(snapshot_ / "generation_config.json"), "{}");
  EXPECT_EQ(read_file(snapshot_ / "tokenizer.json"), "tokens");
  EXPECT_FALSE(fs::exists(snapshot_ / "vocab.json"));
}

TEST_F(Hub, CachedModelMakesNoRequest) {
  fetch_model("openai/whisper-tiny");
  hub_.take_requests();
  EXPECT_EQ(fetch_model("tiny"), snapshot_);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(Hub, NamesOfConversionsStandForTheirOriginals) {
  for (const auto& [name, repository] :
       {std::pair{"Systran/faster-whisper-tiny.en", "openai--whisper-tiny.en"},
        {"Systran/faster-whisper-large-v1", "openai--whisper-large"},
        {"Systran/faster-distil-whisper-large-v3", "distil-whisper--distil-large-v3"},
        {"guillaumekln/faster-whisper-small", "openai--whisper-small"},
        {"rhasspy/faster-whisper-base-int8", "openai--whisper-base"},
        {"mobiuslabsgmbh/faster-whisper-large-v3-turbo", "openai--whisper-large-v3-turbo"},
        {"deepdml/faster-whisper-large-v3-turbo-ct2", "openai--whisper-large-v3-turbo"},
        {"distil-whisper/distil-large-v3.5-ct2", "distil-whisper--distil-large-v3.5"},
        {"Systran/faster-whisper-next", "Systran--faster-whisper-next"},
        {"stranger/faster-whisper-tiny", "stranger--faster-whisper-tiny"}}) {
    EXPECT_EQ(fetch_model(name),
              home_ / fmt::format("hub/models--{}/snapshots/{}", repository, kCommit));
  }
}

TEST_F(Hub, OfflineUsesOnlyTheCache) {
  fetch_model("tiny");
  hub_.take_requests();
  set("HF_HUB_OFFLINE", "Yes");
  EXPECT_EQ(fetch_model("tiny"), snapshot_);
  EXPECT_THAT(error_of("base", ErrorKind::network), HasSubstr("whisper-base: is not in the cache"));
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(Hub, MendsASnapshotThatLostItsWeights) {
  fetch_model("tiny");
  fs::remove(cached_ / "blobs" / kWeightsHash);
  EXPECT_EQ(fs::file_size(fetch_model("tiny") / kWeights), kWeightBytes);
}

TEST_F(Hub, CacheFollowsTheVariablesInOrder) {
  const auto root = [&](const HubOptions& options = {}) {
    return fetch_model("tiny", options).parent_path().parent_path().parent_path();
  };
  set("HF_HOME", "");
  set("HOME", home_.path());
  EXPECT_EQ(root(), home_ / ".cache/huggingface/hub");
  set("XDG_CACHE_HOME", home_ / "xdg");
  EXPECT_EQ(root(), home_ / "xdg/huggingface/hub");
  set("HF_HOME", "~/hf");
  EXPECT_EQ(root(), home_ / "hf/hub");
  set("HUGGINGFACE_HUB_CACHE", home_ / "old");
  EXPECT_EQ(root(), home_ / "old");
  set("HF_HUB_CACHE", home_ / "new");
  EXPECT_EQ(root(), home_ / "new");
  EXPECT_EQ(root({.on_progress = {}, .cache_dir = home_ / "given"}), home_ / "given");
}

TEST_F(Hub, ProgressRisesToTheSizeOnce) {
  std::vector<int64_t> seen;
  HubOptions options;
  options.on_progress = [&](const std::string& file, int64_t done, int64_t total) {
    if (file != kWeights) return;
    EXPECT_EQ(total, kWeightBytes);
    EXPECT_GT(done, seen.empty() ? 0 : seen.back());
    seen.push_back(done);
  };
  fetch_model("tiny", options);
  ASSERT_GT(seen.size(), 1);
  EXPECT_EQ(seen.back(), kWeightBytes);
}

TEST_F(Hub, CancelledDownloadIsNotCachedAndResumes) {
  std::atomic<bool> cancel = false;
  const auto stop = [&](const std::string& file, int64_t, int64_t) { cancel = file == kWeights; };
  error_from(ErrorKind::cancelled, [&] { fetch_model("tiny", {stop, &cancel, {}}); });
  const uintmax_t kept = fs::file_size(partial_);
  ASSERT_GT(kept, 0);
  EXPECT_TRUE(read_file(fetch_model("tiny") / kWeights) == weights());
  EXPECT_THAT(ranges_asked_of_store(), ElementsAre("", fmt::format("bytes={}-", kept)));
}

TEST_F(Hub, ReconnectsWhileItGetsFurther) {
  hang_up_after_ = 250'000;
  EXPECT_TRUE(read_file(fetch_model("tiny") / kWeights) == weights());
  EXPECT_THAT(ranges_asked_of_store(), ElementsAre("", "bytes=250000-", "bytes=500000-"));
}

TEST_F(Hub, GivesUpWhenItDoesNot) {
  hang_up_after_ = 250'000;
  honours_ranges_ = false;
  EXPECT_THAT(error_of("tiny", ErrorKind::network), HasSubstr("cannot download model.safetensors"));
  EXPECT_FALSE(fs::exists(snapshot_ / kWeights));
}

TEST_F(Hub, StartsAgainIfTheRangeIsIgnored) {
  honours_ranges_ = false;
  hub::open_to_append(partial_).write(weights().substr(0, 1000));
  EXPECT_TRUE(read_file(fetch_model("tiny") / kWeights) == weights());
  EXPECT_THAT(ranges_asked_of_store(), ElementsAre("bytes=1000-"));
}

TEST_F(Hub, StartsAgainIfTheKeptBytesAreBad) {
  hub::open_to_append(partial_).write("rubbish");
  EXPECT_TRUE(read_file(fetch_model("tiny") / kWeights) == weights());
  EXPECT_THAT(ranges_asked_of_store(), ElementsAre("bytes=7-", ""));
}

TEST_F(Hub, RefusesAndDiscardsWrongBytes) {
  for (const char* file : {"config.json", kWeights}) {
    files_[file].bytes[3] ^= 1;
    EXPECT_THAT(error_of("tiny", ErrorKind::network), HasSubstr("wrong checksum"));
    EXPECT_FALSE(fs::exists(snapshot_ / file));
    EXPECT_FALSE(fs::exists(partial_));
    files_[file].bytes[3] ^= 1;
  }
  files_[kWeights].bytes += "more";
  hang_up_after_ = std::string::npos;
  EXPECT_THAT(error_of("tiny", ErrorKind::network), HasSubstr("too many bytes"));
}

TEST_F(Hub, ManyAtOnceDownloadTheWeightsOnce) {
  std::vector<std::future<fs::path>> fetches(4);
  for (auto& fetch : fetches) {
    fetch = std::async(std::launch::async, [] { return fetch_model("tiny"); });
  }
  for (auto& fetch : fetches) EXPECT_TRUE(read_file(fetch.get() / kWeights) == weights());
  EXPECT_EQ(store_.take_requests().size(), 1);
}

TEST_F(Hub, WaitsForWhoeverHoldsTheLock) {
  const hub::RepositoryCache cache(home_ / "hub", "openai/whisper-tiny");
  std::optional<Descriptor> lock = cache.lock(kWeightsHash, [] {});
  HubOptions options;
  options.on_progress = [&](const std::string& file, int64_t, int64_t) {
    if (file != kWeights || !lock) return;
    write_file(cache.blob(kWeightsHash), weights());
    lock.reset();
  };
  EXPECT_EQ(fs::file_size(fetch_model("tiny", options) / kWeights), kWeightBytes);
  EXPECT_THAT(store_.take_requests(), IsEmpty());
}

TEST_F(Hub, TokenGoesToTheHubAlone) {
  const auto tokens_seen = [&](const std::string& repository) {
    fetch_model(repository);
    EXPECT_EQ(store_.take_requests().at(0).header("Authorization"), "");
    return hub_.take_requests().back().header("Authorization");
  };
  EXPECT_EQ(tokens_seen("a/b"), "");
  write_file(home_ / "token", "from-file\n");
  EXPECT_EQ(tokens_seen("old/renamed"), "Bearer from-file");
  set("HF_TOKEN", "from-variable");
  EXPECT_EQ(tokens_seen("a/c"), "Bearer from-variable");
}

TEST_F(Hub, FetchesOnlyTheShardsThatTheIndexNames) {
  use_shards("2.safetensors");
  files_.erase("tokenizer.json");
  files_.erase("generation_config.json");
  std::vector<std::string> names;
  for (const fs::path& file : fs::directory_iterator(fetch_model("tiny"))) {
    names.push_back(file.filename());
  }
  EXPECT_THAT(names, testing::UnorderedElementsAre("config.json", "vocab.json", kIndex,
                                                   "1.safetensors", "2.safetensors"));
  fs::remove(snapshot_ / "2.safetensors");
  EXPECT_EQ(read_file(fetch_model("tiny") / "2.safetensors"), "2.safetensors");
}

TEST_F(Hub, FetchesPyTorchWeightsOnlyWhereThereAreNoSafetensors) {
  constexpr const char* kPyTorch = "pytorch_model.bin";
  files_[kPyTorch] = {"pickled", "pickled"};
  EXPECT_FALSE(fs::exists(fetch_model("a/both") / kPyTorch));
  use_shards("2.safetensors");
  EXPECT_FALSE(fs::exists(fetch_model("a/shards") / kPyTorch));
  for (const Request& request : hub_.take_requests()) {
    EXPECT_FALSE(request.path.ends_with(kPyTorch));
  }

  files_.erase(kIndex);
  EXPECT_EQ(read_file(fetch_model("a/old") / kPyTorch), "pickled");
  files_.erase(kPyTorch);
  files_["pytorch_model.bin.index.json"] = {R"({"weight_map": {"a": "1.bin"}})", "bins"};
  files_["1.bin"] = {"shard", "shard"};
  EXPECT_EQ(read_file(fetch_model("a/large") / "1.bin"), "shard");
  hub_.take_requests();
  fetch_model("a/old");
  fetch_model("a/large");
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(Hub, RefusesNamesThatLeadElsewhere) {
  use_shards("../2.safetensors");
  EXPECT_THAT(error_of("a/shard", ErrorKind::model), HasSubstr("not a file of this folder"));
  use_shards("2.safetensors?x");
  EXPECT_THAT(error_of("a/query", ErrorKind::model), HasSubstr("cannot be downloaded"));
  files_["config.json"].etag = "../outside";
  EXPECT_THAT(error_of("a/etag", ErrorKind::network), HasSubstr("no valid ETag"));
  commit_ = "../outside";
  EXPECT_THAT(error_of("a/commit", ErrorKind::network), HasSubstr("no valid commit"));
}

TEST_F(Hub, SaysWhatARepositoryLacks) {
  files_["config.json"] = {R"({"model_type": "gpt2"})", "other"};
  EXPECT_EQ(error_of("a/c", ErrorKind::model),
            "a/c: config.json: a \"gpt2\" model, not Whisper or Parakeet");
  files_.erase(kWeights);
  EXPECT_EQ(error_of("a/b", ErrorKind::model),
            "a/b: the repository has no model.safetensors or pytorch_model.bin");
  files_.erase("config.json");
  EXPECT_THAT(error_of("a/d", ErrorKind::model), HasSubstr("a/d: has no config.json"));
}

TEST_F(Hub, ExplainsRefusals) {
  refusal_ = http_head(404, "X-Error-Code: RepoNotFound\r\n");
  EXPECT_THAT(error_of("a/b", ErrorKind::model), HasSubstr("no such repository"));
  refusal_ = http_head(401);
  EXPECT_THAT(error_of("a/b", ErrorKind::model), HasSubstr("if it is private, HF_TOKEN"));
  refusal_ = http_head(403, "X-Error-Code: GatedRepo\r\n");
  EXPECT_THAT(error_of("a/b", ErrorKind::model), HasSubstr("accept its terms"));
  refusal_ = http_head(503, "Retry-After: 0\r\n");
  EXPECT_THAT(error_of("a/b", ErrorKind::network), HasSubstr("HTTP status 503"));
  refusal_ = http_head(307, "Location: /again\r\n");
  EXPECT_THAT(error_of("a/b", ErrorKind::network), HasSubstr("too many redirects"));
}

TEST_F(Hub, NamesACacheThatCannotBeWritten) {
  write_file(home_ / "hub", "a file");
  EXPECT_THAT(error_of("tiny", ErrorKind::network), HasSubstr("cannot use the cache"));
}

TEST_F(Hub, PathsAndMistakesNeedNoHub) {
  write_file(home_ / "ggml.bin", "weights");
  EXPECT_EQ(fetch_model(home_.path().string()), home_.path());
  EXPECT_EQ(fetch_model((home_ / "ggml.bin").string()), home_ / "ggml.bin");
  for (const std::string path : {"./tiny", "../x", "a/b/c", "models/ggml-base.bin", "ggml.bin"}) {
    EXPECT_EQ(error_of(path, ErrorKind::model), path + ": no such model file or folder");
  }
  EXPECT_THAT(error_of("bsae", ErrorKind::invalid_argument),
              HasSubstr("tiny, tiny.en, base, base.en"));
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(Hub, FolderHidesAShortNameOnlyIfItHoldsAModel) {
  const fs::path previous = fs::current_path();
  fs::current_path(home_.path());
  fs::create_directory("tiny");
  EXPECT_EQ(fetch_model("tiny"), snapshot_);
  write_file("tiny/config.json", "{}");
  EXPECT_EQ(fetch_model("tiny"), "tiny");
  fs::current_path(previous);
}

}  // namespace
}  // namespace melisma::test
