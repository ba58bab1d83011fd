// One line for each family of models: the namespace that defines `ModelFamily family()`.
MELISMA_FAMILY(parakeet)
MELISMA_FAMILY(whisper)
