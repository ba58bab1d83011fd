#pragma once

#include <complex>
#include <span>
#include <vector>

#include "io/audio/ffmpeg.h"

namespace melisma::io {

using Bin = std::complex<float>;
/// From 0 Hz to half the rate, both included.
using Spectrum = std::vector<Bin>;

inline float power_of(Bin bin) { return bin.real() * bin.real() + bin.imag() * bin.imag(); }

/// These two leave out the standard product's care for infinities, which is slow.
inline Bin product(Bin a, Bin b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
inline Bin cross(Bin a, Bin b) { return product(a, std::conj(b)); }

/// The Fourier transforms of two real signals at once, as the parts of one complex signal.
class PairTransform {
 public:
  enum class Window { flat, hann };

  /// A frame of a signal, which is zero outside its samples.
  struct Frame {
    std::span<const float> samples;
    int64_t start = 0;
  };

  /// `size` is a power of two.
  PairTransform(int size, Window window);

  /// Sets `first` and `second`.
  void forward(const Frame& first_frame, const Frame& second_frame);
  const Spectrum& first() const { return first_; }
  const Spectrum& second() const { return second_; }

  /// The signal that has this spectrum. It is valid until the next call.
  std::span<const float> inverse(const Spectrum& spectrum);

 private:
  struct Free {
    void operator()(AVComplexFloat* values) const { av_free(values); }
  };

  int size_;
  Owned<AVTXContext> context_;
  av_tx_fn run_ = nullptr;
  std::unique_ptr<AVComplexFloat[], Free> buffer_;  ///< The input and then the output, aligned.
  std::vector<float> window_;
  Spectrum first_;
  Spectrum second_;
  std::vector<float> signal_;
};

}  // namespace melisma::io
