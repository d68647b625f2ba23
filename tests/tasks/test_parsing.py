"""Dependency parsing: the decoder, the scores, the head, the baseline, and every command."""

import json
from itertools import product

import conllu
import numpy as np
import pytest
import torch

import pixlm
from pixlm.checkpoint import load_checkpoint
from pixlm.nn.trees import best_tree, zero_at_root
from pixlm.tasks import get_task
from pixlm.tasks.parsing import MOST_WORDS
from pixlm.tasks.supervised import Supervised
from pixlm.text.examples import Example, Tree
from pixlm.train.loop import Trainer
from pixlm.train.settings import TrainingConfig

TASK = get_task("parsing")
NOUNS, VERBS, ADJECTIVES = ["river", "lake", "flame", "smoke"], ["meets", "hides"], ["old", "quiet"]
SMALL = {"lstm_size": 16, "arc_size": 16, "relation_size": 8, "dropout": 0.1}
SENTENCE = ["old", "river", "hides", "smoke", "."]


def is_tree(heads):
    """Whether walking down from the one root reaches every word."""
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return heads.count(0) == 1 and len(reached) == len(heads) + 1


def as_conllu(words, tree):
    rows = enumerate(zip(words, *tree, strict=True), 1)
    return (
        "".join(f"{n}\t{w}\t_\t{tag}\t_\t_\t{head}\t{name}\t_\t_\n" for n, (w, head, name, tag) in rows)
        + "\n"
    )


def toy_sentence(rng):
    """A subject, a verb and an object, with up to three adjectives before each noun."""
    first, second = rng.integers(4, size=2).tolist()
    verb, end = first + 2, first + second + 3
    rows = [
        *[(ADJECTIVES, verb - 1, "amod", "ADJ")] * first,
        (NOUNS, verb, "nsubj:cause", "NOUN"),
        (VERBS, 0, "root", "VERB"),
        *[(ADJECTIVES, end, "amod", "ADJ")] * second,
        (NOUNS, verb, "obj", "NOUN"),
        (["."], verb, "punct", "PUNCT"),
    ]
    choices, *tree = map(list, zip(*rows, strict=True))
    return Example([str(rng.choice(words)) for words in choices], Tree(*tree))


@pytest.fixture(scope="module", autouse=True)
def small_head():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(TASK), "head_settings", TASK.head_settings | SMALL)
        yield


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("treebank"), np.random.default_rng(0)
    for split, size in {"train": 60, "dev": 6, "test": 12}.items():
        (folder / f"{split}.conllu").write_text("".join(as_conllu(*toy_sentence(rng)) for _ in range(size)))
    return folder


@pytest.fixture(scope="module")
def trained(toy, treebank, tmp_path_factory):
    out = tmp_path_factory.mktemp("parser")
    return out, pixlm.finetune(toy.units, treebank, out, kind="parsing", steps=70, learning_rate=0.02)


@pytest.mark.parametrize("size", range(1, 6))
def test_the_decoder_finds_the_best_of_all_trees_with_one_root(size):
    rng = np.random.default_rng(size)
    trees = [heads for heads in product(range(size + 1), repeat=size) if is_tree(heads)]
    assert len(trees) == size ** (size - 1)
    columns = np.array([[head - 1 if head else word for word, head in enumerate(heads)] for heads in trees])
    for trial in range(200):
        # With ties, and with every word preferring to be the root.
        scores = rng.normal(size=(size, size)).round(trial % 3 * 4) + trial % 2 * 5 * np.eye(size)
        found = best_tree(scores)
        assert is_tree(zero_at_root(found))
        assert scores[range(size), found].sum() == pytest.approx(scores[range(size), columns].sum(1).max())


def test_the_decoder_gives_a_tree_for_a_long_sentence_and_for_scores_that_are_not_numbers():
    for scores in (np.random.default_rng(0).normal(size=(200, 200)), np.full((5, 5), np.nan)):
        assert is_tree(zero_at_root(best_tree(scores)))


def test_scores_count_punctuation_and_ignore_subtypes():
    gold = [Tree([2, 0, 2, 2], ["nmod:poss", "root", "obj", "punct"], ["X"] * 4), Tree([0], ["root"], ["X"])]
    guess = [Tree([2, 0, 2, 3], ["nmod:tmod", "root", "obl", "punct"], ["Y"] * 4), gold[1]]
    scores = TASK.score(gold, guess, ())
    assert (scores["uas"], scores["las"]) == (80, 60)


def test_scores_equal_the_f1_of_the_sets_of_arcs_in_conllu_files():
    rng, names = np.random.default_rng(0), ["obj", "nmod", "nmod:poss", "nmod:a:b", "punct"]
    sizes = rng.integers(1, 7, 40)

    def random_tree(size):
        heads = zero_at_root(best_tree(rng.normal(size=(size, size))))
        return Tree(heads, rng.choice(names, size).tolist(), ["X"] * size)

    def arcs(trees, labelled):
        sentences = conllu.parse("".join(as_conllu(tree.upos, tree) for tree in trees))
        return {
            (number, word["id"], word["head"], labelled and word["deprel"].split(":")[0])
            for number, sentence in enumerate(sentences)
            for word in sentence
        }

    gold, guess = ([random_tree(size) for size in sizes] for _ in range(2))
    scores = TASK.score(gold, guess, ())
    for metric, labelled in {"uas": False, "las": True}.items():
        right, found = arcs(gold, labelled), arcs(guess, labelled)
        assert scores[metric] == pytest.approx(200 * len(right & found) / (len(right) + len(found)))
    # A study reads the trees back from JSON.
    assert TASK.resample(*json.loads(json.dumps([gold, guess])), ())[0] == scores["las"]


def test_a_parser_and_its_baseline_learn_a_grammar(trained, treebank):
    out, results = trained
    assert (results["task"]["kind"], results["metric"]) == ("parsing", "las")
    assert results["las"] > 95 and results["baselines"]["perceptron"]["las"] > 95
    assert pixlm.evaluate(out, treebank)["las"] == results["las"]
    report = (out / "report.html").read_text()
    assert "UAS" in report and "nsubj" in report
    assert "A parsing model" in (out / "task" / "README.md").read_text()


def test_predict_gives_a_tree_for_each_sentence(trained, cli):
    found, empty, lone = pixlm.load(trained[0]).predict([SENTENCE, "", "river"])
    assert found == {
        "words": SENTENCE,
        "heads": [2, 3, 0, 3, 3],
        "relations": ["amod", "nsubj:cause", "root", "obj", "punct"],
        "tags": ["ADJ", "NOUN", "VERB", "NOUN", "PUNCT"],
    }
    assert (empty["heads"], lone["heads"], lone["relations"]) == ([], [0], ["root"])
    assert cli("predict", trained[0], " ".join(SENTENCE)).out.startswith("old/2/amod river/3/nsubj:cause ")


def test_the_conllu_library_reads_the_trees_of_raw_text(trained, cli):
    printed = cli("predict", trained[0], "old river hides smoke.", "lake meets flame.", "--format", "conllu")
    first, second = conllu.parse(printed.out)
    assert [(word["form"], word["head"]) for word in first] == [*zip(SENTENCE, [2, 3, 0, 3, 3], strict=True)]
    root = second.to_tree()
    assert (root.token["form"], root.token["upos"]) == ("meets", "VERB")
    assert [child.token["deprel"] for child in root.children] == ["nsubj:cause", "obj", "punct"]


def test_the_other_sentences_of_a_batch_change_no_score(trained):
    head, counts = load_checkpoint(trained[0]).head.eval(), np.array([3, 9, 1, 5])
    features = torch.randn(counts.sum(), 48, generator=torch.Generator().manual_seed(0))
    together = head(features, counts)
    for rows in torch.arange(counts.sum()).split(counts.tolist()):
        alone = head(features[rows], np.array([len(rows)]))
        expected = torch.nn.functional.pad(alone.arcs.softmax(1), (0, 9 - len(rows)))
        torch.testing.assert_close(together.arcs[rows].softmax(1), expected)
        for name in ("tags", "as_dependent", "as_head"):
            torch.testing.assert_close(getattr(together, name)[rows], getattr(alone, name), atol=1e-4, rtol=0)


def test_a_sentence_past_the_limit_is_refused(trained):
    with pytest.raises(pixlm.PixlmError, match=r"1,001 words.*Split"):
        pixlm.load(trained[0]).predict([["river"] * (MOST_WORDS + 1)])


@pytest.mark.parametrize(("start", "length"), [("pixel", 20), ("bert", 9)])
def test_other_encoders_parse_and_count_the_sentences_that_do_not_fit(
    toy, treebank, tmp_path, caplog, start, length
):
    if start == "bert":
        from transformers import BertConfig, BertModel, BertTokenizer

        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *NOUNS, *VERBS, *ADJECTIVES]
        BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(tmp_path / start)
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / start)
    folder, out = toy.pixel if start == "pixel" else tmp_path / start, tmp_path / "run"
    results = pixlm.finetune(folder, treebank, out, kind="parsing", steps=2, max_length=length)
    training, test = results["finetuned"]["training"], results["finetuned"]["test"]
    assert f"Left out {results['task']['sizes']['train'] - training['examples']} training" in caplog.text
    assert 0 < test["parsed_in_pieces"] < test["items"]
    assert pixlm.evaluate(out, treebank)["las"] == results["las"]
    (found,) = pixlm.load(out).predict([SENTENCE * 4])
    assert is_tree(found["heads"]) and len(found["heads"]) == 20
    assert found["relations"].count("dep") == found["pieces"] - 1 > 0


@pytest.mark.parametrize(("tag", "is_kept"), [("NOUN", True), ("DET", False)])
def test_further_tuning_keeps_the_head_unless_there_is_a_new_tag(trained, treebank, tmp_path, tag, is_kept):
    (other := tmp_path / "other").mkdir()
    for path in treebank.iterdir():
        (other / path.name).write_text(path.read_text().replace("ADJ", tag))
    results = pixlm.finetune(trained[0], other, tmp_path / "run", kind="parsing", steps=1)
    assert (results["las"] > 95) == is_kept and tag in load_checkpoint(tmp_path / "run").head.tags


def test_a_study_adapts_and_compares_parsers(toy, treebank, tmp_path):
    (tmp_path / "recipe.toml").write_text(f"""
        seeds = [0]
        pretraining = {{ steps = 1 }}
        finetuning = {{ steps = 1 }}
        corpora.text = "{toy.corpus}"
        tasks.trees = {{ path = "{treebank}", kind = "parsing" }}
        conditions.plain = {{ start = "{toy.units}" }}
        conditions.adapted = {{ start = "{toy.units}", corpora = {{ text = "all" }} }}
    """)
    results = pixlm.study(tmp_path / "recipe.toml", tmp_path / "study")
    cell = results["conditions"]["adapted"]["trees"]
    assert not results["failures"] and (cell["metric"], cell["paired"]["over"]) == ("las", "items")


def test_adapt_compares_the_parsers_before_and_after(toy, treebank, tmp_path):
    given = {"task": treebank, "kind": "parsing", "finetuning": {"steps": 1}}
    results = pixlm.adapt(toy.corpus, tmp_path, start=toy.units, steps=1, **given)
    assert results["gain"]["difference"] == pytest.approx(results["las"] - results["before"]["test"]["las"])


def test_the_head_may_learn_at_a_rate_of_its_own(trained, tmp_path):
    model = load_checkpoint(trained[0])
    objective = Supervised(TASK, model, [toy_sentence(np.random.default_rng(0))], [])
    settings = TrainingConfig(steps=1, learning_rate=1e-3, head_learning_rate=0.1, weight_decay=0)
    weights = model.context.top.weight, model.head.roles.weight
    before = [each.clone() for each in weights]
    Trainer(objective, settings, 0, "cpu", tmp_path / "state.pt", tmp_path).step()
    # Adam's first step moves a weight by the learning rate.
    moved = [(new - old).abs().max().item() for new, old in zip(weights, before, strict=True)]
    assert moved == pytest.approx([1e-3, 0.1], rel=0.02)
