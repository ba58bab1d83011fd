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
  fuzz::write_files(kFolder.path(),
                    {"config.json", "generation_config.json", "model.safetensors.index.json"},
                    fuzz::as_text(data, size));
  fuzz::may_refuse(ErrorKind::model, [] {
    const auto checkpoint = Checkpoint::open(kFolder.path());
    fuzz::require(checkpoint->harmless_shortcuts() == Shortcuts{});
    for (const AlignmentHead head : checkpoint->alignment_heads()) {
      fuzz::require(head.layer >= 0 && head.layer < checkpoint->shape().decoder_layers);
    }
  });
  return 0;
}
