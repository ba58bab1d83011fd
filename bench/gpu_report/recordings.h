#pragma once

#include <span>
#include <string_view>

#include "melisma/model.h"

namespace melisma::report {

/// Times whole transcriptions by an understudy of some shape: so many seconds of the speech,
/// looped, as one recording and then as clips.
void time_recordings(const Device& device, std::string_view shape, const Model& teacher,
                     std::span<const float> speech, int64_t seconds);

}  // namespace melisma::report
