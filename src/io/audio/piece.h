#pragma once

#include <cstdint>
#include <vector>

namespace melisma::io {

/// About a second of one track at kSampleRate, with no hole in it.
struct Piece {
  /// What `lanes` holds beside the mix.
  enum class Kind {
    mix,               ///< Nothing.
    stereo,            ///< Left and right, which may be a call.
    surround,          ///< The centre and the rest.
    guessed_surround,  ///< The same, if the unlabelled channels are a film's.
    channels,          ///< Every channel, to be heard apart; there is no mix.
  };

  Kind kind = Kind::mix;
  int64_t start = 0;  ///< In samples, on the player's clock.
  std::vector<float> mix = {};
  std::vector<std::vector<float>> lanes = {};
  /// The mix in 16 bits, where that is asked for and the file has more.
  std::vector<float> rounded_mix = {};

  int64_t size() const { return std::ssize(lanes.empty() ? mix : lanes[0]); }
};

}  // namespace melisma::io
