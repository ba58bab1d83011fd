#include <bit>

#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {
namespace {

std::vector<int32_t> words_of(const calls::MelBank& bank) {
  std::vector<int32_t> words = bank.first_bins;
  words.insert(words.end(), bank.starts.begin(), bank.starts.end());
  for (const float weight : bank.weights) words.push_back(std::bit_cast<int32_t>(weight));
  return words;
}

MelMember member_of(Tensor x, Tensor out, int first_group) {
  // Threads run along the inner axis, so that should be the one closer in memory.
  if (x.extent(0) > 1 && x.stride(0) < x.stride(1) && x.stride(0) < x.stride(2)) {
    x = x.transpose(0, 2);
    out = out.transpose(0, 2);
  }
  MelMember member{};
  member.x_offset = x.offset();
  member.out_offset = out.offset();
  for (int axis = 0; axis < 3; ++axis) {
    member.x_strides[axis] = narrow(x.stride(axis));
    member.out_strides[axis] = narrow(out.stride(axis));
  }
  member.positions = narrow(x.extent(0) * x.extent(2));
  member.first_group = first_group;
  member.along_bands = x.extent(2) == 1 || x.stride(1) < x.stride(2);
  member.inner = divisor_of(x.extent(2));
  member.band_groups =
      divisor_of(divide_up(out.extent(1), member.along_bands ? kSliceWidth : kSlices));
  return member;
}

int64_t groups_of(const MelMember& member) {
  return member.band_groups.value *
         divide_up(member.positions, kRun * (member.along_bands ? kSlices : kSliceWidth));
}

}  // namespace

void run(Queue& queue, const calls::Spectrogram& call) {
  const ops::SpectrogramOptions& options = call.options;
  Memory& table = queue.scratch((2 * options.nfft + options.window_length) * sizeof(float));
  queue.launch(kernel::spectrum_table, divide_up(options.nfft, kGroupSize),
               {options.window_fn, table},
               {offset_or_none(options.window_fn), options.window_length, options.nfft});
  const int64_t frames = call.out.extent(0);
  queue.launch(kernel::spectrogram,
               divide_up(frames, kTile) * divide_up(call.out.extent(1), kTile / 2),
               {call.x, table, call.out},
               {.x = rows_of(call.x),
                .out = rows_of(call.out),
                .samples = narrow(call.x.count()),
                .frames = narrow(frames),
                .window_length = options.window_length,
                .window_step = options.window_step,
                .lead = options.center_windows ? options.window_length / 2 : 0,
                .reflect = options.reflect_padding,
                .nfft = options.nfft,
                .power = options.power});
}

void run(Queue& queue, const calls::MelFilterBank& call) {
  Memory& bank = queue.table(words_of(call.bank));
  for (size_t first = 0; first < call.xs.size(); first += kSlots) {
    MelParams params{.members = {},
                     .count = narrow(std::min<size_t>(kSlots, call.xs.size() - first)),
                     .bands = narrow(std::ssize(call.bank.first_bins))};
    std::array<Binding, 2 * kSlots + 1> bindings;
    bindings.back() = bank;
    int64_t groups = 0;
    for (int slot = 0; slot < params.count; ++slot) {
      const Tensor& x = call.xs[first + slot];
      const Tensor& out = call.outs[first + slot];
      bindings[slot] = x;
      bindings[kSlots + slot] = out;
      params.members[slot] = member_of(x, out, narrow(groups));
      groups += groups_of(params.members[slot]);
    }
    queue.launch(kernel::mel_filter_bank, groups, bindings, params);
  }
}

}  // namespace melisma::gpu
