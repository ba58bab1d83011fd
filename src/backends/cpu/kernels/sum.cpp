// add, add_n and its gradient, multiply and glu: operators whose inputs repeat.
#include <memory>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/strided.h"
#include "backends/cpu/kernels/vector_math.h"

MELISMA_KERNELS_BEGIN
namespace {

constexpr int kTermsAtOnce = 4;

constexpr int kBlockVectors = 4;
constexpr int64_t kBlock = kBlockVectors * kLanes;

/// A run ends where an input of at least this period starts over.
constexpr int64_t kLongPeriod = kRunElements / 2;

/// What one input adds to a run: values[i % period]. Where that wraps, the values go on for a block
/// past the period, so that any block can be read in one piece.
struct Term {
  const float* values;
  int64_t period = INT32_MAX;
};

template <int Terms>
void add_terms(const Term* given, float* to, int64_t count) {
  Term terms[Terms];
  int64_t at[Terms] = {}, advance[Terms];
  for (int t = 0; t < Terms; ++t) {
    terms[t] = given[t];
    advance[t] = terms[t].period > kBlock ? kBlock : kBlock % terms[t].period;
  }
  const auto sum_of = [&](const auto& read, int64_t offset) {
    auto sum = read(terms[0].values + at[0] + offset);
    MELISMA_UNROLL
    for (int t = 1; t < Terms; ++t) sum += read(terms[t].values + at[t] + offset);
    return sum;
  };
  for (; count >= kBlock; count -= kBlock, to += kBlock) {
    MELISMA_UNROLL
    for (int i = 0; i < kBlock; i += kLanes) {
      store(sum_of([](const float* x) { return load(x); }, i), to + i);
    }
    MELISMA_UNROLL
    for (int t = 0; t < Terms; ++t) {
      at[t] += advance[t];
      if (at[t] >= terms[t].period) at[t] -= terms[t].period;
    }
  }
  for (int64_t i = 0; i < count; ++i) to[i] = sum_of([](const float* x) { return *x; }, i);
}

constexpr void (*kAddTerms[kTermsAtOnce])(const Term*, float*, int64_t) = {
    add_terms<1>, add_terms<2>, add_terms<3>, add_terms<4>};

int64_t phase_of(const View& input, int64_t column) {
  return column < input.shape[-1] ? column : column % input.shape[-1];
}

/// As many of `count` elements as come before an input of a long period starts over.
int64_t unbroken_count(std::span<const View> inputs, int64_t column, int64_t count) {
  for (const View& input : inputs) {
    const int64_t period = input.shape[-1];
    if (period >= kLongPeriod) count = std::min(count, period - phase_of(input, column));
  }
  return count;
}

/// What an input adds to `count` elements of a row of `whole`, from `column` on.
Term read_repeating(const View& input, const Shape& whole, int64_t row, int64_t column,
                    int64_t count, float* spare) {
  const int64_t period = input.shape[-1], step = input.strides[-1];
  const int64_t phase = phase_of(input, column);
  const int64_t start = input.offset_of(row, whole);
  const Run rest(input, start + phase * step, step);
  if (phase + count <= period) return {rest.read(count, spare)};

  rest.copy_to(spare, period - phase);
  if (phase > 0) Run(input, start, step).copy_to(spare + period - phase, phase);
  if (period >= kLanes) {
    for (int64_t i = 0; i < kBlock; i += kLanes) store(load(spare + i), spare + period + i);
  } else {
    for (int64_t i = 0, from = 0; i < kBlock; ++i, from = from + 1 < period ? from + 1 : 0) {
      spare[period + i] = spare[from];
    }
  }
  return {spare, period};
}

/// Sums at most `count` elements, and says how many. out is written only after every input has been
/// read, as it may be one of them.
int64_t sum_run(std::span<const View> inputs, const View& out, int64_t row, int64_t column,
                int64_t count) {
  count = unbroken_count(inputs, column, count);
  alignas(64) float spares[kTermsAtOnce][kRunElements];
  alignas(64) float total[kRunElements];
  Term terms[kTermsAtOnce];
  int held = 0;
  for (const View& input : inputs) {
    if (held == kTermsAtOnce) {
      add_terms<kTermsAtOnce>(terms, total, count);
      terms[0] = {total};
      held = 1;
    }
    terms[held] = read_repeating(input, out.shape, row, column, count, spares[held]);
    ++held;
  }
  const Run to = Run::in_row(out, row, column);
  float* sums = to.place(total);
  kAddTerms[held - 1](terms, sums, count);
  to.write(sums, count);
  return count;
}

/// The same for out = a * factor(b), with the views in the order out, a, b.
template <class Combine>
int64_t combine_run(std::span<const View> views, int64_t row, int64_t column, int64_t count,
                    const Combine& combine) {
  count = unbroken_count(views.subspan(1), column, count);
  alignas(64) float spares[3][kRunElements];
  const auto read = [&](int input) {
    const Term term =
        read_repeating(views[input], views[0].shape, row, column, count, spares[input]);
    for (int64_t done = term.period; done < count; done *= 2)
      std::copy_n(spares[input], std::min(done, count - done), spares[input] + done);
    return term.values;
  };
  const float* a = read(1);
  const float* b = read(2);
  const Run to = Run::in_row(views[0], row, column);
  float* results = to.place(spares[0]);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(combine(load(a + i), load(b + i)), results + i);
  if (const int64_t rest = count - i; rest > 0)
    store_first(combine(load_first(a + i, rest), load_first(b + i, rest)), results + i, rest);
  to.write(results, count);
  return count;
}

/// Calls body(row, column, count), which says how many of those it did, until all of out is done.
template <class Body>
void cover_in_runs(Context& context, const View& out, const Body& body) {
  for_each_run(context, out.shape, kTaskElements,
               [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                 for (const int64_t end = column + count; column < end;)
                   column += body(row, column, std::min(kRunElements, end - column));
               });
}

/// Adds to sums[i] every element of a row of x that lies at column + i, modulo `period`. Short
/// periods are read several at once, and so fill `width` sums.
void add_row_repeats(const View& x, int64_t offset, int64_t column, int64_t period, int64_t width,
                     double* sums) {
  alignas(64) float spare[kRunElements];
  for (; column < x.shape[-1]; column += std::max(period, width)) {
    const int64_t count = std::min(width, x.shape[-1] - column);
    const float* values = Run(x, offset + column * x.strides[-1], x.strides[-1]).read(count, spare);
    for (int64_t i = 0; i < count; ++i) sums[i] += values[i];
  }
}

}  // namespace

void run(Context& context, const calls::Sum& call) {
  const size_t size = call.inputs.size() + 1;
  const std::span views(reinterpret_cast<View*>(context.scratch(0, size * sizeof(View)).shared),
                        size);
  for (size_t i = 0; i < size; ++i) {
    std::construct_at(&views[i], i == 0 ? call.out : call.inputs[i - 1]);
  }
  merge_axes(views);
  cover_in_runs(context, views[0], [&](int64_t row, int64_t column, int64_t count) {
    return sum_run(views.subspan(1), views[0], row, column, count);
  });
}

void run(Context& context, const calls::Binary& call) {
  View views[] = {View(call.out), View(call.a), View(call.b)};
  merge_axes(views);
  const auto cover = [&](const auto& combine) {
    cover_in_runs(context, views[0], [&](int64_t row, int64_t column, int64_t count) {
      return combine_run(views, row, column, count, combine);
    });
  };
  switch (call.function) {
    case calls::Binary::Function::multiply:
      return cover([](Floats a, Floats b) { return a * b; });
    case calls::Binary::Function::gate:
      return cover([](Floats a, Floats b) { return a * sigmoid(b); });
    case calls::Binary::Function::maximum:
      return cover([](Floats a, Floats b) { return max(a, b); });
    case calls::Binary::Function::maximum_magnitude:
      return cover([](Floats a, Floats b) { return max(abs(a), abs(b)); });
  }
}

void run(Context& context, const calls::SumRepeats& call) {
  View views[] = {View(call.x), View(call.out)};
  merge_axes(views);
  const View& x = views[0];
  const View& out = views[1];
  const int64_t period = out.shape[-1];

  View first = x;    // The first copy of out within x.
  View repeats = x;  // Where each copy starts.
  first.shape = out.shape;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    repeats.shape[axis] /= out.shape[axis];
    repeats.strides[axis] *= out.shape[axis];
  }
  const int64_t row_repeats = repeats.shape.count() / repeats.shape[-1];

  for_each_run(context, out.shape, kRunElements,
               [&](int64_t row, int64_t column, int64_t count, int /*thread*/) {
                 const int64_t width =
                     count < period ? count : std::min(x.shape[-1], kRunElements / period * period);
                 double sums[kRunElements];
                 std::fill_n(sums, width, 0.0);
                 for (int64_t repeat = 0; repeat < row_repeats; ++repeat) {
                   add_row_repeats(x, first.row_offset(row) + repeats.row_offset(repeat), column,
                                   period, width, sums);
                 }
                 for (int64_t i = width - 1; i >= count; --i) sums[i - count] += sums[i];
                 float rounded[kRunElements];
                 std::copy_n(sums, count, rounded);
                 Run::in_row(out, row, column).write(rounded, count);
               });
}

MELISMA_KERNELS_END
