"""Readers of printed lines, which train on text that they print and damage themselves."""
