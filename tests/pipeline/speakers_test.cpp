// From voice prints to speakers, and from their turns to words.
#include <gmock/gmock.h>

#include <future>
#include <random>

#include "melisma/stream.h"
#include "models/recogniser.h"
#include "pipeline/speaker_setups.h"
#include "pipeline/timed_words.h"
#include "pipeline/voice_clusters.h"
#include "text/speaker_labels.h"

namespace melisma::test {
namespace {

/// Prints of people who take turns, and who are as unlike as two of one person's are alike.
struct Prints {
  Prints(int people, int count, float noise = 0.7F) {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int i = 0; i < count; ++i) {
      std::vector<float> values(192);
      for (float& value : values) value = random() % 2 == 0 ? noise / 14 : -noise / 14;
      values[i % people] += 1;
      all.push_back({normalised(values), 3});
    }
  }

  size_t speakers(size_t fewest = 0, size_t most = SIZE_MAX) const {
    return found(fewest, most).size();
  }

  std::vector<VoicePrint> found(size_t fewest, size_t most) const {
    std::vector<const VoicePrint*> prints;
    prints.reserve(all.size());
    for (const VoicePrint& print : all) prints.push_back(&print);
    return find_speakers(prints, fewest, most);
  }

  std::vector<VoicePrint> all;
};

TEST(VoiceClusters, CountThePeopleHoweverLongTheyTalk) {
  EXPECT_EQ(Prints(1, 0).speakers(2), 0U);
  EXPECT_EQ(Prints(1, 1).speakers(2), 1U);
  EXPECT_EQ(Prints(1, 60).speakers(), 1U);
  EXPECT_EQ(Prints(3, 6).speakers(), 3U);
  EXPECT_EQ(Prints(8, 2000).speakers(), 8U);  // More than are compared at once.
}

TEST(VoiceClusters, ObeyTheLimits) {
  const Prints three(3, 30);
  EXPECT_EQ(three.speakers(2, 5), 3U);
  EXPECT_EQ(three.speakers(0, 2), 2U);
  EXPECT_EQ(three.speakers(5, 5), 5U);
}

TEST(VoiceClusters, FindSomebodyWhoSaysLittle) {
  Prints two(2, 30);
  VoicePrint& third = two.all.emplace_back(VoicePrint{VoiceDirection(192), 1});
  third.direction[7] = 1;
  EXPECT_GT(likeness(two.found(0, SIZE_MAX).back(), third), 0.99);
  third.seconds = 0.7;
  EXPECT_EQ(two.speakers(), 3U);
  third.direction[0] = 0.2F;  // So short a print of the first could be as unlike them.
  third.direction = normalised(third.direction);
  EXPECT_EQ(two.speakers(), 2U);
  EXPECT_GT(likeness(two.found(3, 3).back(), third), 0.99);
}

TEST(VoiceClusters, AnOddWordThatIsSaidAgainAndAgainIsNobodyNew) {
  Prints two(2, 30);
  VoiceDirection odd(192);
  odd[0] = 0.25F;
  odd[7] = 1;
  two.all.insert(two.all.end(), 20, {normalised(odd), 0.7});
  EXPECT_EQ(two.speakers(), 2U);
}

TEST(VoiceClusters, AShortPrintOfAKnownVoiceIsNobodyNew) {
  Prints two(2, 30);
  const Prints noisy(2, 20, 2.5F);
  for (const VoicePrint& print : noisy.all) two.all.push_back({print.direction, 1.2});
  EXPECT_EQ(two.speakers(), 2U);
}

TEST(VoiceClusters, TakeAChannelAsEvidenceAndNotAsProof) {
  for (const auto& [shared, expected] : {std::pair(1.5F, 2U), {9.0F, 1U}}) {
    Prints twins(2, 40, 0.1F);
    for (VoicePrint& print : twins.all) {
      print.direction[9] += shared;
      print.direction = normalised(print.direction);
    }
    EXPECT_EQ(twins.speakers(), 1U);
    for (int i = 0; VoicePrint & print : twins.all) print.origin.channel = i++ % 2;
    EXPECT_EQ(twins.speakers(), expected);
  }
}

std::string labels_of(const std::string& text, const std::vector<NumberedTurn>& turns) {
  const std::vector<AlignedWord> timed = timed_words(text);  // Half a second each.
  std::vector<const Word*> words;
  words.reserve(timed.size());
  for (const Word& word : timed) words.push_back(&word);
  std::string labels;
  for (const int speaker : speakers_of(words, turns)) labels += std::to_string(speaker);
  return labels;
}

TEST(SpeakerLabels, AChangeIsCheapAtABreakAndDearInsideAPhrase) {
  const std::vector<NumberedTurn> early = {{0, 1, 0}, {1, 5, 1}};
  EXPECT_EQ(labels_of("a b c. d e f", early), "000111");
  EXPECT_EQ(labels_of("a b c | d e f", early), "000111");
  EXPECT_EQ(labels_of("a b c d e f", early), "001111");
  const std::vector<NumberedTurn> blip = {{0, 1, 0}, {1, 1.5, 1}, {1.5, 3, 0}};
  EXPECT_EQ(labels_of("a b c d e f", blip), "000000");
  EXPECT_EQ(labels_of("a b. Yes. d e f", blip), "001000");
  EXPECT_EQ(labels_of("a. | | | | b.", {{1, 1.2, 4}, {6, 7, 2}}), "42");  // The nearest.
}

TEST(SpeakerLabels, DivideASegmentWithItsTokensAndNumberAsTheyAppear) {
  const Model model = published("tiny");
  const Vocabulary& vocabulary = model.recogniser().vocabulary();
  Transcript transcript;
  Segment& segment = transcript.segments.emplace_back();
  for (const Word& word : timed_words("Hello, Siobhan. Good morning. Bye.")) {
    segment.words.push_back(word);
    segment.text += word.text;
    segment.end = word.end;
  }
  segment.tokens = vocabulary.encode(segment.text);
  segment.token_logprobs.resize(segment.tokens.size());
  label_speakers({{0, 1, 2}, {1, 2, 1}, {2, 2.5, 0}, {9, 10, 3}}, {"", "Speaker 2", "", ""},
                 vocabulary, transcript);

  std::string said;
  for (const Segment& part : transcript.segments) {
    said += part.speaker + ':' + part.text + '|';
    EXPECT_EQ(vocabulary.decode(part.tokens), part.text);
    EXPECT_EQ(part.token_logprobs.size(), part.tokens.size());
    EXPECT_EQ(part.words.back().speaker, part.speaker);
  }
  EXPECT_EQ(said, "Speaker 1: Hello, Siobhan.|Speaker 2: Good morning.|Speaker 3: Bye.|");
  EXPECT_EQ(transcript.turns.size(), 3U);
}

TEST(Diarizing, NeedsASourceAndAStreamThatIsNotFlushed) {
  const TranscribeOptions options{.speakers = {.diarize = true}};
  Transcriber without(published("tiny"));
  EXPECT_THAT([&] { without.transcribe(hello(), options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("speaker_source")));
  SKIP_WITHOUT_CAMPPLUS();
  Transcriber transcriber(published("tiny"), 0, speaker_source(kCampplus));
  Stream stream(transcriber, options);
  EXPECT_THROW(stream.flush(), Error);
  stream.push(hello({0, 0, 0}));
  stream.cancel();
}

TEST(Diarizing, StreamsShareTheNetworksAndAnyLengthHasOneReader) {
  SKIP_WITHOUT_CAMPPLUS();
  Transcriber transcriber(published("tiny"), 0, speaker_source(kCampplus));
  const std::vector<float> speech = hello({0, 0});
  std::vector<std::future<Transcript>> results;
  for (const size_t samples : {0, 100, 700, 28'000, 160'001, 268'001}) {
    results.push_back(std::async(std::launch::async, [&, samples] {
      return transcriber.transcribe(std::span(speech).first(samples),
                                    {.languages = {"en"}, .speakers = {.diarize = true}});
    }));
  }
  for (std::future<Transcript>& result : results) {
    const Transcript transcript = result.get();
    EXPECT_EQ(transcript.turns.empty(), transcript.duration < 1);
    EXPECT_THAT(transcript.segments, testing::Each(testing::Field(&Segment::speaker, "Speaker 1")));
  }
}

}  // namespace
}  // namespace melisma::test
