"""Asking a served vision-language model to transliterate images of text. Nothing here imports torch."""
