"""What is computed from a trained glyph model."""
