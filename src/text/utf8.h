#pragma once

#include <string>

namespace melisma {

/// With U+FFFD for each maximal invalid subsequence, which is Python's rule.
std::string replace_invalid_utf8(std::string bytes);

}  // namespace melisma
