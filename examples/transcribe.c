/* Prints the segments of a recording as they finish, and then its language.
 * Usage: transcribe MODEL FILE */
#include <melisma/melisma.h>
#include <stdio.h>

static void print_segment(const melisma_segment* segment, void* stream) {
  fprintf(stream, "%6.2f %6.2f %s\n", segment->start, segment->end, segment->text);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: transcribe MODEL FILE\n", stderr);
    return 2;
  }
  melisma_options* options = melisma_options_create();
  if (options == NULL) return 1;
  melisma_options_on_segment(options, print_segment, stdout);

  melisma_model* model = NULL;
  melisma_transcript* transcript = NULL;
  char* message = NULL;
  const int failed = melisma_options_set_number(options, "beam_size", 2, &message) ||
                     melisma_model_load(argv[1], options, &model, &message) ||
                     melisma_transcribe_file(model, argv[2], options, &transcript, &message);
  if (failed) {
    fprintf(stderr, "%s\n", message != NULL ? message : "out of memory");
  } else {
    printf("language: %s\n", melisma_transcript_language(transcript));
  }

  melisma_string_free(message);
  melisma_transcript_free(transcript);
  melisma_model_free(model);
  melisma_options_free(options);
  return failed;
}
