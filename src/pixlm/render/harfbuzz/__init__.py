"""HarfBuzz, from the uharfbuzz wheel: through its C functions, or where it hides them, its Python classes."""

from pixlm.render.harfbuzz.c_functions import CFunctions, exported_library
from pixlm.render.harfbuzz.python_classes import PythonClasses

_library = exported_library()
HARFBUZZ = CFunctions(_library) if _library else PythonClasses()
