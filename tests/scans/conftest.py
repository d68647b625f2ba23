"""Pages that are typeset here, so that the line of every pixel is known."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import pytest
import regex

from pixlm import Renderer
from pixlm.render.pictures import side_by_side
from pixlm.text.samples import sample_texts

EM = 40


@dataclass
class Typeset:
    pixels: np.ndarray
    # The number of each pixel's line, from 1, and 0 for paper.
    truth: np.ndarray

    def boxes(self):
        lines = range(1, self.truth.max() + 1)
        return [
            np.cumsum(np.reshape(cv2.boundingRect(np.uint8(self.truth == n)), (2, 2)), 0).ravel()
            for n in lines
        ]

    def warped(self, degrees=0.0, bend=0.0, scale=1.0):
        """Turned, bent by `bend` ems in the middle, and scaled."""
        height, width = self.truth.shape
        rows, columns = np.mgrid[:height, :width].astype(np.float32) - np.float32(
            [[[height / 2]], [[width / 2]]]
        )
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        x, y = cos * columns + sin * rows, cos * rows - sin * columns
        y += bend * EM * (2 * x / width) ** 2
        places = np.float32(x + width / 2), np.float32(y + height / 2)
        pixels = cv2.remap(self.pixels, *places, cv2.INTER_LINEAR, borderValue=255)
        truth = cv2.remap(self.truth, *places, cv2.INTER_NEAREST)
        size = round(width * scale), round(height * scale)
        return Typeset(
            cv2.resize(pixels, size, interpolation=cv2.INTER_AREA),
            cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT),
        )

    def photographed(self, seed=0, specks=40, noise=5, shadow=0.5):
        """Grey ink on grey paper, with specks, a shadow, blur and noise."""
        random, pixels = np.random.default_rng(seed), self.pixels.copy()
        for _ in range(specks):
            cv2.circle(pixels, random.integers(pixels.shape[::-1]).tolist(), int(random.integers(2)), 0, -1)
        light = np.linspace(1 - shadow, 1, pixels.shape[1])
        lit = (60 + 0.65 * cv2.GaussianBlur(pixels, (0, 0), 0.6)) * light
        return Typeset(np.uint8(random.normal(lit, noise).clip(0, 255)), self.truth)


@cache
def _renderer(font):
    return Renderer(font, font_size=EM * 72 / 120, patch_size=4 * EM, baseline=2 * EM)


def typeset_page(
    language="jv_Java", widths=(16, 16, 16, 5, 16, 16), spacing=1.8, font=None, start=0, margin=3
):
    """A line of each width from a language's sample text. Widths, spacing and margin are in ems."""
    renderer, text = _renderer(font), " ".join(sample_texts(language) * 4)[start:]
    shape = round(((len(widths) - 1) * spacing + 4 + 2 * margin) * EM), (max(widths) + 2 * margin) * EM
    page = Typeset(np.full(shape, 255, np.uint8), np.zeros(shape, np.uint8))
    for number, width in enumerate(widths):
        # A line that started with a mark would get a dotted circle.
        line = regex.sub(r"^\P{L}+", "", text[37 * number :])[: 5 * width]
        strip = side_by_side(renderer(line).patches[:-1])[:, : width * EM]
        top, left = round((margin + number * spacing) * EM), margin * EM
        place = np.s_[top : top + len(strip), left : left + strip.shape[1]]
        page.pixels[place] = np.minimum(page.pixels[place], strip)
        page.truth[place][strip < 128] = number + 1
    return page


@pytest.fixture(scope="session")
def typeset():
    return typeset_page
