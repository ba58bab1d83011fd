// The input is the small JSON files of a model folder, with a zero byte after each.
#include "fuzz/fuzz.h"
#include "models/whisper/checkpoint.h"
#include "support/model_files.h"
#include "support/temporary_folder.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace melisma;
  using namespace whisper;
  static const test::TemporaryFolder kFolder;
  test::write_file(kFolder / "shard", test::safetensors_file({}));
  test::write_file(kFolder / "vocab.json", "{}");
  std::string_view rest = fuzz::as_text(data, size);
  for (const char* name :
       {"config.json", "generation_config.json", "model.safetensors.index.json"}) {
    const std::string_view text = rest.substr(0, rest.find('\0'));
    test::write_file(kFolder / name, text);
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
  }
  fuzz::may_refuse(ErrorKind::model, [] {
    const auto checkpoint = Checkpoint::open(kFolder.path());
    fuzz::require(!checkpoint->is_stock());
    for (const AlignmentHead head : checkpoint->alignment_heads()) {
      fuzz::require(head.layer >= 0 && head.layer < checkpoint->shape().decoder_layers);
    }
  });
  return 0;
}
