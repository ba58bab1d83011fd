// spectrogram, mel_filter_bank and to_decibels.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "check/cases.h"

namespace melisma::check {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

struct SpectrogramCase {
  Shape x;
  ops::SpectrogramOptions options;
  bool own_window = false;
  Layout layout = contiguous;
};

int64_t frame_count(int64_t samples, const ops::SpectrogramOptions& options) {
  return (samples - (options.center_windows ? 0 : options.window_length)) / options.window_step + 1;
}

/// [frames, window_length], before the window function.
Array frames_of(Row samples, const ops::SpectrogramOptions& options) {
  const int64_t count = std::ssize(samples);
  Array frames({frame_count(count, options), options.window_length}, 0);
  for (int64_t t = 0; t < frames.rows(); ++t) {
    const int64_t start =
        t * options.window_step - (options.center_windows ? options.window_length / 2 : 0);
    for (int64_t i = 0; i < frames.width(); ++i) {
      const bool inside = start + i >= 0 && start + i < count;
      if (inside || options.reflect_padding) frames.row(t)[i] = samples[mirrored(start + i, count)];
    }
  }
  return frames;
}

/// [bins, frames], by the definition of the discrete Fourier transform.
Expected spectra(const Array& frames, Row window, int nfft, int power) {
  Expected expected;
  std::vector<double> cosines(window.size());
  std::vector<double> sines(window.size());
  for (int bin = 0; bin <= nfft / 2; ++bin) {
    for (int i = 0; i < frames.width(); ++i) {
      cosines[i] = window[i] * std::cos(kTurn * (bin * i % nfft) / nfft);
      sines[i] = window[i] * std::sin(kTurn * (bin * i % nfft) / nfft);
    }
    for (int64_t t = 0; t < frames.rows(); ++t) {
      const Row frame = frames.row(t);
      const double size = std::hypot(dot(frame, cosines), dot(frame, sines));
      const double slack = sum_roundoff(nfft) * std::sqrt(dot(frame, frame) * dot(window, window));
      expected.push_back(power == 1 ? Bounded{size, slack}
                                    : Bounded{size * size, slack * (2 * size + slack)});
    }
  }
  return expected;
}

void check_spectrogram(Trial& trial, const SpectrogramCase& spectrogram) {
  ops::SpectrogramOptions options = spectrogram.options;
  const Operand& x = trial.input(trial.random.bell(spectrogram.x), {f32, spectrogram.layout});
  const int length = options.window_length;
  std::vector<double> window(length);
  for (int i = 0; i < length; ++i) window[i] = (1 - std::cos(kTurn * (i + 0.5) / length)) / 2;
  if (spectrogram.own_window) {
    const Operand& own = trial.input(trial.random.uniform({length}, 0, 1));
    options.window_fn = own.tensor;
    window = own.values;
  }
  const int nfft = options.nfft == 0 ? length : options.nfft;
  const Array frames = frames_of(x.values, options);
  Expected expected = spectra(frames, window, nfft, options.power);
  Shape shape = {nfft / 2 + 1, frames.rows()};
  if (options.layout == ops::SpectrogramLayout::time_frequency) {
    expected = transpose(expected, shape[0], shape[1]);
    shape = {shape[1], shape[0]};
  }
  require(ops::spectrogram_shape(x.shape.count(), options) == shape, "a wrong spectrogram_shape");
  const Operand& out = trial.output(shape, {f32, spectrogram.layout});
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::spectrogram(x.tensor, out.tensor, options); });
}

void add_spectrogram(Table& table, const SpectrogramCase& spectrogram) {
  const ops::SpectrogramOptions& o = spectrogram.options;
  const int64_t length = std::max(o.nfft, o.window_length);
  table.add("spectrogram",
            fmt::format("{} {}, {} window {} step {} nfft {} power {}, {}, {}",
                        to_string(spectrogram.x), to_string(Format{f32, spectrogram.layout}),
                        spectrogram.own_window ? "own" : "Hann", o.window_length, o.window_step,
                        o.nfft, o.power,
                        !o.center_windows   ? "uncentred"
                        : o.reflect_padding ? "mirrored"
                                            : "zero padded",
                        o.layout == ops::SpectrogramLayout::frequency_time ? "ft" : "tf"),
            frame_count(spectrogram.x.count(), o) * length * length,
            [=](Trial& trial) { check_spectrogram(trial, spectrogram); });
}

/// The dense bank, [nfilter, bins].
Array mel_weights(int64_t bins, const ops::MelOptions& options) {
  const bool htk = options.mel_formula == ops::MelFormula::htk;
  const auto to_mel = [&](double hz) {
    if (htk) return std::log1p(hz / 700);
    return hz < 1000 ? hz * 3 / 200 : 15 + 27 * std::log(hz / 1000) / std::log(6.4);
  };
  const auto to_hz = [&](double mel) {
    if (htk) return 700 * std::expm1(mel);
    return mel < 15 ? mel * 200 / 3 : 1000 * std::pow(6.4, (mel - 15) / 27);
  };
  const double nyquist = options.sample_rate / 2.0;
  const double low = to_mel(options.freq_low);
  const double high = to_mel(options.freq_high > 0 ? options.freq_high : nyquist);
  const auto edge = [&](int i) { return to_hz(low + (high - low) * i / (options.nfilter + 1)); };
  Array weights({options.nfilter, bins}, 0);
  for (int m = 0; m < options.nfilter; ++m) {
    const double left = edge(m);
    const double peak = edge(m + 1);
    const double right = edge(m + 2);
    for (int64_t k = 0; k < bins; ++k) {
      const double hz = nyquist * static_cast<double>(k) / static_cast<double>(bins - 1);
      const double height = std::min((hz - left) / (peak - left), (right - hz) / (right - peak));
      weights.row(m)[k] = std::max(0.0, height) * (options.normalize ? 2 / (right - left) : 1);
    }
  }
  return weights;
}

/// For x of non-negative [outer, bins, inner].
Expected mel_bands(const Array& x, const Array& weights, int64_t inner) {
  const int64_t bins = weights.width();
  if (x.values.empty()) return {};
  const Array frames = transpose(Array({x.shape.count() / bins / inner, bins, inner}, x.values));
  Expected expected;
  for (int64_t t = 0; t < frames.rows(); ++t) {
    for (int64_t m = 0; m < weights.rows(); ++m) {
      const double band = dot(frames.row(t), weights.row(m));
      // The constant allows for a bin that lies on an edge, to within float64's rounding.
      expected.push_back({band, band * sum_roundoff(bins) + 1e-12});
    }
  }
  return transpose(expected, inner, weights.rows());
}

struct MelCase {
  std::vector<Shape> xs;
  ops::MelOptions options;
  Layout layout = contiguous;
};

void check_mel(Trial& trial, const MelCase& mel) {
  std::vector<Tensor> xs;
  std::vector<Tensor> outs;
  for (Shape shape : mel.xs) {
    const Operand& x = trial.input(trial.random.uniform(shape, 0, 1), {f32, mel.layout});
    const int given = mel.options.axis.value_or(std::max(0, shape.rank() - 2));
    const int axis = given < 0 ? given + shape.rank() : given;
    int64_t inner = 1;
    for (int later = axis + 1; later < shape.rank(); ++later) inner *= shape[later];
    const Array weights = mel_weights(shape[axis], mel.options);
    shape[axis] = mel.options.nfilter;
    const Operand& out = trial.output(shape, {f32, mel.layout});
    trial.expect(out, mel_bands(x, weights, inner));
    xs.push_back(x.tensor);
    outs.push_back(out.tensor);
  }
  trial.run([&] {
    xs.size() == 1 ? ops::mel_filter_bank(xs[0], outs[0], mel.options)
                   : ops::mel_filter_bank(xs, outs, mel.options);
  });
}

void add_mel(Table& table, const MelCase& mel) {
  const ops::MelOptions& o = mel.options;
  int64_t work = 0;
  for (const Shape& shape : mel.xs) work += shape.count() * 20;
  table.add("mel_filter_bank",
            fmt::format("{} like {} {}, axis {}, {} {} bands{}, {} to {} of {} Hz", mel.xs.size(),
                        to_string(mel.xs[0]), to_string(Format{f32, mel.layout}),
                        o.axis ? std::to_string(*o.axis) : "unset", o.nfilter,
                        o.mel_formula == ops::MelFormula::htk ? "HTK" : "Slaney",
                        o.normalize ? " normalised" : "", o.freq_low, o.freq_high, o.sample_rate),
            work, [=](Trial& trial) { check_mel(trial, mel); });
}

struct DecibelCase {
  Shape shape;
  ops::DecibelOptions options = {};
  Formats formats = {};
  double loudest = 1e4;
};

/// Inputs span 30 decades, with a zero among them.
void check_decibels(Trial& trial, const DecibelCase& decibels) {
  const ops::DecibelOptions& options = decibels.options;
  Array powers = trial.random.uniform(decibels.shape, -30, 0);
  for (double& value : powers.values) value = decibels.loudest * std::pow(10, value);
  if (powers.values.size() > 1) powers.values[1] = 0;
  const Operand& x = trial.input(std::move(powers), decibels.formats.x);
  const Operand& out = decibels.formats.output_for(trial, x);
  const double largest = largest_magnitude(x.values);
  const double reference = options.reference.value_or(largest);
  const auto level = [&](double value) {
    const double exact =
        value > 0 ? options.multiplier * std::log10(value / reference) : -kInfinity;
    return std::max<double>(exact, options.cutoff_db);
  };
  const double floor = level(largest) - options.top_db.value_or(kInfinity);
  const double reference_decades = reference > 0 ? std::abs(std::log10(reference)) : 0;
  Expected expected;
  for (const double value : x.values) {
    const double result = std::max(level(value), floor);
    const double terms = std::abs(result) + options.multiplier * (1 + 2 * reference_decades);
    expected.push_back({result, 8 * kRoundoff * terms});
  }
  trial.expect(out, std::move(expected));
  trial.run([&] { ops::to_decibels(x.tensor, out.tensor, options); });
}

}  // namespace

void add_cases(Table& table, Of<calls::Spectrogram>) {
  constexpr auto kTimeFirst = ops::SpectrogramLayout::time_frequency;
  for (const int length : {1, 2, 3, 8, 14, 15, 22, 31, 32, 60, 97, 256, 400, 1024}) {
    add_spectrogram(table, {{length * 5 + 3}, {length, length / 2 + 1}, length % 2 == 1});
  }
  // Down to signals so short that the mirror is reflected in turn.
  for (const int64_t samples : {1, 2, 5, 10, 11, 20, 21, 63, 64, 239}) {
    add_spectrogram(table, {{samples}, {20, 7}});
  }
  for (const int power : {1, 2}) {
    for (const auto layout : {ops::SpectrogramLayout::frequency_time, kTimeFirst}) {
      add_spectrogram(table, {{100}, {20, 9, 32, {}, power, true, true, layout}, true, strided});
      add_spectrogram(table, {{1, 100}, {21, 30, 25, {}, power, true, false, layout}});
      add_spectrogram(table, {{100, 1}, {16, 7, 0, {}, power, false, true, layout}, true, padded});
    }
  }
  add_spectrogram(table, {{16}, {.window_length = 16, .center_windows = false}});
  add_spectrogram(table, {{3000}, {}});
  add_spectrogram(table, {{160'000}, {400, 160, 0, {}, 2, true, true, kTimeFirst}, true});
}

void add_cases(Table& table, Of<calls::MelFilterBank>) {
  for (const auto formula : {ops::MelFormula::slaney, ops::MelFormula::htk}) {
    for (const bool normalize : {true, false}) {
      add_mel(table, {{{100, 9}}, {12, 16000, 0, 0, normalize, formula}});
      add_mel(table, {{{17, 17}}, {128, 44100, 1000, 0, normalize, formula}});  // Empty bands.
      add_mel(table, {{{3, 513}}, {4, 48000, 4000, 7000, normalize, formula, 1}});
    }
  }
  const auto along = [](int axis) { return ops::MelOptions{.nfilter = 10, .axis = axis}; };
  for (const Shape& shape : {Shape{33}, {2, 1}, {33, 0}, {33, 1}, {33, 31}, {2, 33, 8}}) {
    add_mel(table, {{shape}, {.nfilter = 10}});
  }
  for (const Layout layout : {contiguous, padded, strided, transposed}) {
    add_mel(table, {{{33, 3, 5}}, along(0), layout});
    add_mel(table, {{{2, 3, 33, 2, 3}}, along(2), layout});
    add_mel(table, {{{3, 17, 33}}, along(-1), layout});
    add_mel(table, {{{33, 7}, {33, 0}, {33, 40}, {33, 1}}, along(0), layout});
    add_mel(table, {{{19, 33}, {1, 33}, {0, 33}, {8, 33}}, along(1), layout});
  }
  add_mel(table, {std::vector<Shape>(70, {9, 3}), {.nfilter = 1}});
  add_mel(table, {{{201, 3000}}, {80, 16000}});
  add_mel(table, {{{1100, 201}, {37, 201}}, {.nfilter = 128, .sample_rate = 16000, .axis = 1}});
}

void add_cases(Table& table, Of<calls::ToDecibels>) {
  const ops::DecibelOptions whisper = {1, 1, -10, 8};
  const std::vector<DecibelCase> cases = {
      {{0}},
      {{1}},
      {{7}},
      {{1025}},
      {.shape = {33}, .loudest = 0},
      {{5, 33}, {20, 0.5F, -80}},
      {{5, 33}, {10, {}, -120, 60}},
      {{5, 33}, {10, 2, -20, 100}},
      {{3, 5, 17}, {}, {{f32, strided}, {f32, transposed}}},
      {{3, 5, 17}, whisper, {.x = {f32, padded}, .in_place = true}},
      {.shape = {80, 7}, .options = whisper, .loudest = 0},
      {{80, 3001}, whisper, {.in_place = true}},
      {{200'003}}};
  for (const DecibelCase& decibels : cases) {
    const ops::DecibelOptions& o = decibels.options;
    table.add("to_decibels",
              fmt::format("{} up to {}, multiplier {} reference {} cutoff {} top {}, {}",
                          to_string(decibels.shape), decibels.loudest, o.multiplier,
                          o.reference.value_or(0), o.cutoff_db, o.top_db.value_or(0),
                          to_string(decibels.formats)),
              decibels.shape.count() * 20, [=](Trial& trial) { check_decibels(trial, decibels); });
  }
}

}  // namespace melisma::check
