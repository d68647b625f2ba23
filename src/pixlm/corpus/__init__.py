"""Text packed into blocks, its stored form, and mixing."""
