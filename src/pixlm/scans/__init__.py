"""Scanned and photographed pages: opening them, and cutting them into lines of text."""
