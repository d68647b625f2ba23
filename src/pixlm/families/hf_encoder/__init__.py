"""Hugging Face encoders, which read tokens. They are the baselines of the pixel models."""
