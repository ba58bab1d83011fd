#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "support/model_files.h"
#include "weights/stored_tensor.h"

namespace melisma::fuzz {

/// A whisper.cpp file has 50257 tokens, too many bytes to mutate well. An input lacks all but the
/// last few, which are put in at the offset where a file of one mel band has them.
inline constexpr size_t kGgmlTokensOffset = 56 + 201 * 4 + 4;
inline constexpr int32_t kGgmlOmittedTokens = 50250;
/// The size of vocabulary that a JSON input is read for.
inline constexpr int kJsonTokens = 260;

inline void require(bool condition) {
  if (!condition) std::abort();
}

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Gives each file the input up to the next zero byte, and returns the rest.
inline std::string_view write_files(const std::filesystem::path& folder,
                                    std::initializer_list<const char*> names,
                                    std::string_view input) {
  for (const char* name : names) {
    const std::string_view text = input.substr(0, input.find('\0'));
    test::write_file(folder / name, text);
    input.remove_prefix(std::min(text.size() + 1, input.size()));
  }
  return input;
}

/// The one way in which an action may fail is an Error of this kind, in one line.
template <class Action>
void may_refuse(ErrorKind kind, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    require(error.kind() == kind);
    require(std::string_view(error.what()).find('\n') == std::string_view::npos);
  }
}

inline void read_all(const StoredTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    std::vector<float> values(tensor.shape().count());
    may_refuse(ErrorKind::model, [&, &tensor = tensor] { tensor.read(values); });
  }
}

}  // namespace melisma::fuzz
