# melisma_shared, which is libmelisma: the C API, and the objects of the static libraries.

melisma_sources(sources src/capi)
add_library(melisma_shared SHARED ${sources}
  $<TARGET_OBJECTS:melisma_io> $<TARGET_OBJECTS:melisma_engine> $<TARGET_OBJECTS:melisma_ops>)
add_library(melisma::melisma ALIAS melisma_shared)
set_source_files_properties(src/capi/boundary.cpp PROPERTIES
  COMPILE_DEFINITIONS MELISMA_VERSION="${PROJECT_VERSION}")
target_include_directories(melisma_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(melisma_shared PUBLIC cxx_std_20)
target_link_libraries(melisma_shared PRIVATE melisma_io melisma_private)
# SOVERSION goes up only if the C API breaks old programs.
set_target_properties(melisma_shared PROPERTIES
  OUTPUT_NAME melisma EXPORT_NAME melisma VERSION ${PROJECT_VERSION} SOVERSION 0)

# What the library exports of C++: all that include/melisma declares and does not define. The
# linker hides the rest, so the objects need no flags of their own.
set(public_classes Device Model Option Shape Stream Tensor Transcriber)
set(public_polymorphic_classes AudioSource Error)
set(public_functions
  clock_time fetch_model find_audio_files find_option find_speech format_named format_transcript
  language_code language_codes language_name mode_of model_names name_of on_one_line open_audio
  options_of replace_invalid_utf8 require_writable size_of spoken_languages strip strip_start
  to_string validate write_transcript)
set(public_operators
  add add_n add_n_gradient advance_search apply_logit_rules attention cached_attention conv1d conv2d
  conv_output_extent copy embedding fill gelu im2col layer_norm linear lstm make_memory matmul
  median_filter mel_filter_bank memory_attention memory_scores pack sample scatter_rows softmax
  spectrogram spectrogram_shape standardize_columns store_memory tanh to_decibels top_k)

# Adds to `exports` each template with each name in place of its %. Apple's linker matches only
# mangled names, in which an identifier follows its length.
function(melisma_export names)
  foreach(name IN LISTS names)
    string(LENGTH ${name} length)
    string(REPLACE % ${length}${name} patterns "${ARGN}")
    list(APPEND exports ${patterns})
  endforeach()
  set(exports ${exports} PARENT_SCOPE)
endfunction()

# The C API. A plain melisma_* would take in the embedded GPU kernels too.
set(exports melisma_cancel_* melisma_model_* melisma_options_* melisma_string_free melisma_stream_* melisma_event_*
  melisma_transcribe_* melisma_transcript_* melisma_version)
melisma_export("${public_functions}" _ZN7melisma%*)
melisma_export("${public_operators}" _ZN7melisma3ops%*)
# Constructors, destructors, and members whose names start in lower case: no nested types.
melisma_export("${public_classes}" _ZN7melisma%[CD]*
  _ZN7melisma%[1-9][a-z]* _ZN7melisma%[1-9][0-9][a-z]*
  _ZNK7melisma%[1-9][a-z]* _ZNK7melisma%[1-9][0-9][a-z]*)
# Type information must be the program's and the library's alike, or `catch` may not match.
melisma_export("${public_polymorphic_classes}" _ZT[ISV]N7melisma%E)

set(export_file ${PROJECT_BINARY_DIR}/exports.txt)
if(APPLE)
  list(JOIN exports "\n_" patterns)
  file(CONFIGURE OUTPUT ${export_file} CONTENT "_${patterns}\n")
  target_link_options(melisma_shared PRIVATE LINKER:-exported_symbols_list,${export_file})
else()
  list(JOIN exports ";\n" patterns)
  file(CONFIGURE OUTPUT ${export_file} CONTENT "{\nglobal:\n${patterns};\nlocal: *;\n};\n")
  target_link_options(melisma_shared PRIVATE LINKER:--version-script=${export_file})
endif()
set_target_properties(melisma_shared PROPERTIES LINK_DEPENDS ${export_file})
