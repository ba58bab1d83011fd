#include "backends/gpu/operators.h"
#include "core/arithmetic.h"

namespace melisma::gpu {
namespace {

/// One launch over at most kSlots inputs, the first of which is `carried` if that is given. The
/// last `added_after` of them are left out of the function.
void sum_pass(Queue& queue, const Tensor& carried, std::span<const Tensor> inputs, int function,
              const Tensor& out, int added_after = 0) {
  std::array<Layout, kSlots + 1> layouts = {out};
  std::array<Binding, kSlots + 1> bindings;
  bindings.back() = out;
  int count = 0;
  const auto bind = [&](const Tensor& input) {
    bindings[count] = input;
    layouts[++count] = input;
  };
  if (carried) bind(carried);
  for (const Tensor& input : inputs) bind(input);

  const auto bound = std::span(layouts).first(count + 1);
  const bool has_bf16 = std::ranges::find(bound, kBf16, &Layout::type) != bound.end();
  const std::optional<Collapsed> quads = has_bf16 ? std::nullopt : collapse_units(bound, kRun);
  const Collapsed collapsed = quads ? *quads : collapse(bound, 0);
  SumParams params{.inputs = {},
                   .out = collapsed.views[0],
                   .walk = walk_of(collapsed.space, quads ? kRun : kStrip),
                   .count = count,
                   .function = function,
                   .arguments = count - added_after};
  std::copy_n(collapsed.views + 1, count, params.inputs);
  queue.launch(quads ? kernel::sum_quads : kernel::sum, groups_of(params.walk), bindings, params);
}

}  // namespace

int function_of(ops::Activation activation) {
  switch (activation) {
    case ops::Activation::none:
      break;
    case ops::Activation::gelu:
      return kGelu;
    case ops::Activation::relu:
      return kRelu;
    case ops::Activation::silu:
      return kSilu;
  }
  return kIdentity;
}

void apply_epilogue(Queue& queue, const Tensor& product, const ops::Epilogue& epilogue,
                    const Tensor& out) {
  std::vector<Tensor> addends;
  if (epilogue.bias) addends.push_back(epilogue.bias.unsqueeze(0));
  if (epilogue.residual) addends.push_back(epilogue.residual);
  sum_pass(queue, product, addends, function_of(epilogue.activation), out,
           epilogue.residual ? 1 : 0);
}

int64_t probe_reading(Queue& queue, const Tensor& memory) {
  const int64_t quads = memory.count() / kRun;
  if (memory.dtype() != DType::f32 || !has_quads(memory.reshape({memory.count()}))) return 0;
  queue.launch(kernel::probe_reading, divide_up(quads, kGroupSize * kRun),
               {memory, queue.scratch(sizeof(float))}, {memory.offset(), narrow(quads)});
  return quads * kRun * static_cast<int64_t>(sizeof(float));
}

void run(Queue& queue, const calls::Copy& call) {
  if (call.x.dtype() != call.out.dtype()) {
    return sum_pass(queue, {}, {&call.x, 1}, kIdentity, call.out);
  }
  constexpr int kWidest = 16;  // Bytes.
  const int bytes = static_cast<int>(size_of(call.x.dtype()));
  const std::array<Layout, 2> layouts = {call.out, call.x};
  const std::optional<Collapsed> wide = collapse_units(layouts, kWidest / bytes);
  const auto [space, views] = wide ? *wide : collapse(layouts, 0);
  const Walk walk = walk_of(space, wide ? kRun : kStrip);
  queue.launch(kernel::copy_bits, groups_of(walk), {call.x, call.out},
               {views[1], views[0], walk, wide ? kWidest : bytes});
}

void run(Queue& queue, const calls::Fill& call) {
  const auto [space, views] = collapse({call.out}, 0);
  const Walk walk = walk_of(space);
  queue.launch(kernel::fill, groups_of(walk), {call.out}, {views[0], walk, call.value});
}

void run(Queue& queue, const calls::Sum& call) {
  if (call.inputs.size() <= kSlots) return sum_pass(queue, {}, call.inputs, kIdentity, call.out);

  // A launch binds only so many buffers. Carrying the sum on in f32 still rounds it once.
  const Tensor partial = Tensor::empty(call.out.device(), call.out.shape());
  sum_pass(queue, {}, call.inputs.first(kSlots), kIdentity, partial);
  std::span<const Tensor> rest = call.inputs.subspan(kSlots);
  for (; rest.size() >= kSlots; rest = rest.subspan(kSlots - 1)) {
    sum_pass(queue, partial, rest.first(kSlots - 1), kIdentity, partial);
  }
  sum_pass(queue, partial, rest, kIdentity, call.out);
}

void run(Queue& queue, const calls::SumRepeats& call) {
  Layout first = call.x;
  first.shape = call.out.shape();
  Layout repeat = call.x;
  repeat.offset = 0;
  for (int axis = 0; axis < call.x.rank(); ++axis) {
    repeat.shape[axis] /= first.shape[axis];
    repeat.strides[axis] *= first.shape[axis];
  }
  const Collapsed elements = collapse({call.out, first}, 0);
  const Collapsed repeats = collapse({repeat}, 0);
  queue.launch(kernel::sum_repeats, divide_up(call.out.count(), kSliceWidth), {call.x, call.out},
               {.x = elements.views[1],
                .repeat = repeats.views[0],
                .out = elements.views[0],
                .space = elements.space,
                .repeat_space = repeats.space,
                .count = count_of(elements.space),
                .repeats = count_of(repeats.space)});
}

void run(Queue& queue, const calls::Unary& call) {
  switch (call.function) {
    case calls::Unary::Function::tanh:
      return sum_pass(queue, {}, {&call.x, 1}, kTanh, call.out);
    case calls::Unary::Function::gelu:
      return sum_pass(queue, {}, {&call.x, 1}, kGelu, call.out);
    case calls::Unary::Function::relu:
      return sum_pass(queue, {}, {&call.x, 1}, kRelu, call.out);
    case calls::Unary::Function::silu:
      return sum_pass(queue, {}, {&call.x, 1}, kSilu, call.out);
  }
}

void run(Queue& queue, const calls::Binary& call) {
  static_assert(static_cast<int>(calls::Binary::Function::maximum_magnitude) == kMaximumMagnitude);
  const auto [space, views] = collapse({call.out, call.a, call.b}, 0);
  const Walk walk = walk_of(space);
  queue.launch(kernel::binary, groups_of(walk), {call.a, call.b, call.out},
               {views[1], views[2], views[0], walk, static_cast<int>(call.function)});
}

void run(Queue& queue, const calls::ToDecibels& call) {
  const ops::DecibelOptions& options = call.options;
  Memory& peaks = queue.scratch(kGroupSize * sizeof(float));
  int groups = 0;
  if (!options.reference || options.top_db) {
    const auto [space, views] = collapse({call.x}, 0);
    groups = std::min<int64_t>(divide_up(call.x.count(), kGroupSize * kStrip), kGroupSize);
    queue.launch(kernel::largest, groups, {call.x, peaks},
                 {views[0], space, count_of(space), groups});
  }
  const auto [space, views] = collapse({call.out, call.x}, 0);
  const Walk walk = walk_of(space);
  queue.launch(kernel::to_decibels, groups_of(walk), {call.x, peaks, call.out},
               {.x = views[1],
                .out = views[0],
                .walk = walk,
                .peaks = groups,
                .reference = options.reference.value_or(0),
                .multiplier = options.multiplier,
                .cutoff_db = options.cutoff_db,
                .top_db = options.top_db.value_or(-1)});
}

}  // namespace melisma::gpu
