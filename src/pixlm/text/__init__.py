"""Text before it is drawn: reading, scripts, units and cleaning."""
