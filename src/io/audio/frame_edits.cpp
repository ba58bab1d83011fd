#include "io/audio/frame_edits.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace melisma::io {
namespace {

/// A frame's samples as their own type, whether planar or interleaved.
template <class Sample>
class Samples {
 public:
  static constexpr bool kFloating = std::is_floating_point_v<Sample>;
  static constexpr double kFullScale =
      kFloating ? 1 : static_cast<double>(uint64_t{1} << (8 * sizeof(Sample) - 1));

  explicit Samples(const AVFrame& frame)
      : frame_(frame),
        planar_(av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format))) {}

  Sample& at(int channel, int64_t time) const {
    if (planar_) return plane(channel)[time];
    return plane(0)[time * frame_.ch_layout.nb_channels + channel];
  }

 private:
  Sample* plane(int index) const { return reinterpret_cast<Sample*>(frame_.extended_data[index]); }

  const AVFrame& frame_;
  bool planar_;
};

template <class Function>
void with_samples(const AVFrame& frame, const Function& function) {
  switch (av_get_packed_sample_fmt(static_cast<AVSampleFormat>(frame.format))) {
    case AV_SAMPLE_FMT_U8:
      return function(Samples<uint8_t>(frame));
    case AV_SAMPLE_FMT_S16:
      return function(Samples<int16_t>(frame));
    case AV_SAMPLE_FMT_S32:
      return function(Samples<int32_t>(frame));
    case AV_SAMPLE_FMT_S64:
      return function(Samples<int64_t>(frame));
    case AV_SAMPLE_FMT_FLT:
      return function(Samples<float>(frame));
    default:
      return function(Samples<double>(frame));
  }
}

void make_writable(AVFrame& frame) {
  if (av_frame_make_writable(&frame) < 0) throw std::bad_alloc();
}

template <class Sample>
bool are_tame(const Sample* samples, size_t count) {
  constexpr size_t kGroup = 32;  // A fixed count, which compilers vectorise.
  int wild = 0;
  size_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    for (size_t k = 0; k < kGroup; ++k) wild |= -int{!(std::abs(samples[i + k]) <= kMaxSample)};
  }
  for (; i < count; ++i) wild |= int{!(std::abs(samples[i]) <= kMaxSample)};
  return wild == 0;
}

bool is_tame(const AVFrame& frame) {
  const int channels = frame.ch_layout.nb_channels;
  const int planes =
      av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format)) ? channels : 1;
  const size_t count = static_cast<size_t>(frame.nb_samples) * (channels / planes);
  bool tame = true;
  with_samples(frame, [&](auto samples) {
    if constexpr (decltype(samples)::kFloating) {
      for (int plane = 0; plane < planes; ++plane) tame &= are_tame(&samples.at(plane, 0), count);
    }
  });
  return tame;
}

class Variance {
 public:
  void add(double value) {
    ++count_;
    sum_ += value;
    squares_ += value * value;
  }
  double get() const { return count_ == 0 ? 0 : (squares_ - sum_ * sum_ / count_) / count_; }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace

bool tame_samples(AVFrame& frame) {
  if (is_tame(frame)) return false;
  bool found = false;
  with_samples(frame, [&]<class Sample>(Samples<Sample> samples) {
    if constexpr (Samples<Sample>::kFloating) {
      make_writable(frame);
      for (int channel = 0; channel < frame.ch_layout.nb_channels; ++channel) {
        for (int time = 0; time < frame.nb_samples; ++time) {
          Sample& sample = samples.at(channel, time);
          found |= !std::isfinite(sample);
          sample = std::isfinite(sample) ? std::clamp<Sample>(sample, -kMaxSample, kMaxSample) : 0;
        }
      }
    }
  });
  return found;
}

void drop_high_bytes(AVFrame& frame) {
  make_writable(frame);
  const size_t count = static_cast<size_t>(frame.nb_samples) * frame.ch_layout.nb_channels;
  for (uint32_t& word : std::span(reinterpret_cast<uint32_t*>(frame.data[0]), count)) word <<= 8;
}

StereoPower measure_stereo(std::span<const Owned<AVFrame>> frames) {
  constexpr int kStride = 7;  // Plenty for a level, and cheap beside decoding.
  Variance sum;
  Variance difference;
  for (const Owned<AVFrame>& frame : frames) {
    if (frame->ch_layout.nb_channels != 2) continue;
    with_samples(*frame, [&](auto samples) {
      constexpr double kScale = 0.5 / decltype(samples)::kFullScale;
      for (int time = 0; time < frame->nb_samples; time += kStride) {
        const double left = kScale * static_cast<double>(samples.at(0, time));
        const double right = kScale * static_cast<double>(samples.at(1, time));
        sum.add(left + right);
        difference.add(left - right);
      }
    });
  }
  return {sum.get(), difference.get()};
}

void copy_left_to_right(AVFrame& frame) {
  if (frame.ch_layout.nb_channels != 2) return;
  make_writable(frame);
  with_samples(frame, [&](auto samples) {
    for (int time = 0; time < frame.nb_samples; ++time) samples.at(1, time) = samples.at(0, time);
  });
}

}  // namespace melisma::io
