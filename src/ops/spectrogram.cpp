// spectrogram and to_decibels.
#include <cmath>

#include "melisma/ops.h"
#include "ops/checker.h"

namespace melisma::ops {
namespace {

constexpr int kLongestTransform = 1 << 16;

int nfft_of(const SpectrogramOptions& options) {
  return options.nfft == 0 ? options.window_length : options.nfft;
}

/// The one axis of x that holds its samples.
Tensor signal_of(Tensor x) {
  if (x.rank() == 0) return x.unsqueeze(0);
  for (int axis = x.rank() - 1; axis >= 0 && x.rank() > 1; --axis) {
    if (x.extent(axis) == 1) x = x.select(axis, 0);
  }
  return x;
}

}  // namespace

Shape spectrogram_shape(int64_t samples, const SpectrogramOptions& options) {
  const Checker check("spectrogram");
  const int length = options.window_length;
  const int nfft = nfft_of(options);
  check.that(length >= 1, "window_length to be 1 or more", length);
  check.that(options.window_step >= 1, "window_step to be 1 or more", options.window_step);
  check.that(nfft >= length && nfft <= kLongestTransform, "nfft from window_length to 65536", nfft);
  check.that(options.power == 1 || options.power == 2, "power to be 1 or 2", options.power);
  check.that(samples >= 1, "at least one sample", samples);
  check.that(options.center_windows || samples >= length,
             "at least window_length samples when windows are not centred", samples);
  const int64_t frames =
      (samples - (options.center_windows ? 0 : length)) / options.window_step + 1;
  const int64_t bins = nfft / 2 + 1;
  return options.layout == SpectrogramLayout::frequency_time ? Shape{bins, frames}
                                                             : Shape{frames, bins};
}

void spectrogram(const Tensor& x, const Tensor& out, const SpectrogramOptions& options) {
  Checker check("spectrogram");
  check("x", x).type(DType::f32);
  const Tensor signal = signal_of(x);
  if (signal.rank() != 1) check("x", x).reject("one channel, with other axes of extent 1");
  const auto result = check("out", out);
  result.type(DType::f32).shape(spectrogram_shape(signal.count(), options)).apart_from(x);
  if (options.window_fn) {
    check("window_fn", options.window_fn)
        .type(DType::f32)
        .shape({options.window_length})
        .contiguous();
    result.apart_from(options.window_fn);
  }
  SpectrogramOptions resolved = options;
  resolved.nfft = nfft_of(options);
  const bool is_frames_first = options.layout == SpectrogramLayout::time_frequency;
  check.run(out, calls::Spectrogram{signal, is_frames_first ? out : out.transpose(0, 1), resolved});
}

void to_decibels(const Tensor& x, const Tensor& out, const DecibelOptions& options) {
  Checker check("to_decibels");
  check("x", x).type(DType::f32);
  check("out", out).type(DType::f32).shape(x.shape()).in_place_or_apart_from(x);
  const auto is_positive = [](float value) { return value > 0 && std::isfinite(value); };
  check.that(is_positive(options.multiplier), "multiplier to be finite and above 0",
             options.multiplier);
  const float reference = options.reference.value_or(1);
  check.that(is_positive(reference), "reference to be finite and above 0", reference);
  check.that(std::isfinite(options.cutoff_db), "cutoff_db to be finite", options.cutoff_db);
  const float top_db = options.top_db.value_or(0);
  check.that(top_db >= 0, "top_db to be 0 or more", top_db);
  check.run(out, calls::ToDecibels{x, out, options});
}

}  // namespace melisma::ops
