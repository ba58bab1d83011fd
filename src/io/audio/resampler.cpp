#include "io/audio/resampler.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "melisma/audio.h"

namespace melisma::io {
namespace {

constexpr int kMaxLanes = 64;

/// The frame's layout, which it still owns, or else the usual one for its number of channels.
AVChannelLayout layout_of(const AVFrame& frame) {
  if (frame.ch_layout.order != AV_CHANNEL_ORDER_UNSPEC) return frame.ch_layout;
  AVChannelLayout usual{};
  av_channel_layout_default(&usual, frame.ch_layout.nb_channels);
  return usual;
}

}  // namespace

int centre_channel(const AVFrame& frame) {
  const AVChannelLayout layout = layout_of(frame);
  return av_channel_layout_index_from_channel(&layout, AV_CHAN_FRONT_CENTER);
}

Resampler::Resampler(const AVFrame& shape, Output output, std::string name)
    : output_(output), name_(std::move(name)) {
  const int channels = shape.ch_layout.nb_channels;
  if (output == Output::channels) {
    check(initialise(shape, channels, {}));
  } else if (output == Output::centre_and_rest) {
    std::vector<double> weights(channels, 0);
    weights.resize(2 * channels, 1.0 / (channels - 1));
    weights[centre_channel(shape)] = 1;
    weights[channels + centre_channel(shape)] = 0;
    check(initialise(shape, 2, weights));
  } else if (initialise(shape, 1, {}) < 0) {
    // FFmpeg has no mix for some layouts, such as a microphone array's.
    check(initialise(shape, 1, std::vector<double>(channels, 1.0 / channels)));
  }
}

int Resampler::initialise(const AVFrame& shape, int lanes, const std::vector<double>& weights) {
  const int channels = shape.ch_layout.nb_channels;
  AVChannelLayout input = layout_of(shape);
  if (output_ == Output::channels || !weights.empty()) av_channel_layout_default(&input, channels);
  AVChannelLayout output{};
  av_channel_layout_default(&output, lanes);
  SwrContext* context = nullptr;
  int status = swr_alloc_set_opts2(
      &context, &output, output_ == Output::rounded_mix ? AV_SAMPLE_FMT_S16 : AV_SAMPLE_FMT_FLTP,
      kSampleRate, &input, static_cast<AVSampleFormat>(shape.format), shape.sample_rate, 0,
      nullptr);
  context_.reset(context);
  // Weights that add up to 1, as FFmpeg gives to integers unasked.
  if (status >= 0) status = av_opt_set_double(context, "rematrix_maxval", 1, 0);
  // FFmpeg drops the subwoofer's channel, but many formats give that name to any fourth of six.
  if (status >= 0) status = av_opt_set_double(context, "lfe_mix_level", 1, 0);
  if (status >= 0 && !weights.empty()) status = swr_set_matrix(context, weights.data(), channels);
  return status < 0 ? status : swr_init(context);
}

void Resampler::convert(const AVFrame* frame, std::span<std::vector<float>> lanes) {
  while (run(frame, lanes) > 0 && !frame) continue;
}

int Resampler::run(const AVFrame* frame, std::span<std::vector<float>> lanes) {
  const int given = frame ? frame->nb_samples : 0;
  const auto** input = frame ? const_cast<const uint8_t**>(frame->extended_data) : nullptr;
  const int room = swr_get_out_samples(context_.get(), given);
  check(room);
  const size_t start = lanes[0].size();
  std::array<uint8_t*, kMaxLanes> planes{};
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i].resize(start + room);
    planes[i] = reinterpret_cast<uint8_t*>(lanes[i].data() + start);
  }
  if (output_ == Output::rounded_mix) {
    rounded_.resize(room);
    planes[0] = reinterpret_cast<uint8_t*>(rounded_.data());
  }
  const int count = swr_convert(context_.get(), planes.data(), room, input, given);
  check(count);
  for (std::vector<float>& lane : lanes) lane.resize(start + count);
  if (output_ == Output::rounded_mix) {
    for (int i = 0; i < count; ++i) lanes[0][start + i] = rounded_[i] / 32768.0f;
  }
  return count;
}

void Resampler::check(int status) const {
  if (status >= 0) return;
  fail(ErrorKind::audio, "{}: cannot be resampled: {}", name_, ffmpeg_error_text(status));
}

}  // namespace melisma::io
