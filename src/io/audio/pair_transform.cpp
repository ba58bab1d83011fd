#include "io/audio/pair_transform.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace melisma::io {

PairTransform::PairTransform(int size, Window window)
    : size_(size),
      buffer_(static_cast<AVComplexFloat*>(av_malloc_array(size, 2 * sizeof(AVComplexFloat)))),
      window_(size, 1),
      first_(size / 2 + 1),
      second_(size / 2 + 1) {
  if (!buffer_) throw std::bad_alloc();
  AVTXContext* context = nullptr;
  const float scale = 1;
  av_tx_init(&context, &run_, AV_TX_FLOAT_FFT, 0, size, &scale, 0);
  context_ = own(context);
  if (window == Window::flat) return;
  for (int i = 0; i < size; ++i) {
    window_[i] = static_cast<float>(1 - std::cos(2 * std::numbers::pi * (i + 0.5) / size)) / size;
  }
}

void PairTransform::forward(const Frame& first_frame, const Frame& second_frame) {
  AVComplexFloat* const in = buffer_.get();
  AVComplexFloat* const out = in + size_;
  std::fill_n(in, size_, AVComplexFloat{});
  const auto load = [&](const Frame& frame, float AVComplexFloat::*part) {
    const int64_t end = std::min<int64_t>(size_, std::ssize(frame.samples) - frame.start);
    for (int64_t i = std::max<int64_t>(-frame.start, 0); i < end; ++i) {
      in[i].*part = frame.samples[frame.start + i] * window_[i];
    }
  };
  load(first_frame, &AVComplexFloat::re);
  load(second_frame, &AVComplexFloat::im);
  run_(context_.get(), out, in, sizeof(AVComplexFloat));
  for (int k = 0; k <= size_ / 2; ++k) {
    const AVComplexFloat a = out[k];
    const AVComplexFloat b = out[k == 0 ? 0 : size_ - k];
    first_[k] = {(a.re + b.re) / 2, (a.im - b.im) / 2};
    second_[k] = {(a.im + b.im) / 2, (b.re - a.re) / 2};
  }
}

/// The forward transform of the conjugate is the inverse one, where the signal is real.
std::span<const float> PairTransform::inverse(const Spectrum& spectrum) {
  AVComplexFloat* const in = buffer_.get();
  AVComplexFloat* const out = in + size_;
  for (int k = 0; k <= size_ / 2; ++k) {
    in[k] = {spectrum[k].real(), -spectrum[k].imag()};
    if (k > 0) in[size_ - k] = {spectrum[k].real(), spectrum[k].imag()};
  }
  run_(context_.get(), out, in, sizeof(AVComplexFloat));
  signal_.resize(size_);
  for (int i = 0; i < size_; ++i) signal_[i] = out[i].re / size_;
  return signal_;
}

}  // namespace melisma::io
