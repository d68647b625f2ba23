"""Pre-training reaches a task: the test words below occur in the corpus, and in no training example."""

import numpy as np
import pytest

import pixlm
from pixlm.checkpoint import load_checkpoint
from pixlm.families.units.linear_classifier import LinearClassifier

TOPICS = ["farm", "sea", "town"]
SIZES = {"hidden_size": 32, "feature_size": 48, "table_rows": 512, "near_width": 32, "topic_width": 16}
RNG = np.random.default_rng(0)
WORDS = sorted({"".join(RNG.choice([*"abcdeghkmnoprstu"], 5)) for _ in range(400)})
# For each topic: the words of the training examples, and those of the dev and test examples.
KNOWN, NEW = RNG.permutation(WORDS)[:240].reshape(2, 3, 40)
# Each topic's words follow a word of its own in the corpus, which tells a tagger their kind.
CUES = ["of", "in", "at"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pays"), np.random.default_rng(1)
    lines = [
        " ".join(f"{CUES[topic]} {word}" for word in rng.choice([*KNOWN[topic], *NEW[topic]], 60))
        for topic in rng.integers(3, size=90)
    ]
    (folder / "corpus.txt").write_text("\n".join(lines))
    for name in ("topics", "tags"):
        (folder / name).mkdir()
    for split, words in {"train": KNOWN, "dev": NEW[:, :10], "test": NEW[:, 10:]}.items():
        rows = [f"{TOPICS[topic]}\t{' '.join(rng.choice(words[topic], 4))}\n" for topic in [0, 1, 2] * 25]
        (folder / f"topics/{split}.tsv").write_text("".join(rows))
        sentences = [
            "".join(f"{rng.choice(words[topic])}\t{TOPICS[topic]}\n" for topic in rng.integers(3, size=5))
            for _ in range(60)
        ]
        (folder / f"tags/{split}.bio").write_text("\n".join(sentences))
    font = next(font for font in pixlm.Renderer().fonts if font.name.startswith("NotoSans-"))
    pixlm.adapt(folder / "corpus.txt", folder / "adapted", fonts=[font], model_settings=SIZES, steps=5)
    pixlm.adapt(folder / "corpus.txt", folder / "unadapted", fonts=[font], model_settings=SIZES, steps=0)
    return folder


@pytest.mark.parametrize("task", ["topics", "tags"])
def test_words_that_only_the_corpus_had_are_labelled_right(folder, task, tmp_path):
    before, after = (
        pixlm.finetune(folder / start, folder / task, tmp_path / start, steps=60, precision="float32")
        for start in ("unadapted", "adapted")
    )
    assert before["macro_f1"] < 55 and after["macro_f1"] > 85
    assert after["macro_f1"] > 30 + max(scores["macro_f1"] for scores in after["baselines"].values())
    # Fine-tuning leaves the counted vectors as they were, and a saved model gives the run's score.
    adapted, tuned = (load_checkpoint(path) for path in (folder / "adapted/model", tmp_path / "adapted/task"))
    assert len(tuned.lexicon.near) and np.array_equal(adapted.lexicon.near.values, tuned.lexicon.near.values)
    assert pixlm.evaluate(tmp_path / "adapted", folder / task)["macro_f1"] == after["macro_f1"]
    # The blend weighs each path, and is no worse than the weaker.
    paths = after["finetuned"]["paths"]
    assert (
        paths["test"]["both"] == after["macro_f1"] >= min(paths["test"]["network"], paths["test"]["linear"])
    )


def test_texts_on_one_topic_are_close_though_they_share_no_word(folder):
    texts = [" ".join(words[topic, :6]) for words in (KNOWN, NEW) for topic in range(3)]
    known, new = pixlm.load(folder / "adapted").embed(texts).reshape(2, 3, -1)
    np.testing.assert_allclose(np.linalg.norm(known, axis=1), 1, atol=1e-5)
    cosines = known @ new.T
    assert cosines.diagonal().min() > 0.15 + cosines[~np.eye(3, dtype=bool)].max()


def test_a_small_task_gets_enough_steps_unless_the_user_sets_a_budget(folder, tmp_path):
    steps = [
        pixlm.finetune(folder / "adapted", folder / "topics", tmp_path / name, **budget)["finetuned"]
        for name, budget in {"default": {}, "given": {"epochs": 1}}.items()
    ]
    assert [each["training"]["steps"] for each in steps] == [100, 3]


def test_a_small_task_keeps_a_network_that_is_clearly_better(folder, tmp_path, monkeypatch):
    rng, logits = np.random.default_rng(0), LinearClassifier.logits

    def with_noise(*arguments):
        exact = logits(*arguments)
        return exact + 2 * exact.std() * rng.standard_normal(exact.shape, np.float32)

    monkeypatch.setattr(LinearClassifier, "logits", with_noise)
    rows = [(" ".join(rng.choice(KNOWN[topic, :5], 4)), TOPICS[topic]) for topic in rng.integers(3, size=700)]
    task = [{"text": text, "label": label} for text, label in dict(rows).items()]
    results = pixlm.finetune(folder / "unadapted", task, tmp_path / "run", steps=60, precision="float32")
    paths = results["finetuned"]["paths"]
    assert paths["blend"][0] > 0.3 and paths["test"]["both"] > paths["test"]["linear"] + 10
