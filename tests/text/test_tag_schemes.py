import random
from itertools import pairwise, product

import pytest
from seqeval.metrics.sequence_labeling import get_entities

from pixlm.text.tag_schemes import Scheme, find_scheme

SPANS = [(0, 3, "PER"), (3, 4, "PER"), (5, 7, "LOC"), (8, 9, "ORG")]


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("B-PER I-PER I-PER B-PER O B-LOC I-LOC O B-ORG", Scheme.BIO),
        ("B_PER I_PER E_PER B_PER O B_LOC E_LOC O B_ORG", Scheme.BIO),
        ("I-PER I-PER I-PER B-PER O I-LOC I-LOC O I-ORG", Scheme.IOB1),
        ("I-PER I-PER E-PER E-PER O I-LOC E-LOC O E-ORG", Scheme.IOB1),
        ("B-PER I-PER E-PER S-PER O B-LOC E-LOC O S-ORG", Scheme.BIOES),
        ("B-PER I-PER L-PER U-PER O B-LOC L-LOC O U-ORG", Scheme.BIOES),
        ("B-PER M-PER E-PER S-PER O B-LOC E-LOC O S-ORG", Scheme.BIOES),
    ],
)
def test_every_scheme_gives_the_same_spans(tags, scheme):
    tags = tags.split()
    assert find_scheme([tags]) is scheme
    assert scheme.spans(tags) == SPANS
    assert all(scheme.allows(*pair) for pair in pairwise([None, *tags, None]))


def test_bare_types_and_tags_that_mark_no_spans():
    tags = ["PERSON", "PERSON", "O", "O", "O", "LOCATION", "PERSON"]
    assert find_scheme([tags]).spans(tags) == [(0, 2, "PERSON"), (5, 6, "LOCATION"), (6, 7, "PERSON")]
    assert find_scheme([list("BMESBE")]).spans(list("BMES")) == [(0, 3, ""), (3, 4, "")]
    assert [find_scheme([tags.split()]) for tags in ("NN VB NN", "N V O N", "1 0 5", "M S U")] == [None] * 4


def test_spans_match_seqeval_on_any_sequence():
    rng = random.Random(0)
    names = ["O", *(f"{role}-{kind}" for role in "BIES" for kind in "XY")]
    for _ in range(500):
        tags = rng.choices(names, k=rng.randint(1, 9))
        assert Scheme.BIO.spans(tags) == [(start, end + 1, kind) for kind, start, end in get_entities(tags)]


def spelled(spans, length, scheme):
    tags = ["O"] * length
    for start, end, kind in spans:
        roles = ["B"] + ["I"] * (end - start - 1)
        if scheme is Scheme.BIOES:
            roles[-1] = "E" if end - start > 1 else "S"
        elif scheme is Scheme.IOB1 and (not start or tags[start - 1][2:] != kind):
            roles[0] = "I"
        tags[start:end] = [f"{role}-{kind}" for role in roles]
    return tuple(tags)


@pytest.mark.parametrize(
    ("scheme", "roles"), [(Scheme.BIO, "BI"), (Scheme.IOB1, "BI"), (Scheme.BIOES, "BIES")]
)
def test_legal_sequences_are_those_that_spell_their_spans(scheme, roles):
    for tags in product(["O", *(f"{role}-{kind}" for role in roles for kind in "XY")], repeat=3):
        is_legal = all(scheme.allows(*pair) for pair in pairwise([None, *tags, None]))
        assert is_legal == (spelled(scheme.spans(tags), 3, scheme) == tags)
