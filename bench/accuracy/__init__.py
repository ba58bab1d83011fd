"""The accuracy gate, which scripts/accuracy runs; see docs/development.md."""
