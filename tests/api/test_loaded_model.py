"""A loaded model in users' code: `encode`, `save`, pickles and a plain torch loop."""

import pickle
import tempfile

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity

import pixlm

TEXTS = ["old river", "a quiet flame near the lake", "", "smoke"]


def test_encode_gives_what_sentence_transformers_users_expect(short, capsys):
    vectors = short.embed(TEXTS)
    assert vectors.shape == (4, short.get_sentence_embedding_dimension())
    assert short.encode(TEXTS, batch_size=3) == pytest.approx(vectors, abs=1e-5)
    assert short.encode(TEXTS[0]) == pytest.approx(vectors[0], abs=1e-5)
    assert short.encode([]).shape == (0, vectors.shape[1])
    assert capsys.readouterr().err == ""

    tensor = short.encode(TEXTS, normalize_embeddings=True, convert_to_tensor=True, show_progress_bar=True)
    assert "Encoding" in capsys.readouterr().err
    assert tensor.norm(dim=1).tolist() == pytest.approx([1] * 4)
    expected = cosine_similarity(vectors)
    assert (tensor @ tensor.T).numpy() == pytest.approx(expected, abs=1e-5)
    tensors = short.encode(TEXTS, convert_to_numpy=False)
    assert short.similarity(vectors, tensors).numpy() == pytest.approx(expected, abs=1e-5)
    assert short.similarity(vectors[1], tensor).numpy() == pytest.approx(expected[1:2], abs=1e-5)
    with pytest.raises(pixlm.PixlmError, match="batch_size"):
        short.encode(TEXTS, batch_size=0)


def test_save_replaces_only_its_own_files_and_only_when_asked(short, units, toy, tmp_path):
    short.save(out := tmp_path / "model")
    assert pixlm.load(out).predict(TEXTS) == short.predict(TEXTS)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(pixlm.PixlmError, match="already holds"):
        units.save(out)
    units.save(out, overwrite=True)
    assert np.array_equal(pixlm.load(out).embed(TEXTS), units.embed(TEXTS))
    assert (out / "notes.txt").read_text() == "mine"
    with pytest.raises(pixlm.PixlmError, match="something other"):
        units.save(toy.topics, overwrite=True)


def test_a_pickle_needs_no_folder_and_leaves_none(short, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(short))))
    assert list(tmp_path.iterdir()) == []
    assert twice.predict(TEXTS) == short.predict(TEXTS)


@pytest.mark.parametrize("family", ["units", "pixel"])
def test_a_plain_torch_loop_trains_the_network(toy, rows, family, tmp_path):
    torch.manual_seed(0)
    start = pixlm.load(getattr(toy, family))
    before = start.embed(TEXTS)
    model = start.with_labels(["water", "fire"])
    texts, labels = (column[:12] for column in rows["train"])
    model.predict(texts)
    network, targets = model.network, torch.tensor([model.labels.index(label) for label in labels])
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3)
    network.train()
    for _ in range(40):
        torch.nn.functional.cross_entropy(network(network.encode(texts)), targets).backward()
        optimizer.step()
        optimizer.zero_grad()
    assert network.features(network.encode(texts)).shape == (12, network.head.in_features)
    model.save(tmp_path / "model")
    for trained in (model, pixlm.load(tmp_path / "model")):
        assert [each["label"] for each in trained.predict(texts)] == labels
    assert np.array_equal(start.embed(TEXTS), before)
    assert not torch.equal(model.with_labels(model.labels).network.head.weight, network.head.weight)


def test_labels_must_be_two_or_more_and_differ(units):
    for labels in (["one"], [1, "1"]):
        with pytest.raises(pixlm.PixlmError, match="two or more different"):
            units.with_labels(labels)
