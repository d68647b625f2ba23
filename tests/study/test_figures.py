import io
import warnings

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pixlm.report.page import save_figure


def ink_width(text):
    figure, png = Figure(), io.BytesIO()
    figure.text(0.5, 0.5, text, fontsize=30)
    # Matplotlib warns of each character that it draws as a box.
    with warnings.catch_warnings(action="error"):
        save_figure(figure, png, "png")
    return np.ptp(np.flatnonzero((np.array(Image.open(png).convert("L")) < 128).any(0)))


def test_complex_scripts_are_shaped_in_figures():
    assert ink_width("bo བོད, jv ꦗꦮ, km ខ្មែរ")
    # The second letter goes under the first.
    assert ink_width("ក្ក") < 1.2 * ink_width("ក") < ink_width("កក")
