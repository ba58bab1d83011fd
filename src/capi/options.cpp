// Options are set by name, so that a new one changes no type or function of the C API.
#include "capi/boundary.h"
#include "capi/handles.h"

namespace melisma::capi {
namespace {

constexpr ErrorKind kWrongCall = ErrorKind::invalid_argument;

std::string describe(const OptionValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return "'" + *text + "'";
  if (const auto* number = std::get_if<double>(&value)) return fmt::to_string(*number);
  const auto* list = std::get_if<std::vector<double>>(&value);
  return list != nullptr ? fmt::format("{} numbers", list->size()) : "none";
}

void set(melisma_options* options, const char* name, const OptionValue& value) {
  melisma_options& all = *required(options, "options");
  for (const std::vector<Option>& rows : {options_of(all.load), options_of(all.audio),
                                          options_of(all.transcribe), options_of(all.writer)}) {
    const Option* row = find_option(rows, required(name, "name"));
    if (row == nullptr) continue;
    if (row->set(value)) return;
    fail(kWrongCall, "{}: expected {}, got {}", name, row->describe_type(), describe(value));
  }
  fail(kWrongCall, "there is no option called '{}'", name);
}

OptionValue value_of(std::span<const double> numbers) {
  if (numbers.empty()) return {};
  if (numbers.size() == 1) return numbers[0];
  return std::vector(numbers.begin(), numbers.end());
}

}  // namespace

const melisma_options& or_defaults(const melisma_options* options) {
  static const melisma_options kDefaults;
  return options != nullptr ? *options : kDefaults;
}

void require_options_for_samples(const melisma_options& options) {
  if (options.audio.track.empty() && options.audio.channels == Channels::automatic) return;
  fail(kWrongCall, "audio_track and channels are for files: samples are one channel of one track");
}

}  // namespace melisma::capi

using namespace melisma::capi;

melisma_cancel* melisma_cancel_create() { return new (std::nothrow) melisma_cancel; }
void melisma_cancel_request(melisma_cancel* cancel) { cancel->requested = true; }
void melisma_cancel_free(melisma_cancel* cancel) { delete cancel; }

melisma_options* melisma_options_create() {
  melisma_options* options = nullptr;
  produce(&options, nullptr, [] { return new melisma_options; });
  return options;
}

void melisma_options_free(melisma_options* options) { delete options; }

melisma_status melisma_options_set_text(melisma_options* options, const char* name,
                                        const char* value, char** message) {
  return guarded(message, [&] { set(options, name, std::string(required(value, "value"))); });
}

melisma_status melisma_options_set_number(melisma_options* options, const char* name, double value,
                                          char** message) {
  return melisma_options_set_numbers(options, name, &value, 1, message);
}

melisma_status melisma_options_set_numbers(melisma_options* options, const char* name,
                                           const double* values, size_t count, char** message) {
  return guarded(message,
                 [&] { set(options, name, value_of(required_array(values, count, "values"))); });
}

void melisma_options_set_cancel(melisma_options* options, const melisma_cancel* cancel) {
  options->cancel = cancel != nullptr ? &cancel->requested : nullptr;
}

void melisma_options_on_segment(melisma_options* options,
                                void (*callback)(const melisma_segment*, void*), void* context) {
  options->on_segment = {callback, context};
}

void melisma_options_on_progress(melisma_options* options, void (*callback)(double, void*),
                                 void* context) {
  options->on_progress = {callback, context};
}

void melisma_options_on_warning(melisma_options* options, void (*callback)(const char*, void*),
                                void* context) {
  options->on_warning = {callback, context};
}
