// The small Parakeets of fixtures/random_parakeets.json.
#pragma once

#include "support/fixture.h"
#include "support/model_files.h"
#include "support/random_model.h"
#include "support/temporary_folder.h"

namespace melisma::test {

/// Its files, for as long as it lives.
struct RandomParakeet {
  explicit RandomParakeet(const std::string& name = "plain")
      : record(read_fixture("random_parakeets.json").at(name)) {
    write();
  }

  /// Again, after `record` was changed.
  void write() const {
    for (const auto& [file, content] : record["files"].items())
      write_file(folder / file, content.dump());
    std::vector<NamedTensor> tensors;
    for (const auto& [name, entry] : record["tensors"].items()) {
      const Shape shape(entry[0].get<std::vector<int64_t>>());
      const auto values = spread_values(name, shape.count(), entry[1], entry[2], record["seed"]);
      tensors.push_back({name, shape, DType::f32, encode_floats(values, DType::f32)});
    }
    write_file(folder / "model.safetensors", safetensors_file(tensors));
  }

  /// What transformers was given.
  std::vector<float> waveform() const { return synthetic_waveform(record["samples"]); }

  nlohmann::json record;
  TemporaryFolder folder;
};

}  // namespace melisma::test
