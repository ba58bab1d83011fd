#include "models/whisper/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <set>

#include "core/fail.h"
#include "models/whisper/byte_pairs.h"
#include "models/whisper/vocabulary_files.h"
#include "text/languages.h"
#include "text/utf8.h"

namespace melisma::whisper {
namespace {

/// GPT-2's split into pieces, across which nothing merges. PCRE2's \s would also take U+180E.
constexpr std::string_view kPiece =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";

using Pattern = std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)>;
using Match = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int pcre2_error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(pcre2_error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

Pattern compile_piece_pattern() {
  int error = 0;
  PCRE2_SIZE offset = 0;
  Pattern pattern(pcre2_compile(code_units(kPiece), kPiece.size(), PCRE2_UTF | PCRE2_ANCHORED,
                                &error, &offset, nullptr),
                  pcre2_code_free);
  if (!pattern) fail(ErrorKind::model, "tokenizer: PCRE2 refuses the split: {}", describe(error));
  return pattern;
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
      : pairs(std::move(tokens)), piece(compile_piece_pattern()), non_speech(find_non_speech()) {}

  std::vector<int32_t> encode(std::string_view text) const {
    const Match match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    std::vector<int32_t> ids;
    for (size_t begin = 0; begin < text.size();) {
      // The first call checks the UTF-8 of the whole text. Every character begins some piece.
      const int status = pcre2_match(piece.get(), code_units(text), text.size(), begin,
                                     begin == 0 ? 0 : PCRE2_NO_UTF_CHECK, match.get(), nullptr);
      if (status < 0) {
        fail(ErrorKind::invalid_argument, "cannot tokenize the text: {}", describe(status));
      }
      const size_t end = pcre2_get_ovector_pointer(match.get())[1];
      pairs.encode(text.substr(begin, end - begin), ids);
      begin = end;
    }
    return ids;
  }

  std::vector<int32_t> find_non_speech() const {
    constexpr std::array kSymbols = {"\"",  "#",  "(",   ")",  "*",  "+",  "/",   ":",  ";",  "<",
                                     "=",   ">",  "@",   "[",  "\\", "]",  "^",   "_",  "`",  "{",
                                     "|",   "}",  "~",   "「", "」", "『", "』",  "<<", ">>", "<<<",
                                     ">>>", "--", "---", "-(", "-[", "('", "(\"", "((", "))", "(((",
                                     ")))", "[[", "]]",  "{{", "}}", "♪♪", "♪♪♪"};
    // These share their first two bytes, so banning a first token bans little else.
    constexpr std::array kNotes = {"♩", "♪", "♫", "♬", "♭", "♮", "♯"};

    // Hyphens and apostrophes stay allowed within a word.
    std::set<int32_t> ids = {encode(" -").front(), encode(" '").front()};
    for (const std::string space : {"", " "}) {
      for (const char* symbol : kSymbols) {
        const std::vector<int32_t> tokens = encode(space + symbol);
        if (tokens.size() == 1) ids.insert(tokens.front());
      }
      for (const char* note : kNotes) ids.insert(encode(space + note).front());
    }
    return {ids.begin(), ids.end()};
  }

  BytePairs pairs;
  Pattern piece;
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
  return tables_->encode(text);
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
  return replace_invalid_utf8(std::move(bytes));
}

const std::string& Tokenizer::bytes_of(int32_t id) const { return tables_->pairs.bytes_of(id); }

const std::vector<int32_t>& Tokenizer::non_speech_tokens() const { return tables_->non_speech; }

}  // namespace melisma::whisper
