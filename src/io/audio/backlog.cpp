#include "io/audio/backlog.h"

#include <algorithm>

namespace melisma::io {
namespace {

constexpr int kContextHops = hops_in(2);

}  // namespace

void Backlog::append(const Piece& piece) {
  if (piece.size() == 0) return;
  if (mix_.size() + piece.size() > mix_.capacity()) {
    // A quarter to spare makes moves rare, and costs less memory than doubling would.
    const size_t room = (mix_.size() - dropped_ + piece.size()) * 5 / 4;
    for (std::vector<float>* samples : {&mix_, &lanes_[0], &lanes_[1]}) {
      samples->erase(samples->begin(), samples->begin() + static_cast<int64_t>(dropped_));
      samples->reserve(room);
    }
    dropped_ = 0;
  }
  mix_.insert(mix_.end(), piece.mix.begin(), piece.mix.end());
  for (int i = 0; i < 2; ++i) {
    lanes_[i].insert(lanes_[i].end(), piece.lanes[i].begin(), piece.lanes[i].end());
    lanes_[i].resize(mix_.size());
  }
  stretches_.push_back({piece.start, std::ssize(piece.mix)});
  measure();
}

void Backlog::close() {
  const size_t size = (mix_.size() + kHop - 1) / kHop * kHop;
  for (std::vector<float>* samples : {&mix_, &lanes_[0], &lanes_[1]}) samples->resize(size);
  measure();
  closed_ = true;
}

void Backlog::measure() {
  for (size_t i = correlations_.size() * kHop; i + kHop <= mix().size(); i += kHop) {
    const PairLevels pair = levels_of(&lane(0)[i], &lane(1)[i]);
    levels_[0].push_back(pair.first);
    levels_[1].push_back(pair.second);
    correlations_.push_back(pair.correlation);
  }
}

void Backlog::give(int end, std::span<const Voice> voices, std::deque<AudioBlock>& blocks) {
  const int64_t total = int64_t{end - first_} * kHop;
  for (int64_t done = 0; done < total && !stretches_.empty();) {
    Stretch& stretch = stretches_.front();
    const int64_t count = std::min(stretch.size, total - done);
    for (const Voice& voice : voices) {
      const std::span samples = voice.samples.subspan(done, count);
      blocks.push_back({{{}, voice.channel}, stretch.start, {samples.begin(), samples.end()}});
    }
    done += count;
    stretch = {stretch.start + count, stretch.size - count};
    if (stretch.size == 0) stretches_.pop_front();
  }
  given_ += end - first_;
  first_ = end;
  drop(std::max(first_ - kContextHops, 0));
}

void Backlog::give_mix(int end, std::deque<AudioBlock>& blocks) {
  const Voice voice{{}, mix().subspan(static_cast<size_t>(first_) * kHop)};
  give(end, {&voice, 1}, blocks);
}

void Backlog::drop(int hops) {
  for (std::vector<float>* values : {&levels_[0], &levels_[1], &correlations_}) {
    values->erase(values->begin(), values->begin() + hops);
  }
  dropped_ += static_cast<size_t>(hops) * kHop;
  first_ -= hops;
}

}  // namespace melisma::io
