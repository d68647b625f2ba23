"""`pixlm analyze`: the geometry of a glyph model's input vectors, confusable characters, and attribution."""
