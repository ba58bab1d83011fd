// Which of a file's audio tracks are read.
#include "io/audio_support.h"

namespace melisma::test {
namespace {

using testing::EndsWith;

class AudioTracks : public Audio {
 protected:
  /// Tracks of 1, 2 and 3 s.
  void make_three() const {
    ffmpeg(
        "-filter_complex '[0]atrim=end=1[a];[0]atrim=end=2[b];[0]atrim=end=3[c]' "
        "-map [a] -map [b] -map [c] -c:a flac -metadata:s:0 language=eng "
        "-metadata:s:1 language=ger -metadata:s:1 'title=Der\nKommentar\xFF' "
        "-metadata:s:2 language=por three.mka");
  }

  /// The default track is `first`, a filter graph on the sample, and the other is its first 3 s.
  void make_two(const std::string& name, const std::string& first) const {
    ffmpeg(fmt::format("-filter_complex '{}[a];[0]atrim=end=3[b]' -map [a] -map [b] -c:a flac {}",
                       first, name));
  }
};

TEST_F(AudioTracks, OneLineNamesThoseNotRead) {
  make_three();
  const Blocks heard = hear_memory(read_file(folder_ / "three.mka"));
  EXPECT_THAT(heard.edges(), ElementsAre(0, 1));
  EXPECT_THAT(heard.warnings,
              ElementsAre("upload: only audio track 0 (eng) is read; choose with --audio-track, "
                          "which can be 1 (ger, \"Der Kommentar\uFFFD\"), 2 (por) or all"));
}

TEST_F(AudioTracks, ANumberOrALanguageChooses) {
  make_three();
  for (const auto& [request, seconds] : std::map<std::string, double>{{"0", 1},
                                                                      {"en", 1},
                                                                      {"1", 2},
                                                                      {"de", 2},
                                                                      {"deu", 2},
                                                                      {"ger", 2},
                                                                      {"DE", 2},
                                                                      {"German", 2},
                                                                      {"deutsch", 2},
                                                                      {"2", 3},
                                                                      {"pt-BR", 3},
                                                                      {"pt_BR", 3}}) {
    SCOPED_TRACE(request);
    const Blocks heard = hear(folder_ / "three.mka", {request});
    EXPECT_THAT(heard.edges(), ElementsAre(0, seconds));
    EXPECT_THAT(heard.warnings, IsEmpty());
  }
}

TEST_F(AudioTracks, OneThatIsNotThereIsAnError) {
  make_three();
  for (const char* request : {"3", "-1", "99999999999999", "fr", "und", "no\nsuch"}) {
    EXPECT_THAT(error_from(ErrorKind::audio, [&] { hear(folder_ / "three.mka", {request}); }),
                AllOf(HasSubstr("three.mka: has no audio track"), HasSubstr("0 (eng), 1 (ger"),
                      EndsWith("2 (por)")));
  }
}

TEST_F(AudioTracks, ASilentOrEmptyDefaultIsPassedOver) {
  make_two("silent.mka", "anullsrc=d=4");
  make_two("dither.mka", "anoisesrc=d=4:a=0.0001");
  make_two("empty.mka", "[0]aselect=0");
  for (const char* name : {"silent.mka", "dither.mka", "empty.mka"}) {
    SCOPED_TRACE(name);
    for (const Blocks& heard : hear_each_way(name)) {
      EXPECT_THAT(heard.edges(), ElementsAre(0, 3));
      EXPECT_THAT(heard.warnings,
                  ElementsAre(HasSubstr("track 1 is read, since track 0 is silent")));
    }
  }
  EXPECT_THAT(hear(folder_ / "silent.mka", {"0"}).edges(), ElementsAre(0, 4));
}

TEST_F(AudioTracks, ADefaultThatIsFaintOrSlowToStartIsKept) {
  make_two("faint.mka", "[0]atrim=end=4,volume=-60dB");
  make_two("slow.mka", "[0]atrim=end=4,adelay=100s");
  EXPECT_THAT(hear(folder_ / "faint.mka").edges(), ElementsAre(0, 4));
  for (const Blocks& heard : hear_each_way("slow.mka")) {
    EXPECT_THAT(heard.edges(), ElementsAre(0, 104));
  }
}

TEST_F(AudioTracks, APipeIsReadAgainBeyondWhatMemoryKeeps) {
  ffmpeg("-f lavfi -i anullsrc=r=96000:d=30 -map 1 -map 0 -c:a:0 pcm_f32le -c:a:1 flac a.mka");
  const std::string bytes = read_file(folder_ / "a.mka");
  ASSERT_GT(bytes.size(), 20 << 20);
  EXPECT_TRUE(hear_pipe(bytes).mix() == hear(kHello).mix());
}

TEST_F(AudioTracks, AllAreGivenInOrderHoweverTheyAreStored) {
  // One fragment holds all of the first track, then all of the second.
  ffmpeg(
      "-filter_complex '[0]volume=-1[b]' -map 0 -map [b] -c:a alac -sample_fmt s16p "
      "-movflags empty_moov -frag_duration 60000000 a.mp4");
  const Samples hello = hear(kHello).mix();
  for (const Blocks& heard : hear_each_way("a.mp4", {"all"})) {
    EXPECT_TRUE(heard.of({.track = 0}) == hello);
    EXPECT_LT(correlation(heard.of({.track = 1}), hello, 0, 11), -0.999);
    EXPECT_THAT(heard.warnings, IsEmpty());
  }
  const Samples sum = read_all(*open_audio(folder_ / "a.mp4", {}, {"all"}));
  EXPECT_EQ(sum.size(), hello.size());
  EXPECT_LT(std::ranges::max(sum), 1e-4);
  EXPECT_TRUE(hear(kHello, {"all"}).mix() == hello);
}

}  // namespace
}  // namespace melisma::test
