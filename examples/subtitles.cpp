// Prints a recording as SubRip subtitles with short lines. Usage: subtitles MODEL FILE
#include <melisma/hub.h>
#include <melisma/transcriber.h>
#include <melisma/writers.h>

#include <iostream>

int main(int argc, char** argv) {
  using namespace melisma;
  if (argc != 3) {
    std::cerr << "usage: subtitles MODEL FILE\n";
    return 2;
  }
  try {
    Transcriber transcriber(Model::load(fetch_model(argv[1]), Device::open()));
    const Transcript transcript =
        transcriber.transcribe(*open_audio(argv[2]), {.word_timestamps = true});
    std::cout << format_transcript(transcript, Format::srt, {.max_line_width = 42});
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
