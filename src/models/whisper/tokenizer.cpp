#include "models/whisper/tokenizer.h"

#include <unicode/regex.h>
#include <unicode/utext.h>

#include <array>
#include <set>

#include "core/fail.h"
#include "melisma/text.h"
#include "models/whisper/byte_pairs.h"
#include "models/whisper/vocabulary_files.h"
#include "text/languages.h"

namespace melisma::whisper {
namespace {

void require_success(UErrorCode status) {
  if (U_SUCCESS(status)) return;
  fail(ErrorKind::invalid_argument, "cannot tokenize the text: {}", u_errorName(status));
}

/// GPT-2's split into pieces, across which nothing merges. Every character begins some piece. ICU
/// repeats a plain set without a stack, so time is linear and memory constant. Compiled on first
/// use, which most transcriptions never make.
const icu::RegexPattern& piece_pattern() {
  static const std::unique_ptr<const icu::RegexPattern> kPattern = [] {
    const icu::UnicodeString source =
        uR"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
        uR"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<const icu::RegexPattern> pattern(icu::RegexPattern::compile(source, 0, status));
    require_success(status);
    return pattern;
  }();
  return *kPattern;
}

std::string_view special_name(const SpecialTokens& special, int32_t id) {
  constexpr std::array<std::string_view, 6> kAfterLanguages = {
      "translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"};
  if (id == special.end) return "endoftext";
  if (id == special.start) return "startoftranscript";
  if (id < special.translate) return kLanguages.at(id - special.first_language).code;
  return kAfterLanguages.at(id - special.translate);
}

}  // namespace

SpecialTokens::SpecialTokens(int vocabulary)
    : multilingual(vocabulary >= 51865),
      end(multilingual ? 50257 : 50256),
      start(end + 1),
      first_language(start + 1),
      language_count(vocabulary == 51866 ? 100 : 99),
      translate(first_language + language_count),
      transcribe(translate + 1),
      start_of_lm(translate + 2),
      start_of_previous(translate + 3),
      no_speech(translate + 4),
      no_timestamps(translate + 5),
      first_timestamp(translate + 6) {}

struct Tokenizer::Tables {
  explicit Tables(std::vector<std::string> tokens)
      : pairs(std::move(tokens)), non_speech(find_non_speech()) {}

  std::vector<int32_t> encode_piece(std::string_view piece) const {
    std::vector<int32_t> ids;
    pairs.encode(piece, ids);
    return ids;
  }

  /// Each symbol, with or without a space before it, is one piece.
  std::vector<int32_t> find_non_speech() const {
    constexpr std::array kSymbols = {"\"",  "#",  "(",   ")",  "*",  "+",  "/",   ":",  ";",  "<",
                                     "=",   ">",  "@",   "[",  "\\", "]",  "^",   "_",  "`",  "{",
                                     "|",   "}",  "~",   "「", "」", "『", "』",  "<<", ">>", "<<<",
                                     ">>>", "--", "---", "-(", "-[", "('", "(\"", "((", "))", "(((",
                                     ")))", "[[", "]]",  "{{", "}}", "♪♪", "♪♪♪"};
    // These share their first two bytes, so banning a first token bans little else.
    constexpr std::array kNotes = {"♩", "♪", "♫", "♬", "♭", "♮", "♯"};

    // Hyphens and apostrophes stay allowed within a word.
    std::set<int32_t> ids = {encode_piece(" -").front(), encode_piece(" '").front()};
    for (const std::string space : {"", " "}) {
      for (const char* symbol : kSymbols) {
        const std::vector<int32_t> tokens = encode_piece(space + symbol);
        if (tokens.size() == 1) ids.insert(tokens.front());
      }
      for (const char* note : kNotes) ids.insert(encode_piece(space + note).front());
    }
    return {ids.begin(), ids.end()};
  }

  BytePairs pairs;
  std::vector<int32_t> non_speech;
};

Tokenizer::Tokenizer(std::vector<std::string> text_tokens, int vocabulary) : special_(vocabulary) {
  if (std::ssize(text_tokens) != special_.end) {
    reject("tokenizer", "expected {} text tokens, got {}", special_.end, text_tokens.size());
  }
  require_byte_tokens("tokenizer", text_tokens);
  tables_ = std::make_unique<const Tables>(std::move(text_tokens));
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  if (replace_invalid_utf8(text) != text) {
    fail(ErrorKind::invalid_argument, "cannot tokenize the text: it is not UTF-8");
  }
  // Threads share the pattern, and each call has a matcher of its own. Offsets are in bytes.
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  const std::unique_ptr<icu::RegexMatcher> matcher(piece_pattern().matcher(status));
  require_success(status);
  matcher->reset(bytes.getAlias());
  std::vector<int32_t> ids;
  for (size_t begin = 0; matcher->find(status);) {
    const size_t end = matcher->end64(status);
    tables_->pairs.encode(text.substr(begin, end - begin), ids);
    begin = end;
  }
  require_success(status);
  return ids;
}

std::string Tokenizer::decode(std::span<const int32_t> tokens) const {
  std::string bytes;
  for (const int32_t id : tokens) {
    if (id < 0) fail(ErrorKind::invalid_argument, "decode: expected a token id, got {}", id);
    if (id < special_.end) {
      bytes += tables_->pairs.bytes_of(id);
    } else if (id < special_.first_timestamp) {
      bytes += fmt::format("<|{}|>", special_name(special_, id));
    }
  }
  return replace_invalid_utf8(bytes);
}

const std::string& Tokenizer::bytes_of(int32_t id) const { return tables_->pairs.bytes_of(id); }

const std::vector<int32_t>& Tokenizer::non_speech_tokens() const { return tables_->non_speech; }

}  // namespace melisma::whisper
