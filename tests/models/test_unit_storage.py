"""Checkpoints of the default model are small, and give the answers of the model that was saved."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors.torch import load_file

import pixlm
from pixlm import Renderer
from pixlm.checkpoint import load_checkpoint, model_identity, save_checkpoint
from pixlm.families.units import storage
from pixlm.families.units.config import UnitConfig
from pixlm.families.units.model import UnitModel
from pixlm.families.units.vectors import UnitVectors
from pixlm.nn import compression
from pixlm.nn.compression import compress, decompress
from pixlm.nn.history import History
from pixlm.tasks import get_task
from pixlm.text.seen import Seen

DTYPES = st.sampled_from(["i1", "u4", "i8", "u8", "f2", "f4"])
TEXTS = [f"the {number}th line of a text about {number % 3} rivers" for number in range(300)]


@given(arrays.arrays(DTYPES, arrays.array_shapes(min_side=0)))
def test_compression_loses_nothing(array):
    for each in (array, array.T):
        restored = decompress(compress(each))
        assert (restored.dtype, restored.shape, restored.tobytes()) == (
            each.dtype,
            each.shape,
            each.tobytes(),
        )


def test_sorted_hashes_take_little_more_than_their_information():
    hashes = np.unique(np.random.default_rng(0).integers(1 << 32, size=1 << 18, dtype=np.uint32))
    # A set of n among N has log2(e N / n) bits for each member.
    assert 8 * len(compress(hashes)) / len(hashes) < 1.03 * np.log2(np.e * 2**32 / len(hashes))


def test_a_damaged_or_enormous_frame_is_refused(monkeypatch):
    frame = compress(np.arange(1000.0))
    for damaged in (frame[:-5], frame[3:], frame[:0]):
        with pytest.raises(ValueError):
            decompress(damaged)
    monkeypatch.setattr(compression, "_MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="at most 1,000 bytes"):
        decompress(frame)


@pytest.fixture
def model():
    torch.manual_seed(0)
    renderer = Renderer(Renderer().fonts[:1], "aligned")
    model = UnitModel(UnitConfig(table_rows=4096), renderer, get_task("classification").new_head(list("abc")))
    torch.nn.init.normal_(model.units.table, std=0.02)
    model.linear.fit(
        model.text_features(model.encode(TEXTS)), np.arange(300) % 3, 3, 0, model.lexicon.passages
    )
    model.blend[:] = 0.5
    model.history = History(Seen().adding("corpus", TEXTS, running=True))
    return model.eval()


def assert_loads_as(folder, model):
    loaded = load_checkpoint(folder).eval()
    assert model_identity(loaded) == model_identity(model)
    assert torch.equal(*(each(each.encode(TEXTS[:9])) for each in (loaded, model)))
    np.testing.assert_equal(loaded.history.seen.groups, model.history.seen.groups)


def test_a_rounded_model_is_small_and_nearly_the_same_and_is_saved_exactly(model, tmp_path):
    before, table = model(model.encode(TEXTS)), model.units.table.detach().clone()
    storage.round_weights(model, frozen="table")
    assert torch.equal(model.units.table, table)
    storage.round_weights(model)
    assert 0 < (model.units.table - table).norm() < 0.02 * table.norm()
    torch.testing.assert_close(model(model.encode(TEXTS)), before, atol=0.02, rtol=0.01)
    save_checkpoint(model, tmp_path / "model")
    assert load_file(tmp_path / "model/model.safetensors")["units.table.zst"].nbytes < table.nbytes / 3
    assert_loads_as(tmp_path / "model", model)


def test_a_checkpoint_of_version_2_has_nothing_compressed_and_still_opens(model, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.setattr(storage, "_LARGE", np.inf)
        patch.setattr("pixlm.checkpoint.FORMAT_VERSION", 2)
        save_checkpoint(model, folder)
    np.savez(folder / "trained_on.npz", **model.history.seen.groups)
    assert json.loads((folder / "config.json").read_text())["pixlm_format_version"] == 2
    assert "units.table" in load_file(folder / "model.safetensors")
    assert_loads_as(folder, model)


def test_a_damaged_table_gets_a_message(model, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "compress", lambda array: compress(array)[:-5])
    save_checkpoint(model, tmp_path / "model")
    with pytest.raises(pixlm.PixlmError, match=r"\.zst in the weights .* is damaged"):
        pixlm.load(tmp_path / "model")


def test_new_vectors_take_the_scale_of_a_table_of_version_2():
    rng, keys = np.random.default_rng(0), np.arange(200, dtype=np.uint64)
    fresh, old = UnitVectors(8, 31), UnitVectors(8, 31)
    old.fill(keys[:100], rng.integers(-127, 128, (100, 8)))
    for table in (fresh, old):
        table.learn(keys[100:], rng.normal(size=(100, 8)), np.full(100, 5), 1)
    assert (np.abs(fresh.values).max(), np.abs(old.values[100:]).max()) == (31, 127)
