#pragma once

#include <string>
#include <string_view>

#include "melisma/error.h"

namespace melisma {

/// A file's bytes as UTF-8, without a byte order mark. If `encoding` is empty and they are not
/// UTF-8, ICU finds it, and `warn` hears of a code page. Throws Error (text); `name` starts each
/// message.
std::string decode_text(std::string_view bytes, const std::string& name,
                        const std::string& encoding, const WarningHandler& warn);

}  // namespace melisma
