"""Layout numbers, limits and bit fields that the kernels share."""

ADAPTIVE_LAYOUTS = ("adaptive", "adaptive-whole")
LAYOUTS = ("continuous", "bigram", "aligned", "centred", *ADAPTIVE_LAYOUTS)
# The adaptive layouts come last, and the kernels treat them alike.
CONTINUOUS, BIGRAM, ALIGNED, CENTRED, ADAPTIVE = range(5)

# HarfBuzz's units per pixel: Pango's value, and Pillow's for the centred layout.
SUBPIXELS, FINE = 1024, 64
STORED_GLYPHS = 1 << 20
# In code points. Longer pieces are not cached, and longer clusters are not normalised.
LONGEST = 64

# A style is a script's number, a font's number and an embedding level, a byte each.
LEVEL_SHIFT, EDGE_SHIFT = 16, 24
STYLE_MASK = (1 << EDGE_SHIFT) - 1
# Above the three kinds of edge: the text from here on was shaped apart from the text before.
STARTS_PIECE = 8 << EDGE_SHIFT

# A sprite numbers a glyph among those of all the fonts. The bits above it are flags.
STARTS_RUN, MISSING, BROKEN = 1 << 28, 1 << 29, 1 << 30
# A record with this flag is not a glyph: it clips the glyphs after it to `row` patches, starting at `x`.
FRAME = 1 << 27
SPRITE_MASK = FRAME - 1
# Stored as a bitmap's offset to ask the engine to rasterise the glyph and run the kernel again.
WANTED = -1
