#include "text/cue_rules.h"

#include <algorithm>
#include <array>

#include "text/writers.h"

namespace melisma {
namespace {

struct LanguageLimits {
  std::string_view code;
  int characters;  ///< In a line.
  double characters_per_second;
  int columns = 1;  ///< Of a character.
};

constexpr auto kLanguageLimits = std::to_array<LanguageLimits>({{"en", 42, 20},
                                                                {"ar", 42, 20},
                                                                {"hi", 42, 22},
                                                                {"th", 35, 17},
                                                                {"zh", 16, 9, 2},
                                                                {"yue", 16, 9, 2},
                                                                {"ko", 16, 12, 2},
                                                                {"ja", 13, 4, 2}});

}  // namespace

CueRules::CueRules(std::string_view language, const WriterOptions& options) {
  int columns = 1;
  const auto* own = std::ranges::find(kLanguageLimits, language, &LanguageLimits::code);
  if (own != kLanguageLimits.end()) {
    columns = own->columns;
    width = int64_t{own->characters} * columns;
    columns_per_second = own->characters_per_second * columns;
  }
  if (options.max_line_width > 0) width = options.max_line_width;
  if (options.max_line_count > 0) lines = options.max_line_count;
  if (options.max_words_per_line > 0) words = std::min<size_t>(words, options.max_words_per_line);
  if (options.max_reading_speed > 0)
    columns_per_second = std::max(0.01, options.max_reading_speed) * columns;
  if (options.min_cue > 0) shortest = to_milliseconds(options.min_cue);
  longest = options.max_cue > 0 ? to_milliseconds(options.max_cue) : std::max(longest, shortest);
  shortest = std::min(shortest, longest);
}

}  // namespace melisma
