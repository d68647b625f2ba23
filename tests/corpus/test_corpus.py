import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixlm import PixlmError, Renderer
from pixlm.corpus import pack
from pixlm.corpus.mix import Mix, take_share
from pixlm.corpus.store import Corpus, StoredText, open_corpus, write_corpus
from pixlm.text.samples import sample_texts
from pixlm.text.units import clusters

RENDERERS = {layout: Renderer(layout=layout) for layout in ("continuous", "aligned")}
WORDS = ["river ", "བསྒྲུབས་", "ស្ករ", "किताब ", "汉字", "𠮷", "\n", "é "]


def visible_clusters(text):
    return [cluster for cluster in clusters(text) if cluster.strip(" \n་")]


@pytest.mark.parametrize("layout", RENDERERS)
@given(seed=st.integers(0, 1000), size=st.integers(60, 1500), chunk=st.sampled_from([50, 4000, 1 << 20]))
def test_blocks_hold_all_the_text_within_their_limits(layout, seed, size, chunk):
    renderer = RENDERERS[layout]
    text = "".join(np.random.default_rng(seed).choice(WORDS, size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pack, "_CHUNK_BYTES", chunk)
        corpus = Corpus.packed(StoredText.spool(text.split("\n")), renderer)
    blocks = [corpus[number] for number in range(len(corpus))]
    assert [cluster for block in blocks for cluster in visible_clusters(block)] == visible_clusters(text)
    drawn = renderer.batch(blocks)
    assert drawn.lengths.min() > 23 and drawn.lengths.max() <= 511 and not drawn.truncated.any()
    assert (drawn.lengths[:-2] > 500).all()
    assert corpus.summary["patches"] == (drawn.lengths - 1).sum()


def test_a_text_too_short_for_a_block_is_counted():
    summary = Corpus.packed(StoredText.spool(["short"]), Renderer()).summary
    assert (summary["blocks"], summary["short_blocks_dropped"]) == (0, 1)


def test_a_stored_corpus_opens_whole_and_notices_edits(tmp_path, monkeypatch):
    monkeypatch.setattr("pixlm.corpus.pack._CHUNK_BYTES", 1000)
    summary = write_corpus(sample_texts("bo_Tibt"), Renderer(), tmp_path)
    written = Corpus.packed(StoredText.spool(sample_texts("bo_Tibt")), Renderer())
    opened = open_corpus(tmp_path)
    assert opened.summary == summary == written.summary
    assert [opened[n] for n in range(len(opened))] == [written[n] for n in range(len(written))]
    with (tmp_path / "text.txt").open("a") as file:
        file.write("more\n")
    with pytest.raises(PixlmError, match="has changed"):
        open_corpus(tmp_path)


def test_budgets_are_nested_and_never_touch_the_held_out_blocks():
    corpus = Corpus.packed(StoredText.spool(f"line {number} of many" for number in range(3000)), Renderer())
    small, large, whole = (take_share("a", corpus, budget, 4, seed=1) for budget in (5, 20, None))
    assert set(small.train) < set(large.train) < set(whole.train)
    assert list(small.held_out) == list(whole.held_out) and len(whole.held_out) == 4
    assert sorted([*whole.train, *whole.held_out]) == list(range(len(corpus)))
    mix = Mix([small, large])
    assert [mix[n] for n in range(len(mix))] == [corpus[n] for n in [*small.train, *large.train]]
    with pytest.raises(PixlmError, match="budget is 5,000"):
        take_share("a", corpus, 5000, 4, seed=1)


@pytest.mark.parametrize(
    ("name", "content"), [("blocks.npy", ""), ("blocks.npy", "text"), ("corpus.json", "[]")]
)
def test_a_damaged_corpus_is_named(tmp_path, name, content):
    write_corpus(sample_texts("bo_Tibt"), Renderer(), tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(PixlmError, match=r"(?i)prepare it"):
        open_corpus(tmp_path)
