#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>

#include "io/audio/hop_levels.h"
#include "io/audio/piece.h"

namespace melisma::io {

/// A mix and two lanes, held back while it is decided which to give. Holes take up no room, and
/// places are counted in hops. The first hops, up to `first`, have been given and are context.
class Backlog {
 public:
  /// Samples from `first` on, for one origin.
  struct Voice {
    std::optional<int> channel;
    std::span<const float> samples;
  };

  void append(const Piece& piece);
  /// Completes the last hop. Nothing may be appended after this.
  void close();

  bool is_closed() const { return closed_; }
  int first() const { return first_; }
  /// All the hops that have been given.
  int64_t given() const { return given_; }
  int hops() const { return static_cast<int>(correlations_.size()); }

  std::span<const float> mix() const { return std::span(mix_).subspan(dropped_); }
  std::span<const float> lane(int index) const {
    return std::span(lanes_[index]).subspan(dropped_);
  }
  const Levels& levels(int lane) const { return levels_[lane]; }
  const std::array<Levels, 2>& levels() const { return levels_; }
  const std::vector<float>& correlations() const { return correlations_; }

  /// Makes blocks of the hops from `first` to `end`, and moves on.
  void give(int end, std::span<const Voice> voices, std::deque<AudioBlock>& blocks);
  /// The same for the mix.
  void give_mix(int end, std::deque<AudioBlock>& blocks);

 private:
  /// Where some of the samples that are yet to be given belong.
  struct Stretch {
    int64_t start;
    int64_t size;
  };

  void measure();
  void drop(int hops);

  std::vector<float> mix_;
  std::array<std::vector<float>, 2> lanes_;
  size_t dropped_ = 0;  ///< Samples before hop 0, which are removed when room is needed.
  std::array<Levels, 2> levels_;
  std::vector<float> correlations_;
  std::deque<Stretch> stretches_;
  int first_ = 0;
  int64_t given_ = 0;
  bool closed_ = false;
};

/// Decides, a few seconds at a time, what of a backlog is heard.
class Router {
 public:
  virtual ~Router() = default;
  /// The hops after `first` that `step` needs, unless the backlog is closed.
  virtual int look_ahead() const = 0;
  /// Gives at least one hop.
  virtual void step(Backlog& backlog, std::deque<AudioBlock>& blocks) = 0;
};

}  // namespace melisma::io
