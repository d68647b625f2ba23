"""Text to pixels: fonts, shaping, caches, layouts, audit and fit."""
