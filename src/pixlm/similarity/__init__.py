"""How alike two languages look once rendered."""

# These are here so that the command's help can name them without loading numpy.
DEFAULT_CHARACTERS = 30_000
# The similarity paper's four statistics, and the decimals that it prints: pixel density, grapheme clusters,
# code points, and code points per cluster.
METRICS = {"PD": 3, "GC": 1, "CP": 1, "CG": 3}
