#pragma once

#include <string>
#include <vector>

#include "weights/model_file.h"

namespace melisma::whisper {

enum class VocabularyFormat { tokenizer_json, vocab_json };

/// The bytes of ids 0 to `count` - 1, all of which the file must have.
std::vector<std::string> read_vocabulary(const ModelFile& file, VocabularyFormat format, int count);

/// Throws unless every byte is a token by itself, without which some text could not be encoded.
void require_byte_tokens(std::string_view file, const std::vector<std::string>& tokens);

}  // namespace melisma::whisper
