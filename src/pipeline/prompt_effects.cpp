#include "pipeline/prompt_effects.h"

#include <algorithm>
#include <cmath>

#include "melisma/text.h"
#include "text/letters.h"

namespace melisma {
namespace {

using Words = std::span<const AlignedWord>;

/// Two readings of the same speech differ by fewer letters than about three words have.
constexpr size_t kSpareLetters = 15;
/// The same word, in two readings, starts within this many seconds.
constexpr double kSameTime = 1;
/// The most words that a name is misheard as.
constexpr size_t kLongestMishearing = 5;

/// The pairs of indices of a longest common subsequence, in order.
template <class Same>
std::vector<std::pair<size_t, size_t>> common(size_t first, size_t second, const Same& same) {
  std::vector<std::vector<int>> lengths(first + 1, std::vector<int>(second + 1));
  for (size_t i = first; i-- > 0;) {
    for (size_t j = second; j-- > 0;) {
      lengths[i][j] =
          same(i, j) ? lengths[i + 1][j + 1] + 1 : std::max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 0, j = 0; i < first && j < second;) {
    if (same(i, j)) {
      pairs.emplace_back(i++, j++);
    } else {
      ++(lengths[i + 1][j] >= lengths[i][j + 1] ? i : j);
    }
  }
  return pairs;
}

std::u32string letters_in(Words words) {
  std::u32string letters;
  for (const Word& word : words) letters += letters_of(word.text);
  return letters;
}

/// A word that both readings have, or what each has between two such.
struct Passage {
  Words plain;
  Words prompted;
  bool agrees;
};

std::vector<Passage> compare(Words plain, Words prompted) {
  std::vector<std::u32string> first;
  std::vector<std::u32string> second;
  for (const Word& word : plain) first.push_back(letters_of(word.text));
  for (const Word& word : prompted) second.push_back(letters_of(word.text));
  auto pairs = common(first.size(), second.size(), [&](size_t i, size_t j) {
    return first[i] == second[j] && std::abs(plain[i].start - prompted[j].start) < kSameTime;
  });
  pairs.emplace_back(plain.size(), prompted.size());
  std::vector<Passage> passages;
  std::pair<size_t, size_t> done;
  for (const auto& [i, j] : pairs) {
    if (i > done.first || j > done.second) {
      passages.push_back(
          {plain.first(i).subspan(done.first), prompted.first(j).subspan(done.second), false});
    }
    if (i < plain.size()) passages.push_back({plain.subspan(i, 1), prompted.subspan(j, 1), true});
    done = {i + 1, j + 1};
  }
  return passages;
}

class Terms {
 public:
  explicit Terms(std::string_view prompt) {
    const std::vector<size_t> breaks = word_breaks(prompt);
    for (size_t i = 1; i < breaks.size(); ++i) {
      std::u32string term = letters_of(prompt.substr(breaks[i - 1], breaks[i] - breaks[i - 1]));
      if (!term.empty()) terms_.push_back(std::move(term));
    }
  }

  /// Whether some of the words spell a term, or inflect a long one.
  bool occur_in(Words words) const {
    for (size_t first = 0; first < words.size(); ++first) {
      const std::u32string word = letters_of(words[first].text);
      const std::u32string rest = letters_in(words.subspan(first));
      const auto begins = [&](const std::u32string& term) {
        return rest.starts_with(term) && (term.size() >= word.size() || term.size() > 3);
      };
      if (!word.empty() && std::ranges::any_of(terms_, begins)) return true;
    }
    return false;
  }

 private:
  std::vector<std::u32string> terms_;
};

/// Whether two short passages can be spellings of the same sounds. Characters that stand for whole
/// syllables need only be as many.
bool sound_alike(const Passage& passage) {
  const std::u32string plain = letters_in(passage.plain);
  const std::u32string prompted = letters_in(passage.prompted);
  const size_t longer = std::max(plain.size(), prompted.size());
  const size_t shorter = std::min(plain.size(), prompted.size());
  if (shorter == 0 || longer > 3 * shorter) return false;
  if (initial_case(passage.prompted[0].text) == LetterCase::none) return longer <= 2 * shorter;
  const auto shared = common(plain.size(), prompted.size(),
                             [&](size_t i, size_t j) { return plain[i] == prompted[j]; });
  return passage.plain.size() <= kLongestMishearing && 3 * shared.size() >= shorter;
}

size_t count_marks(Words words) {
  return std::ranges::count_if(
      words, [](const Word& word) { return trailing_punctuation(word.text) < word.text.size(); });
}

/// The prompted words, in the time of the plain ones and with their closing mark.
void append_in_place(const Passage& passage, const Vocabulary& vocabulary,
                     std::vector<AlignedWord>& words) {
  const AlignedWord& last = passage.plain.back();
  const double start = passage.plain.front().start;
  const double step = (last.end - start) / static_cast<double>(passage.prompted.size());
  double now = start;
  for (const AlignedWord& word : passage.prompted) {
    words.push_back(word);
    words.back().start = now;
    words.back().end = now += step;
  }
  AlignedWord& word = words.back();
  respell(word,
          word.text.substr(0, trailing_punctuation(word.text)) +
              last.text.substr(trailing_punctuation(last.text)),
          vocabulary);
}

}  // namespace

PromptHarm harm_of_prompt(Words plain, Words prompted, std::string_view prompt) {
  if (prompted.empty()) return PromptHarm::wrong_words;
  const Terms terms(prompt);
  size_t agreed = 0;
  for (const Passage& passage : compare(plain, prompted)) {
    const size_t before = letters_in(passage.plain).size();
    const size_t after = letters_in(passage.prompted).size();
    if (passage.agrees) {
      ++agreed;
    } else if (before > 2 * after + kSpareLetters || after > 2 * before + kSpareLetters ||
               (passage.prompted.size() > 1 && terms.occur_in(passage.prompted) &&
                after > 2 * before && !sound_alike(passage))) {
      return PromptHarm::wrong_words;
    }
  }
  if (2 * agreed < plain.size() && !sound_alike({plain, prompted, false}))
    return PromptHarm::wrong_words;
  return 2 * count_marks(prompted) < count_marks(plain) ? PromptHarm::lost_punctuation
                                                        : PromptHarm::none;
}

std::vector<AlignedWord> with_prompted_terms(Words plain, Words prompted, std::string_view prompt,
                                             const Vocabulary& vocabulary) {
  const Terms terms(prompt);
  std::vector<AlignedWord> words;
  for (const Passage& passage : compare(plain, prompted)) {
    const auto gains_capital = [&] {
      const std::string& text = passage.prompted[0].text;
      const std::string_view bare =
          strip(std::string_view(text).substr(0, trailing_punctuation(text)));
      return has_capital(bare) &&
             !passage.plain[0].text.starts_with(text.substr(0, trailing_punctuation(text))) &&
             prompt.find(bare) != std::string_view::npos;
    };
    if (terms.occur_in(passage.prompted) &&
        (passage.agrees ? gains_capital() : sound_alike(passage))) {
      append_in_place(passage, vocabulary, words);
    } else {
      words.insert(words.end(), passage.plain.begin(), passage.plain.end());
    }
  }
  return words;
}

}  // namespace melisma
