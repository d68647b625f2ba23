import cv2
import numpy as np
import pytest

from pixlm.scans.lines import find_lines


def assert_boxes(lines, boxes, slack=10):
    """The slack is a quarter of an em, for a mark that touches the next line."""
    assert len(lines) == len(boxes)
    assert np.abs(np.array([line.box for line in lines]) - boxes).max() <= slack


def likeness(picture, alone):
    """How well a line's picture matches the line as it was drawn alone, from 0 to 1."""
    left, top, right, bottom = alone.boxes()[0]
    padded = np.pad(picture, 20, constant_values=255)
    return cv2.matchTemplate(padded, alone.pixels[top:bottom, left:right], cv2.TM_CCOEFF_NORMED).max()


@pytest.mark.parametrize(
    ("language", "spacing"), [("jv_Java", 1.8), ("bo_Tibt", 1.8), ("hi_Deva", 1.5), ("en_Latn", 1.15)]
)
@pytest.mark.parametrize(("degrees", "bend", "scale"), [(0, 0, 1), (-7, 0.5, 0.6)])
def test_each_line_is_found_with_its_box(typeset, language, spacing, degrees, bend, scale):
    page = typeset(language, spacing=spacing).warped(degrees, bend, scale).photographed(specks=0)
    assert_boxes(find_lines(page.pixels), page.boxes())


def test_a_picture_is_straight_and_without_the_ink_of_interlocking_lines(typeset):
    page = typeset(widths=[20] * 5, spacing=1.5)
    boxes = np.array(page.boxes())
    assert (boxes[1:, 1] < boxes[:-1, 3]).all()
    lines = find_lines(page.warped(5, 0.4).pixels)
    assert len(lines) == 5
    for number, line in enumerate(lines):
        alone = typeset(widths=[20], start=37 * number)
        assert (255.0 - line.picture).sum() == pytest.approx((255.0 - alone.pixels).sum(), rel=0.06)
        assert likeness(line.picture, alone) > 0.7


def test_light_text_on_dark_gives_the_same_lines(typeset):
    page = typeset().photographed()
    lines, inverted = find_lines(page.pixels), find_lines(255 - page.pixels)
    assert len(lines) == 6 and [line.box for line in lines] == [line.box for line in inverted]
    assert all(np.median(line.picture) > 230 and line.picture.min() == 0 for line in inverted)


def test_a_dark_photograph_with_a_thin_white_edge_is_not_taken_for_light_text(typeset):
    page = typeset(widths=[30] * 3, margin=0)
    photograph = page.pixels // 6 + 50
    photograph[-4:] = 255
    assert_boxes(find_lines(photograph), page.boxes())


def test_a_large_scan_has_its_boxes_in_its_own_pixels(typeset):
    page = typeset(widths=[8, 8, 8]).warped(2, scale=3)
    assert_boxes(find_lines(page.pixels), page.boxes())


def test_rules_frames_pictures_and_a_black_border_are_no_lines(typeset):
    page = typeset(margin=7)
    boxes, (height, width) = page.boxes(), page.pixels.shape
    cv2.rectangle(page.pixels, (60, 60), (width - 60, height - 60), 0, 4)
    cv2.line(page.pixels, (200, boxes[-1][3] + 40), (width - 200, boxes[-1][3] + 40), 0, 3)
    cv2.circle(page.pixels, (width // 2, 190), 115, 0, 5)
    cv2.circle(page.pixels, (150, 150), 12, 0, -1)
    page.pixels[:, :50] = 10
    assert_boxes(find_lines(page.pixels), boxes)


def test_a_lone_number_far_from_its_line_is_kept(typeset):
    page = typeset("en_Latn", [16, 16, 16], margin=5)
    left, _, _, bottom = page.boxes()[1]
    cv2.putText(page.pixels, "3", (left - 110, bottom - 10), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 0, 2)
    assert min(line.box[0] for line in find_lines(page.pixels)) < left - 100


def test_facing_pages_are_read_one_after_the_other(typeset):
    left, right = typeset(widths=[18] * 9, margin=2), typeset(widths=[18] * 9, margin=2, start=90)
    moved = np.array(right.boxes()) + np.tile([left.pixels.shape[1], 0], 2)
    assert_boxes(find_lines(np.hstack([left.pixels, right.pixels])), [*left.boxes(), *moved])


@pytest.mark.parametrize("lower_by", [0, 36])
def test_columns_between_lines_that_span_them_are_read_one_after_the_other(typeset, lower_by):
    span, column = typeset(widths=[38], margin=0), typeset(widths=[18] * 9, margin=0)
    places = [(span, 0, 0), (column, 0, 90), (column, 800, 90 + lower_by), (span, 0, 800)]
    page, boxes = np.full((1000, 1520), 255, np.uint8), []
    for part, left, top in places:
        page[top : top + len(part.pixels), left : left + part.pixels.shape[1]] &= part.pixels
        boxes += [box + np.tile([left, top], 2) for box in part.boxes()]
    lines = find_lines(page)
    assert_boxes(lines, boxes)
    assert not any(line.crosses_gutter for line in lines)


@pytest.mark.parametrize("language", ["jv_Java", "bo_Tibt", "km_Khmr"])
def test_a_line_or_a_word_is_one_line(typeset, language):
    for start, width in enumerate([2, 3, 4, 6, 20]):
        line = typeset(language, [width], start=41 * start)
        left, top, right, bottom = line.boxes()[0]
        assert_boxes(find_lines(line.pixels), line.boxes())
        assert_boxes(find_lines(line.pixels[top:bottom, left:right]), [[0, 0, right - left, bottom - top]])


def test_the_tips_of_the_next_line_are_left_out_of_a_cropped_line(typeset):
    page = typeset("en_Latn", [16, 16], spacing=1.5)
    first, second = page.boxes()
    assert_boxes(find_lines(page.pixels[: second[1] + 14]), [first])


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (3, 4000), (500, 400)])
def test_blank_paper_has_no_lines(shape):
    noisy = np.random.default_rng(0).normal(190, 10, shape).clip(0, 255).astype(np.uint8)
    for paper in (noisy, np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)):
        assert find_lines(paper) == []


def test_any_picture_gives_boxes_inside_it():
    random = np.random.default_rng(0)
    for _ in range(40):
        coarse = np.uint8(random.random(random.integers(1, 20, 2)) < random.random()) * 255
        picture = cv2.resize(coarse, random.integers(1, 250, 2).tolist(), interpolation=cv2.INTER_NEAREST)
        for line in find_lines(picture):
            left, top, right, bottom = line.box
            assert 0 <= left < right <= picture.shape[1] and 0 <= top < bottom <= picture.shape[0]


def test_a_line_wider_than_opencv_can_bend_is_found():
    strip = np.full((50, 34_000), 255, np.uint8)
    for left in range(5, 33_800, 200):
        cv2.putText(strip, "hello world", (left, 35), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 2)
    (line,) = find_lines(strip)
    assert line.box[0] < 20 and line.box[2] > 33_700
