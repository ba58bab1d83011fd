// Measuring and mending decoded frames, in any sample format, before they are mixed to mono.
#pragma once

#include <span>

#include "io/audio/ffmpeg.h"

namespace melisma::io {

/// Above 2^31, the scale of unscaled 32-bit samples, yet low enough that no mix and filter
/// overshoot reach 1e10.
inline constexpr float kMaxSample = 3e9f;

/// Limits samples to kMaxSample, and sets infinities and NaNs to zero, which resampling would
/// smear. Says whether there were any of those two.
bool tame_samples(AVFrame& frame);

/// Moves the low 24 bits of interleaved 32-bit samples to the top.
void drop_high_bytes(AVFrame& frame);

/// Variances of the two channels' half sum and half difference, with full scale at 1.
struct StereoPower {
  double sum = 0;
  double difference = 0;
};

/// Frames that do not have two channels are left out.
StereoPower measure_stereo(std::span<const Owned<AVFrame>> frames);

/// Overwrites the right channel with the left, if there are two.
void copy_left_to_right(AVFrame& frame);

}  // namespace melisma::io
