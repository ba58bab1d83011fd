#include "text/script_index.h"

#include <algorithm>

#include "text/retiming.h"

namespace melisma {
namespace {

/// Blanks out the words that describe a sound: in square brackets, or a whole line in round ones.
void silence_captions(std::string_view line, std::span<Word> words) {
  const bool is_aside = line.starts_with('(') && line.find(')') + 1 == line.size();
  for (size_t offset = 0, open = line.find('['), close = line.find(']', open);
       Word & word : words) {
    const size_t begin = offset;
    offset += word.text.size();
    if (close != std::string_view::npos && begin > close)
      close = line.find(']', open = line.find('[', close));
    for (size_t at = begin; at < offset; ++at) {
      if (is_aside || (close != std::string_view::npos && at >= open && at <= close))
        word.text[at - begin] = ' ';
    }
  }
}

}  // namespace

ScriptIndex::ScriptIndex(std::shared_ptr<const Script> script)
    : script_(std::move(script)), units_(read_units()), anchors_(units_) {}

std::vector<Unit> ScriptIndex::read_units() {
  std::vector<Unit> units;
  for (const ScriptLine& line : script_->lines) {
    line_starts_.push_back(units.size());
    std::vector<Word> words = spread_words(line.text, 0, 0);
    silence_captions(line.text, words);
    std::ranges::move(units_of(words), std::back_inserter(units));
  }
  line_starts_.push_back(units.size());
  unify_chinese(units);
  return units;
}

std::vector<Unit> ScriptIndex::heard_units(std::span<const Word> words) {
  std::vector<Unit> units = units_of(words);
  unify_chinese(units);
  return units;
}

}  // namespace melisma
