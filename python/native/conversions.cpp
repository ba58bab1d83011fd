// Between the library's structs and Python's values, by the tables of options and of fields.
// Transcripts are plain dataclasses in Python, so that they can be edited and pickled. They are
// converted back for the writers.
#include <fmt/ranges.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "engine.h"
#include "melisma/options.h"

namespace melisma::python {
namespace {

/// Lists are tried first, since an array of one passes for a number.
std::optional<OptionValue> to_value(nb::handle given) {
  if (given.is_none()) return OptionValue();
  if (std::string text; nb::try_cast(given, text)) return text;
  if (std::vector<double> numbers; nb::try_cast(given, numbers)) return numbers;
  if (std::vector<std::string> texts; nb::try_cast(given, texts)) return texts;
  if (double number = 0; nb::try_cast(given, number)) return number;
  return {};
}

/// `listing` is the Python class that describes the rows.
void set_options(std::span<const Option> rows, const nb::dict& given, std::string_view listing) {
  for (const auto [key, object] : given) {
    const Option* row = find_option(rows, nb::str(key).c_str());
    if (row == nullptr) {
      const std::string message =
          fmt::format("unknown option {}: see help(melisma.{})", nb::repr(key).c_str(), listing);
      throw nb::type_error(message.c_str());
    }
    const std::optional<OptionValue> value = to_value(object);
    if (value && row->set(*value)) continue;
    const std::string message = fmt::format("{}: expected {}, got {:.80}", row->name,
                                            row->describe_type(), nb::repr(object).c_str());
    const bool is_wrong_word =
        (row->type == Option::Type::choice || row->type == Option::Type::assignments) &&
        nb::isinstance<nb::str>(object);
    throw is_wrong_word ? nb::value_error(message.c_str()) : nb::type_error(message.c_str());
  }
}

std::string annotation(const Option& row) {
  switch (row.type) {
    case Option::Type::boolean:
      return "bool";
    case Option::Type::integer:
      return "int";
    case Option::Type::number:
      return "float";
    case Option::Type::choice:
      return fmt::format(R"(Literal["{}"])", fmt::join(row.choices, R"(", ")"));
    case Option::Type::integers:
      return "Sequence[int]";
    case Option::Type::numbers:
      return "float | Sequence[float]";
    case Option::Type::spans:
      return "Sequence[float]";
    case Option::Type::names:
    case Option::Type::phrases:
    case Option::Type::assignments:
      return "str | Sequence[str]";
    case Option::Type::label:
      return "int | str";
    case Option::Type::text:
      break;
  }
  return "str";
}

/// For scripts/write_options.py.
template <class Struct>
nb::list describe_options() {
  Struct defaults;
  nb::list rows;
  for (const Option& row : options_of(defaults)) {
    rows.append(nb::make_tuple(row.name, row.topic, row.placeholder, row.help,
                               annotation(row) + (row.takes_none ? " | None" : ""),
                               row.describe_type(), row.describe_value(), row.get()));
  }
  return rows;
}

// JSON has a transcript's own fields in openai/whisper's way, so only Python goes through them all.
void for_each_field(MaybeConst<Transcript> auto& transcript, const auto& visit) {
  visit({"text"}, transcript.text);
  visit({"language"}, transcript.language);
  visit({"language_probability"}, transcript.language_probability);
  visit({"duration"}, transcript.duration);
  visit({"segments"}, transcript.segments);
  visit({"has_words"}, transcript.has_words);
  visit({"turns"}, transcript.turns);
  visit({"layout"}, transcript.layout);
}

template <class Record>
std::vector<std::string> field_names() {
  const Record record;
  std::vector<std::string> names;
  for_each_field(record, [&](const Field& field, const auto&) { names.emplace_back(field.name); });
  return names;
}

const char* class_of(const Word& /*word*/) { return "Word"; }
const char* class_of(const Turn& /*turn*/) { return "Turn"; }
const char* class_of(const WrittenCue& /*cue*/) { return "WrittenCue"; }
const char* class_of(const Segment& /*segment*/) { return "Segment"; }
const char* class_of(const Transcript& /*transcript*/) { return "Transcript"; }

template <class T>
concept Record = requires(const T& value) { class_of(value); };
template <class T>
concept Records = Record<typename T::value_type> && std::ranges::range<T>;
template <class T>
concept OptionalRecord = Record<typename T::value_type> && !std::ranges::range<T>;

template <class T>
nb::object convert(const T& value, const nb::module_& classes) {
  if constexpr (Record<T>) {
    nb::dict fields;
    for_each_field(value, [&](const Field& field, const auto& member) {
      fields[field.name] = convert(member, classes);
    });
    return classes.attr(class_of(value))(**fields);
  } else if constexpr (Records<T>) {
    nb::list items;
    for (const auto& item : value) items.append(convert(item, classes));
    return items;
  } else if constexpr (OptionalRecord<T>) {
    return value ? convert(*value, classes) : nb::none();
  } else if constexpr (std::is_same_v<T, Layout>) {
    return nb::cast(kLayoutNames.at(static_cast<size_t>(value)));
  } else {
    return nb::cast(value);
  }
}

template <class T>
void assign(const char* name, T& value, nb::handle given) {
  if constexpr (Record<T>) {
    for_each_field(value, [&](const Field& field, auto& member) {
      assign(field.name, member, given.attr(field.name));
    });
  } else if constexpr (Records<T>) {
    for (const nb::handle item : given) assign(name, value.emplace_back(), item);
  } else if constexpr (OptionalRecord<T>) {
    if (!given.is_none()) assign(name, value.emplace(), given);
  } else if constexpr (std::is_same_v<T, Layout>) {
    value = choose<Layout>(name, nb::str(given).c_str(),
                           {kLayoutNames[0], kLayoutNames[1], kLayoutNames[2]});
  } else if (!nb::try_cast(given, value)) {
    throw nb::type_error(fmt::format("{} cannot be {:.80}", name, nb::repr(given).c_str()).c_str());
  }
}

struct Document {
  Transcript transcript;
  Format format;
  WriterOptions options;
  std::vector<std::string> warnings;

  Document(nb::handle given, const std::string& format_name, const nb::dict& layout)
      : format(format_named(format_name)) {
    assign("transcript", transcript, given);
    set_options(options_of(options), layout, "Layout");
    options.on_warning = [this](const std::string& line) { warnings.push_back(line); };
    if (!is_subtitles(format)) return;
    for (size_t i = 0; i < transcript.segments.size(); ++i) {
      std::optional<WordTime> original;
      assign("original", original, given.attr("segments")[i].attr("original"));
      if (original)
        std::apply(std::bind_front(follow_edits, std::ref(transcript.segments[i])), *original);
    }
  }
  Document(const Document&) = delete;
};

nb::module_ classes() { return nb::module_::import_("melisma._transcript"); }

}  // namespace

Options options_from(const nb::dict& given) {
  Options options;
  std::vector<Option> rows = options_of(options.transcribe);
  for (Option& row : options_of(options.audio)) rows.push_back(std::move(row));
  set_options(rows, given, "Options");
  return options;
}

nb::object to_python(const Segment& segment) { return convert(segment, classes()); }
nb::object to_python(const Transcript& transcript) { return convert(transcript, classes()); }

void bind_conversions(nb::module_& module) {
  module.def("loading_options", describe_options<LoadOptions>);
  module.def("audio_options", describe_options<AudioOptions>);
  module.def("transcribe_options", describe_options<TranscribeOptions>);
  module.def("writer_options", describe_options<WriterOptions>);
  module.def("word_fields", field_names<Word>);
  module.def("segment_fields", field_names<Segment>);
  module.def("load_transcript", [](const std::filesystem::path& path) {
    return new Job([path](Channel& channel) -> Deferred {
      return [transcript = load_transcript(path, channel.warning_handler())] {
        return to_python(transcript);
      };
    });
  });
  nb::class_<Document>(module, "Document")
      .def(nb::init<nb::handle, const std::string&, const nb::dict&>())
      .def_ro("warnings", &Document::warnings)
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
