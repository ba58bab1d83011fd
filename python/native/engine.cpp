// Models, and the jobs that load them and listen to audio.
#include "engine.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "melisma/hub.h"
#include "melisma/text.h"

namespace melisma::python {
namespace {

namespace fs = std::filesystem;

/// How much is decoded between looks at the cancel flag.
constexpr size_t kChunkSamples = 10 * kSampleRate;

template <class T>
Deferred deferred(T value) {
  return [value = std::move(value)]() mutable { return nb::cast(std::move(value)); };
}

/// A file, or the bytes of one, which a Job must hold.
struct Encoded {
  fs::path name;
  std::optional<std::span<const std::byte>> bytes = {};

  Encoded(fs::path name, const std::optional<nb::bytes>& content) : name(std::move(name)) {
    if (content) bytes.emplace(static_cast<const std::byte*>(content->data()), content->size());
  }

  std::unique_ptr<AudioSource> open(Channel& channel, AudioOptions options) const {
    options.cancel = &channel.cancelled;
    if (bytes) return open_audio(*bytes, name.string(), channel.warning_handler(), options);
    return open_audio(name, channel.warning_handler(), options);
  }
};

Job* start_on(const fs::path& name, const std::optional<nb::bytes>& content,
              const AudioOptions& options, std::function<Deferred(Channel&, AudioSource&)> work) {
  return new Job([encoded = Encoded(name, content), options, work = std::move(work)](
                     Channel& channel) { return work(channel, *encoded.open(channel, options)); },
                 content ? nb::object(*content) : nb::object());
}

Job* start_on(const nb::object& array,
              std::function<Deferred(Channel&, std::span<const float>)> work) {
  const auto view = nb::cast<Samples>(array, /*convert=*/false);
  return new Job([samples = std::span(view.data(), view.size()),
                  work = std::move(work)](Channel& channel) { return work(channel, samples); },
                 array);
}

/// Work for start_on, with either kind of audio. `label` starts each warning, since the engine does
/// not know which of a caller's recordings it hears.
auto transcription(const Engine& engine, const Options& options, const std::string& label = {}) {
  return [transcriber = engine.transcriber(), options = options.transcribe, label](
             Channel& channel, auto&& audio) -> Deferred {
    const TranscribeHooks hooks{
        .on_segment =
            [&](const Segment& segment) {
              channel.send("segment", [segment] { return to_python(segment); });
            },
        .on_progress = [&](double seconds) { channel.send("progress", deferred(seconds)); },
        .on_warning =
            [&](const std::string& message) { channel.warning_handler()(label + message); },
        .cancel = &channel.cancelled};
    return [transcript = transcriber->transcribe(audio, options, hooks)] {
      return to_python(transcript);
    };
  };
}

Job* transcribe_blocks(const Engine& engine, const nb::tuple& blocks, const Options& options) {
  return new Job([audio = HeldBlocks(blocks), work = transcription(engine, options)](
                     Channel& channel) mutable { return work(channel, audio); },
                 blocks);
}

Job* detect_language(const Engine& engine, const nb::object& array) {
  return start_on(array, [transcriber = engine.transcriber()](Channel& channel, auto samples) {
    std::vector<std::pair<std::string, double>> ranking;
    for (auto& each : transcriber->detect_language(samples, {.cancel = &channel.cancelled})) {
      ranking.emplace_back(std::move(each.language), each.probability);
    }
    return deferred(std::move(ranking));
  });
}

Job* fetch(const fs::path& name, const std::optional<fs::path>& cache_dir, bool offline) {
  return new Job([=](Channel& channel) {
    const auto report = [&](const std::string& file, int64_t done, int64_t total) {
      channel.send("download", [=] { return nb::make_tuple(file, done, total); });
    };
    return deferred(fetch_model(name.string(), {report, &channel.cancelled, cache_dir.value_or(""),
                                                offline, channel.warning_handler()}));
  });
}

Job* load(const fs::path& path, const Device& device, std::optional<ops::Precision> precision,
          int batch_size, const std::optional<fs::path>& speaker_model,
          const std::optional<fs::path>& cache_dir, bool offline) {
  return new Job([=](Channel& /*channel*/) {
    const HubOptions hub{{}, nullptr, cache_dir.value_or(""), offline};
    return deferred(Engine(Model::load(path, device, precision), batch_size,
                           speaker_source(speaker_model.value_or(""), hub)));
  });
}

Job* open_device(const std::string& name, int threads) {
  return new Job([=](Channel& channel) {
    return deferred(
        Device::open(name, {.threads = threads, .on_warning = channel.warning_handler()}));
  });
}

Deferred read_samples(Channel& channel, AudioSource& audio) {
  std::vector<float> samples;
  for (size_t count = kChunkSamples; count == kChunkSamples && !channel.cancelled;) {
    samples.resize(samples.size() + kChunkSamples);
    count = audio.read(std::span(samples).last(kChunkSamples));
    samples.resize(samples.size() - kChunkSamples + count);
  }
  return [samples = std::move(samples)]() mutable { return to_array(std::move(samples)); };
}

Job* find_speech(const nb::object& array, const nb::dict& given) {
  return start_on(
      array, [vad = options_from(given).transcribe.vad_options](Channel& channel, auto samples) {
        const auto regions = melisma::find_speech(samples, vad, {.cancel = &channel.cancelled});
        return [regions]() -> nb::object {
          nb::list pairs;
          for (const SpeechRegion& region : regions) {
            pairs.append(nb::make_tuple(region.begin, region.end));
          }
          return pairs;
        };
      });
}

/// Gives the options with a script: the file's, unless there is `content`.
Job* with_script(const Options& options, const fs::path& name,
                 const std::optional<nb::bytes>& content, const std::string& encoding) {
  const auto bytes =
      content ? std::optional(std::string(content->c_str(), content->size())) : std::nullopt;
  return new Job([=, options = options](Channel& channel) mutable {
    const WarningHandler warn = channel.warning_handler();
    options.transcribe.script =
        std::make_shared<Script>(bytes ? parse_script(*bytes, name.string(), encoding, warn)
                                       : read_script(name, encoding, warn));
    return deferred(std::move(options));
  });
}

std::vector<fs::path> search_folder(const fs::path& folder, const nb::callable& report) {
  const auto tell = [&](const std::string& failure) { report(message_text(failure.c_str())); };
  std::vector<fs::path> paths;
  for (AudioFile& file : find_audio_files({folder}, tell)) paths.push_back(std::move(file.path));
  return paths;
}

}  // namespace

void bind_engine(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Options>(module, "Options")
      .def("with_script", with_script, "name"_a, "content"_a.none(), "encoding"_a)
      .def_prop_ro("chooses_track", [](const Options& self) { return !self.audio.track.empty(); })
      .def_prop_ro("chooses_channels",
                   [](const Options& self) { return self.audio.channels != Channels::automatic; });
  nb::class_<Engine>(module, "Engine")
      .def_prop_ro("device", [](const Engine& self) { return self.model().device(); })
      .def_prop_ro("precision", [](const Engine& self) { return self.model().precision(); })
      .def_prop_ro("batch_size",
                   [](const Engine& self) { return self.transcriber()->batch_size(); })
      .def_prop_ro("languages", [](const Engine& self) { return self.model().languages(); })
      .def("with_batch_size", &Engine::with_batch_size)
      .def("options",
           [](const Engine& self, const nb::dict& given) {
             Options options = options_from(given);
             validate(options.transcribe, self.model());
             read_voices(options.transcribe.speakers);
             return options;
           })
      .def(
          "transcribe_file",
          [](const Engine& self, const fs::path& name, const std::optional<nb::bytes>& content,
             const Options& options) {
            return start_on(name, content, options.audio,
                            transcription(self, options, name.string() + ": "));
          },
          "name"_a, "content"_a.none(), "options"_a)
      .def("transcribe_samples",
           [](const Engine& self, const nb::object& array, const Options& options) {
             return start_on(array, transcription(self, options));
           })
      .def("transcribe_blocks", transcribe_blocks)
      .def("detect_language", detect_language);

  module.def("open_device", open_device, "name"_a, "threads"_a);
  module.def("fetch", fetch, "name"_a, "cache_dir"_a.none(), "offline"_a);
  module.def("load", load, "path"_a, "device"_a, "precision"_a.none(), "batch_size"_a,
             "speaker_model"_a.none(), "cache_dir"_a.none(), "offline"_a);
  module.def("model_names", model_names);
  module.def("language_codes", language_codes);
  module.def("language_code", [](const std::string& name) { return language_code(name); });
  module.def("search_folder", search_folder);
  module.def(
      "read_samples",
      [](const fs::path& name, const std::optional<nb::bytes>& content) {
        return start_on(name, content, {}, read_samples);
      },
      "name"_a, "content"_a.none());
  module.def(
      "read_blocks",
      [](const fs::path& name, const std::optional<nb::bytes>& content, bool exact, bool split) {
        return start_on(
            name, content, {.channels = split ? Channels::split : Channels::automatic},
            std::bind_front(read_blocks, exact ? Fidelity::exact : Fidelity::reference));
      },
      "name"_a, "content"_a.none(), "exact"_a, "split"_a);
  module.def("find_speech", find_speech);
}

}  // namespace melisma::python
