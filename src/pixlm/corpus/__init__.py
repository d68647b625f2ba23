"""Pre-training corpora: packing text into blocks that fill a strip, storing them, and mixing corpora."""
