#include "io/audio/piece_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace melisma::io {
namespace {

constexpr double kPieceSeconds = 1;

// Two channels cancel when, for long enough, their difference is audible (over -70 dB) and their
// sum is 15 dB below it.
constexpr double kMinCancellingSeconds = 0.1;
constexpr double kAudiblePower = 1e-7;
constexpr double kCancellingRatio = 32;

std::vector<float> mean_of(const std::vector<float>& left, const std::vector<float>& right) {
  constexpr size_t kGroup = 16;  // A fixed count, which compilers vectorise.
  std::vector<float> mean(left.size());
  size_t i = 0;
  for (; i + kGroup <= mean.size(); i += kGroup) {
    float group[kGroup];
    for (size_t k = 0; k < kGroup; ++k) group[k] = 0.5f * (left[i + k] + right[i + k]);
    std::copy_n(group, kGroup, &mean[i]);
  }
  for (; i < mean.size(); ++i) mean[i] = 0.5f * (left[i] + right[i]);
  return mean;
}

}  // namespace

PieceReader::PieceReader(TimedFrames frames, const Hearing& hearing, WarningHandler warn)
    : frames_(std::move(frames)),
      hearing_(hearing),
      warn_(std::move(warn)),
      next_(frames_.next()) {}

std::optional<Piece> PieceReader::next() {
  if (!next_.frame) return {};
  if (!in_run_) start_run(next_);
  std::vector<Owned<AVFrame>> frames;
  double seconds = 0;
  while (in_run_ && seconds < (hearing_.is_live ? kMinCancellingSeconds : kPieceSeconds)) {
    seconds += seconds_of(*next_.frame);
    frames.push_back(std::move(next_.frame));
    next_ = frames_.next();
    in_run_ = continues(next_);
  }
  if (kind_ != Piece::Kind::channels) mend_cancelling(frames, seconds);

  Piece piece{kind_, position_};
  if (lanes_)
    piece.lanes.resize(kind_ == Piece::Kind::channels ? shape_->ch_layout.nb_channels : 2);
  const auto room = static_cast<size_t>((seconds + 0.05) * kSampleRate);
  if (mix_) piece.mix.reserve(room);
  for (std::vector<float>& lane : piece.lanes) lane.reserve(room);
  for (const Owned<AVFrame>& frame : frames) convert(frame.get(), piece);
  if (!in_run_) convert(nullptr, piece);
  if (kind_ == Piece::Kind::stereo && !mix_) piece.mix = mean_of(piece.lanes[0], piece.lanes[1]);
  position_ += piece.size();

  if (!next_.frame) {
    if (const std::optional<std::string> defect = frames_.defect()) warn(*defect);
  }
  return piece;
}

bool PieceReader::continues(const TimedFrames::Timed& timed) const {
  const AVFrame* frame = timed.frame.get();
  return frame && !timed.place.follows_hole && frame->sample_rate == shape_->sample_rate &&
         frame->format == shape_->format &&
         av_channel_layout_compare(&frame->ch_layout, &shape_->ch_layout) == 0;
}

void PieceReader::start_run(const TimedFrames::Timed& first) {
  const AVFrame& frame = *first.frame;
  in_run_ = true;
  if (first.place.follows_hole) {
    position_ = std::max<int64_t>(position_, std::llround(first.place.start * kSampleRate));
  }
  shape_->sample_rate = frame.sample_rate;
  shape_->format = frame.format;
  if (av_channel_layout_copy(&shape_->ch_layout, &frame.ch_layout) < 0) throw std::bad_alloc();

  using enum Resampler::Output;
  using Kind = Piece::Kind;
  const auto make = [&](Resampler::Output output) {
    return Resampler(frame, output, frames_.name());
  };
  kind_ = kind_of(frame);
  mix_.reset();
  rounded_mix_.reset();
  lanes_.reset();
  if (kind_ != Kind::mix) {
    lanes_ = make(kind_ == Kind::stereo || kind_ == Kind::channels ? channels : centre_and_rest);
  }
  if (kind_ == Kind::channels) return;
  if (hearing_.fidelity == Fidelity::exact) {
    if (kind_ != Kind::stereo) mix_ = make(mix);
  } else if (av_get_bytes_per_sample(static_cast<AVSampleFormat>(frame.format)) <= 2) {
    mix_ = make(rounded_mix);
  } else {
    mix_ = make(mix);
    rounded_mix_ = make(rounded_mix);
  }
}

Piece::Kind PieceReader::kind_of(const AVFrame& frame) const {
  using enum Piece::Kind;
  const int count = frame.ch_layout.nb_channels;
  if (count == 1 || hearing_.channels == Channels::mix) return mix;
  if (hearing_.channels == Channels::split) return hearing_.may_split ? channels : mix;
  if (count == 2) return hearing_.may_split ? stereo : mix;
  if (centre_channel(frame) < 0) return mix;
  if (frame.ch_layout.order != AV_CHANNEL_ORDER_UNSPEC) return surround;
  return count == 6 || count == 8 ? guessed_surround : mix;
}

void PieceReader::mend_cancelling(std::span<const Owned<AVFrame>> frames, double seconds) {
  const StereoPower power = measure_stereo(frames);
  if (seconds >= kMinCancellingSeconds && power.difference + power.sum >= kAudiblePower) {
    // Pauses, where only unrelated noise is left in the channels, change nothing.
    if (power.sum > 2 * power.difference) cancelling_ = false;
    if (power.difference >= kCancellingRatio * power.sum) cancelling_ = true;
  }
  if (!cancelling_) return;
  if (!std::exchange(warned_of_cancelling_, true)) {
    warn("its two channels cancel each other, so the left one is used alone");
  }
  for (const Owned<AVFrame>& frame : frames) copy_left_to_right(*frame);
}

void PieceReader::convert(const AVFrame* frame, Piece& piece) {
  if (mix_) mix_->convert(frame, {&piece.mix, 1});
  if (rounded_mix_) rounded_mix_->convert(frame, {&piece.rounded_mix, 1});
  if (lanes_) lanes_->convert(frame, piece.lanes);
}

void PieceReader::warn(std::string_view message) const {
  if (warn_) warn_(fmt::format("{}: {}", frames_.name(), message));
}

}  // namespace melisma::io
