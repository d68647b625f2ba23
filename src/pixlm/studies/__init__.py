"""Conditions × tasks × seeds: the recipe, its plan and its tables."""
