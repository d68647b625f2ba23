"""File formats. Each module's `read` turns files into tables of rows.

To add a format, write its `read`, and list it in `READERS` and its endings in `text/paths.py`.
One with no ending of its own also needs a `matches`, for `find_format` to call.
"""
