// Transcripts are plain dataclasses in Python, so that they can be edited and pickled. They are
// converted back for the writers.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "conversions.h"
#include "melisma/writers.h"

namespace melisma::python {
namespace {

// Each calls `visit(name, field)` for the fields that the Python class of the same name has too.

void for_each_field(Word& word, const auto& visit) {
  visit("text", word.text);
  visit("start", word.start);
  visit("end", word.end);
  visit("probability", word.probability);
}

void for_each_field(Segment& segment, const auto& visit) {
  visit("start", segment.start);
  visit("end", segment.end);
  visit("text", segment.text);
  visit("words", segment.words);
  visit("seek", segment.seek);
  visit("tokens", segment.tokens);
  visit("token_logprobs", segment.token_logprobs);
  visit("temperature", segment.temperature);
  visit("avg_logprob", segment.avg_logprob);
  visit("compression_ratio", segment.compression_ratio);
  visit("no_speech_prob", segment.no_speech_prob);
  visit("language", segment.language);
  visit("track", segment.track);
  visit("channel", segment.channel);
}

void for_each_field(Transcript& transcript, const auto& visit) {
  visit("text", transcript.text);
  visit("language", transcript.language);
  visit("language_probability", transcript.language_probability);
  visit("duration", transcript.duration);
  visit("segments", transcript.segments);
  visit("has_words", transcript.has_words);
}

const char* class_of(const Word& /*word*/) { return "Word"; }
const char* class_of(const Segment& /*segment*/) { return "Segment"; }
const char* class_of(const Transcript& /*transcript*/) { return "Transcript"; }

template <class T>
concept Record = requires(const T& value) { class_of(value); };
template <class T>
concept Records = Record<typename T::value_type>;

template <class T>
nb::object convert(T& value, const nb::module_& classes) {
  if constexpr (Record<T>) {
    nb::dict fields;
    for_each_field(value,
                   [&](const char* name, auto& field) { fields[name] = convert(field, classes); });
    return classes.attr(class_of(value))(**fields);
  } else if constexpr (Records<T>) {
    nb::list items;
    for (auto& item : value) items.append(convert(item, classes));
    return items;
  } else {
    return nb::cast(value);
  }
}

template <class T>
void assign(const char* name, T& value, nb::handle given) {
  if constexpr (Record<T>) {
    for_each_field(
        value, [&](const char* inner, auto& field) { assign(inner, field, given.attr(inner)); });
  } else if constexpr (Records<T>) {
    for (const nb::handle item : given) assign(name, value.emplace_back(), item);
  } else if (!nb::try_cast(given, value)) {
    throw nb::type_error(fmt::format("{} cannot be {:.80}", name, nb::repr(given).c_str()).c_str());
  }
}

struct Document {
  Transcript transcript;
  Format format;
  WriterOptions options;

  Document(nb::handle given, const std::string& format_name, const nb::dict& layout)
      : format(choose<Format>("format", format_name, {"txt", "vtt", "srt", "tsv", "json"})) {
    assign("transcript", transcript, given);
    const auto read = [&](const char* name, auto& field) {
      if (layout.contains(name)) assign(name, field, layout[name]);
    };
    read("max_line_width", options.max_line_width);
    read("max_line_count", options.max_line_count);
    read("max_words_per_line", options.max_words_per_line);
    read("highlight_words", options.highlight_words);
    read("token_logprobs", options.token_logprobs);
  }
};

nb::module_ classes() { return nb::module_::import_("melisma._transcript"); }

}  // namespace

nb::object to_python(Segment segment) { return convert(segment, classes()); }
nb::object to_python(Transcript transcript) { return convert(transcript, classes()); }

void bind_transcripts(nb::module_& module) {
  nb::class_<Document>(module, "Document")
      .def(nb::init<nb::handle, const std::string&, const nb::dict&>())
      .def("text",
           [](const Document& self) {
             const ReleasedGil released;
             return format_transcript(self.transcript, self.format, self.options);
           })
      .def("write", [](const Document& self, const std::filesystem::path& path) {
        const ReleasedGil released;
        write_transcript(self.transcript, self.format, path, self.options);
      });
}

}  // namespace melisma::python
