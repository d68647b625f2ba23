"""What presses, paper, time and cameras do to a line. Pictures here have ink as 1 and paper as 0."""

import cv2
import numpy as np

from pixlm.families.reader.noise import Pixels, noise, spread
from pixlm.families.reader.printing import PrintedLine


def inked(rng: np.random.Generator, line: PrintedLine) -> Pixels:
    """The line on paper: with rough edges, worn type, specks, and parts of the lines above and below."""
    distance, shape = line.distance, line.distance.shape
    if rng.random() < 0.35:
        distance = _with_neighbours(rng, line)
    if rng.random() < 0.6:
        distance = distance + 0.3 * line.stroke * rng.random() * noise(rng, shape, 1)
    if rng.random() < 0.4:
        # Uneven pressure thins whole parts of letters, until their hairlines break.
        distance = distance + line.stroke * rng.uniform(0.1, 0.35) * (noise(rng, shape, 4) + 0.3)
    ink = np.clip(0.5 - distance, 0, 1)
    if rng.random() < 0.2:
        ink *= np.clip(rng.uniform(1.2, 2.5) - noise(rng, shape, 1.5), 0, 0.5) * 2
    if rng.random() < 0.3:
        grain = 1 if rng.random() < 0.6 else 1.5
        ink = np.maximum(ink, np.clip(3 * (noise(rng, shape, grain) - rng.uniform(2.1, 3.4)), 0, 1))
    if rng.random() < 0.04:
        row = line.middle + line.letter_height * rng.choice([-1, 1]) * rng.uniform(1, 2.2)
        ends = (0, round(row)), (shape[1], round(row + rng.normal(0, 3)))
        cv2.line(ink, *ends, (1.0,), int(rng.integers(1, 4)))
    if rng.random() < 0.3:
        _crop_tightly(rng, ink, line)
    return ink


def _with_neighbours(rng: np.random.Generator, line: PrintedLine) -> Pixels:
    own = line.distance
    both = own.copy()
    rows = np.flatnonzero(own.min(1) < 0)
    if len(rows):
        pitch = int(max((rows[-1] - rows[0]) * rng.uniform(0.8, 1.1), 2 * line.letter_height))
        above, below = (np.roll(own, rng.integers(60, own.shape[1] - 60), axis=1) for _ in range(2))
        if pitch < len(own):
            np.minimum(both[:-pitch], above[pitch:], out=both[:-pitch])
            np.minimum(both[pitch:], below[:-pitch], out=both[pitch:])
    return both


def _crop_tightly(rng: np.random.Generator, ink: Pixels, line: PrintedLine) -> None:
    """Cut the picture off near the line's highest and lowest ink, which may lose their tips."""
    rows = np.flatnonzero(line.distance.min(1) < 0)
    if len(rows):
        top, bottom = line.letter_height * rng.uniform(-0.25, 0.4, 2)
        ink[: max(int(min(rows[0] - top, line.middle - 0.6 * line.letter_height)), 0)] = 0
        ink[int(max(rows[-1] + bottom, line.middle + 0.6 * line.letter_height)) :] = 0


def scanned(rng: np.random.Generator, ink: Pixels) -> Pixels:
    """The picture that a scanner or camera takes: blurred, coarse, in black and white, faded or noisy."""
    rows, columns = shape = ink.shape
    if rng.random() < 0.6:
        ink = np.asarray(cv2.GaussianBlur(ink, (7, 7), rng.uniform(0.5, 1.5)))
    coarse = rng.random() < 0.3
    if coarse:
        scale = rng.uniform(0.33, 0.7)
        ink = np.asarray(cv2.resize(cv2.blur(ink, (2, 2)), (round(columns * scale), round(rows * scale))))
    if rng.random() < 0.45:
        ink = np.clip((ink - rng.uniform(0.28, 0.55) * ink.max()) * rng.uniform(3, 10) + 0.5, 0, 1) * (
            ink > 0.1
        )
    if coarse:
        ink = np.asarray(cv2.resize(ink, (columns, rows)))
    ink = ink * (rng.uniform(0.85, 1.15) / max(float(ink.max()), 0.3))
    if rng.random() < 0.4:
        ink *= 1 - rng.uniform(0, 0.2) * np.abs(noise(rng, shape, 10))
    if rng.random() < 0.12:
        # Print on the other side shows through.
        ink = np.maximum(ink, rng.uniform(0.05, 0.25) * np.roll(ink[:, ::-1], rng.integers(rows), axis=0))
    if rng.random() < 0.4:
        ink += rng.uniform(0, 0.1) * noise(rng, shape, 1) + rng.uniform(0, 0.05) * noise(rng, shape, 10)
    return np.clip(ink, 0, 1).astype(np.float32, copy=False)


def rescanned(rng: np.random.Generator, ink: Pixels) -> Pixels:
    """A real line at the network's resolution, bent a little and printed lighter or heavier."""
    bend = rng.uniform(0, 0.6)
    down, across = (each + bend * noise(rng, ink.shape, 4) for each in np.indices(ink.shape, np.float32))
    bent = np.asarray(cv2.remap(ink, across, down, cv2.INTER_LINEAR)) ** spread(rng, 0.35)
    return np.clip(bent + rng.uniform(0, 0.08) * noise(rng, ink.shape, 1), 0, 1)
