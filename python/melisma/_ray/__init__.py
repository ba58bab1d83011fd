"""The parts of `melisma.ray` and of the `melisma-ray` command."""
