"""File formats. Each module's `read` turns files into tables of rows, and knows nothing about tasks.

To add a format, write its `read`, and list it in `READERS` and its endings in `text/paths.py`.
"""
