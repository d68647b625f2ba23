"""How alike two languages look once drawn."""

# These are here so that the command's help can name them without loading numpy.
DEFAULT_CHARACTERS = 30_000
METRICS = {"PD": 3, "GC": 1, "CP": 1, "CG": 3}  # the paper's four numbers, and the decimals that it prints
