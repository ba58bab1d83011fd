// Bringing speech that is far too quiet or too loud to an ordinary level. Ordinary audio is left
// exactly as it is.
#pragma once

#include <span>
#include <vector>

#include "models/window.h"
#include "pipeline/excerpt.h"

namespace melisma {

/// Their mean square, in decibels of full scale.
float loudness_of(std::span<const float> samples);

/// The decibels that bring a clip to the usual level.
float gain_for(std::span<const float> samples);

/// Divides an excerpt where a much quieter voice takes over, and gives each part its gain. `fully`
/// also evens out the differences that the model usually copes with.
std::vector<Level> levels_of(const Excerpt& excerpt, bool fully = false);
/// The excerpt as it sounds with those gains.
Excerpt amplified(Excerpt excerpt, std::span<const Level> levels);

/// Levels a stream for the voice detector, which is deaf to faint speech.
class Leveller {
 public:
  /// Unless it `looks_ahead`, a quiet voice that follows a loud one is amplified only after 1.5 s.
  explicit Leveller(bool looks_ahead) : looks_ahead_(looks_ahead) {}

  /// Appends the samples whose gain is known, which lag by 1.5 s if it looks ahead.
  void push(std::span<const float> samples, std::vector<float>& levelled);
  void finish(std::vector<float>& levelled);

 private:
  void release(size_t held_steps, std::vector<float>& levelled);

  bool looks_ahead_;
  std::vector<float> pending_;
  std::vector<float> loudness_;  // Of some released steps, and then of the pending ones.
  size_t released_ = 0;          // How many those are.
  float gain_ = 0;               // The last step's factor; 0 before the first.
};

}  // namespace melisma
