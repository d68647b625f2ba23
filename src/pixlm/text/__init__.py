"""Text before it is rendered: reading corpora and tasks, cleaning, units, tokenizers and transliteration."""
