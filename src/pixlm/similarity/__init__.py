"""How alike two languages look once drawn."""
