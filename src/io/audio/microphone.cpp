// Recording through libavdevice. It brings eighty more libraries, so it is loaded on first use.
#include <dlfcn.h>

#include <array>
#include <thread>

#include "core/fail.h"
#include "io/audio/packet_decoder.h"
#include "melisma/live_audio.h"

#if __has_include(<libavdevice/avdevice.h>)
extern "C" {
#include <libavdevice/avdevice.h>
}
#define MELISMA_HAS_AVDEVICE
#endif

namespace melisma {
namespace {

constexpr std::string_view kPipeInstead =
    "or pipe the audio in, as `arecord -f cd | melisma live -`";

#ifdef MELISMA_HAS_AVDEVICE

#ifdef __APPLE__
constexpr const char* kDeviceLibrary =
    "libavdevice." AV_STRINGIFY(LIBAVDEVICE_VERSION_MAJOR) ".dylib";
constexpr std::array kDefaultInputs = {"avfoundation::default"};
#else
constexpr const char* kDeviceLibrary = "libavdevice.so." AV_STRINGIFY(LIBAVDEVICE_VERSION_MAJOR);
constexpr std::array kDefaultInputs = {"pulse:default", "alsa:default"};
#endif

void print_nothing(const char* /*file*/, int /*line*/, const char* /*function*/, int /*error*/,
                   const char* /*format*/, ...) {}

template <class Function>
Function* device_function(const char* name) {
  static void* const kLibrary = [] {
    // It lies beside the libavformat that is in use, which may be in no folder that is searched.
    Dl_info format{};
    dladdr(avformat_configuration(), &format);
    const auto path = std::filesystem::path(format.dli_fname).replace_filename(kDeviceLibrary);
    void* library = dlopen(path.c_str(), RTLD_LAZY);
    if (!library) {
      fail(ErrorKind::audio, "a microphone needs FFmpeg's {}: install it, {}", kDeviceLibrary,
           kPipeInstead);
    }
    io::silence_ffmpeg();
    // ALSA would print eight lines for a card that is missing. The error says so in one.
    using Printer = void(const char*, int, const char*, int, const char*, ...);
    if (void* set = dlsym(library, "snd_lib_error_set_handler")) {
      reinterpret_cast<int (*)(Printer*)>(set)(print_nothing);
    }
    reinterpret_cast<decltype(&avdevice_register_all)>(dlsym(library, "avdevice_register_all"))();
    return library;
  }();
  return reinterpret_cast<Function*>(dlsym(kLibrary, name));
}

#define MELISMA_DEVICE_FUNCTION(name) device_function<decltype(name)>(#name)

std::vector<const AVInputFormat*> audio_inputs() {
  const auto next = MELISMA_DEVICE_FUNCTION(av_input_audio_device_next);
  std::vector<const AVInputFormat*> inputs;
  for (const AVInputFormat* input = next(nullptr); input; input = next(input))
    inputs.push_back(input);
#ifdef __APPLE__  // It counts as an input of video.
  if (const AVInputFormat* input = av_find_input_format("avfoundation")) inputs.push_back(input);
#endif
  return inputs;
}

io::Owned<AVFormatContext> open_input(const std::string& name) {
  const size_t colon = name.find(':');
  std::vector<const AVInputFormat*> inputs = audio_inputs();
  if (const AVInputFormat* filters = av_find_input_format("lavfi")) inputs.push_back(filters);
  const auto input = std::ranges::find(inputs, name.substr(0, colon), &AVInputFormat::name);
  if (colon == std::string::npos || input == inputs.end()) {
    fail(ErrorKind::invalid_argument, "input device: expected the likes of {}, got '{}'",
         kDefaultInputs[0], name);
  }
  AVDictionary* options = nullptr;
  av_dict_set(&options, "fragment_size", "4096", 0);  // PulseAudio's default holds back 2 s.
  AVFormatContext* opened = nullptr;
  const int status = avformat_open_input(&opened, name.c_str() + colon + 1, *input, &options);
  av_dict_free(&options);
  if (status < 0)
    fail(ErrorKind::audio, "{}: cannot be opened: {}", name, io::ffmpeg_error_text(status));
  io::Owned<AVFormatContext> format(opened);
  if (format->nb_streams != 1 || !io::is_audio(*format->streams[0]))
    fail(ErrorKind::audio, "{}: gives more or less than one stream of audio", name);
  return format;
}

class Microphone final : public io::PiecewiseSource {
 public:
  explicit Microphone(std::string name)
      : name_(std::move(name)),
        format_(open_input(name_)),
        decoder_(codec().codec_id, codec().sample_rate, codec().ch_layout.nb_channels, name_) {}

 private:
  const AVCodecParameters& codec() const { return *format_->streams[0]->codecpar; }

  std::optional<std::vector<float>> next_piece() override {
    av_packet_unref(packet_.get());
    const int status = av_read_frame(format_.get(), packet_.get());
    if (status >= 0) return decoder_.decode(*packet_);
    if (status == AVERROR_EOF) return {};
    if (status != AVERROR(EAGAIN))
      fail(ErrorKind::audio, "{}: recording failed: {}", name_, io::ffmpeg_error_text(status));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return std::vector<float>();
  }

  std::string name_;
  io::Owned<AVFormatContext> format_;
  io::PacketDecoder decoder_;
  io::Owned<AVPacket> packet_ = io::own(av_packet_alloc());
};

}  // namespace

std::vector<InputDevice> input_devices() {
  std::vector<InputDevice> found;
  for (const AVInputFormat* input : audio_inputs()) {
    AVDeviceInfoList* list = nullptr;
    // An input whose sound server does not run has no sources.
    if (MELISMA_DEVICE_FUNCTION(avdevice_list_input_sources)(input, nullptr, nullptr, &list) < 0)
      continue;
    for (const AVDeviceInfo* device : std::span(list->devices, list->nb_devices)) {
      found.push_back({fmt::format("{}:{}", input->name, device->device_name),
                       device->device_description ? device->device_description : ""});
    }
    MELISMA_DEVICE_FUNCTION(avdevice_free_list_devices)(&list);
  }
  return found;
}

std::unique_ptr<AudioSource> open_microphone(const std::string& name) {
  if (!name.empty()) return std::make_unique<Microphone>(name);
  audio_inputs();  // A missing library is not a missing microphone.
  std::string causes;
  for (const char* usual : kDefaultInputs) {
    try {
      return std::make_unique<Microphone>(usual);
    } catch (const Error& error) {
      causes += fmt::format("{}; ", error.what());
    }
  }
  fail(ErrorKind::audio, "no microphone: {}choose one with --input-device, {}", causes,
       kPipeInstead);
}

#else

[[noreturn]] void refuse_recording() {
  fail(ErrorKind::audio, "this build cannot record: build it with libavdevice's headers, {}",
       kPipeInstead);
}

}  // namespace

std::vector<InputDevice> input_devices() { refuse_recording(); }
std::unique_ptr<AudioSource> open_microphone(const std::string& /*name*/) { refuse_recording(); }

#endif

}  // namespace melisma
