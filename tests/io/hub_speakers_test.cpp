// The speaker networks' downloads. The mock answers as ModelScope's own client expects.
#include "io/mock_hub.h"
#include "melisma/speakers.h"

namespace melisma::test {
namespace {

class SpeakerHubs : public Hub {
 protected:
  SpeakerHubs() {
    files_["model.onnx"] = {"segmentation", "etag"};
    set("MODELSCOPE_ENDPOINT", modelscope_.url() + "/");
    set("HF_TOKEN", "secret");
  }

  static std::string listing_with(const std::string& hash) {
    return fmt::format(
        R"({{"Code": 200, "Data": {{"Files": [{{"Path": "README.md", "Sha256": ""}},
            {{"Path": "campplus_cn_en_common.pt", "Size": {}, "Sha256": "{}"}}]}}}})",
        kWeightBytes, hash);
  }

  std::string listing_ = listing_with(kWeightsHash);
  LoopbackServer modelscope_{[this](const Request& request) {
    const std::string api = "/api/v1/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/repo";
    if (request.path == api + "/files?Revision=v1.0.0&Recursive=True")
      return http_head(200, "", listing_.size()) + listing_;
    if (request.path == api + "?Revision=v1.0.0&FilePath=campplus_cn_en_common.pt")
      return http_head(302, "Location: " + store_.url() + "/stored\r\n");
    return http_head(404);
  }};
};

TEST_F(SpeakerHubs, BothComeOnceAndModelScopeSeesNoToken) {
  const SpeakerFiles files = fetch_speaker_files();
  EXPECT_EQ(read_file(files.segmentation), "segmentation");
  EXPECT_TRUE(read_file(files.embedding) == weights());
  const std::vector<Request> requests = modelscope_.take_requests();
  EXPECT_EQ(requests.size(), 2U);
  for (const Request& request : requests) EXPECT_EQ(request.header("Authorization"), "");

  hub_.take_requests();
  EXPECT_EQ(fetch_speaker_files().embedding, files.embedding);
  EXPECT_EQ(hub_.take_requests().size() + modelscope_.take_requests().size(), 0U);
}

TEST_F(SpeakerHubs, AFileOfOnesOwnNeedsNoModelScope) {
  EXPECT_EQ(fetch_speaker_files("mine.pt").embedding, "mine.pt");
  EXPECT_EQ(modelscope_.take_requests().size(), 0U);
}

TEST_F(SpeakerHubs, AFailureSaysWhereToGetTheFile) {
  for (const auto& [listing, cause] :
       {std::pair<std::string, std::string>(listing_with(std::string(64, 'a')), "wrong checksum"),
        {listing_with("../x"), "does not list it"},
        {"<html>", "cannot be understood"}}) {
    listing_ = listing;
    EXPECT_THAT(error_from(ErrorKind::network, [] { fetch_speaker_files(); }),
                testing::AllOf(testing::HasSubstr(cause), testing::HasSubstr("--speaker-model"),
                               testing::HasSubstr("https://modelscope.cn/models/iic/")));
  }
}

}  // namespace
}  // namespace melisma::test
