// The input is Parakeet's files of JSON and then some hotwords, with a zero byte after each.
#include "fuzz/fuzz.h"
#include "models/parakeet/config.h"
#include "models/parakeet/hotwords.h"
#include "support/temporary_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  static const test::TemporaryFolder kFolder;
  const std::string_view words =
      fuzz::write_files(kFolder.path(), {"config.json", parakeet::kProcessorFile, "tokenizer.json"},
                        fuzz::as_text(data, size));
  fuzz::may_refuse(ErrorKind::model, [&] {
    const parakeet::Config config = parakeet::read_config(ModelFile(kFolder / "config.json"));
    const parakeet::FeatureConfig features = parakeet::read_feature_config(kFolder.path());
    fuzz::require(features.window_length <= features.nfft);
    const parakeet::Pieces pieces(ModelFile(kFolder / "tokenizer.json"), config.rules.blank);
    fuzz::may_refuse(ErrorKind::invalid_argument, [&] {
      const std::vector<int32_t> tokens = pieces.encode(words);
      parakeet::Hotwords hotwords(pieces, pieces.decode(tokens));
      for (const int32_t token : tokens) {
        hotwords.follow(token);
        fuzz::require(std::ssize(hotwords.bonuses()) == config.tokens);
      }
    });
  });
  return 0;
}
