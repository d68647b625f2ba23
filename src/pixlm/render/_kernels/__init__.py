"""The compiled core of the renderer: numba kernels that call HarfBuzz. See README.md here."""
