"""The default model: hashes of the pixels of each word or syllable, and convolutions over them."""
