"""Text to pixels: `renderer.Renderer` for strips of patches, `glyphs.Glyphs` for single characters."""
