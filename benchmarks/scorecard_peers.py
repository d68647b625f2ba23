"""The scorecard's peers: what a user could train on a CPU without pixlm.

Each tries a few settings, and keeps the best on dev, or by cross-validation on train when labels are few.
A peer returns its test score and the setting that it chose.
"""

import copy
import lzma
import pickle
import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite
import regex
import torch
from scipy import sparse
from scorecard_rows import Row, Splits, score_answers, score_cosines
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd, safe_sparse_dot
from torch import Tensor, nn

from pixlm.tasks.crf_baseline import crf_features

Outcome = tuple[float, str]
# Turns texts into a matrix with a row for each.
Features = Callable[[Sequence[str]], Any]
WINDOWS = {"narrow": 3, "wide": 8}
# How often to join tokens that belong together, for scripts whose tokens are shorter than words.
JOINING_ROUNDS = {"bod": 1, "khm": 2, "mya": 1}
FEW_LABELS = 1000
TSHEG = "\u0f0b"
# A Khmer cluster or a Burmese syllable; else a word or a Tibetan syllable; else a sign other than the tsheg.
TOKEN = regex.compile(
    r"(?=\p{L})[\p{Khmer}\p{Myanmar}](?:[\u17d2\u1039]\p{L}|\p{L}\u1037?\u103a|\p{M})*"
    r"|\p{N}+|(?:[^\P{L}\p{Khmer}\p{Myanmar}]|[\p{M}\u200c\u200d])+|(?!\u0f0b)[\p{P}\p{S}]"
)


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text.lower())


def with_pairs(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def read_tokens(corpus: Path) -> list[list[str]]:
    with lzma.open(corpus, "rt", encoding="utf-8") as lines:
        return [tokens(line) for line in lines]


class Vectors:
    """fastText's skip-gram vectors, centred and normalised."""

    def __init__(self, corpus: Path, language: str, reach: str) -> None:
        from gensim.models import FastText, Phrases

        texts = read_tokens(corpus)
        self.joiners = []
        # A tagger needs a vector for each token as it is given.
        for _ in range(JOINING_ROUNDS.get(language, 0) if reach == "wide" else 0):
            self.joiners.append(Phrases(texts, scoring="npmi", threshold=0.25, min_count=10).freeze())
            texts = [self.joiners[-1][text] for text in texts]
        # gensim reads no more than 10,000 tokens of a text.
        texts = [text[start : start + 10_000] for text in texts for start in range(0, len(text), 10_000)]
        self.table = FastText(texts, sg=1, window=WINDOWS[reach], bucket=500_000, workers=1).wv
        self.centre = normalize(self.table.vectors).mean(0)
        counts = self.table.expandos["count"]
        self.weights = dict(zip(self.table.index_to_key, 1 / (1 + 1e3 * counts / counts.sum()), strict=True))

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        return normalize(normalize(np.stack([self.table[word] for word in words])) - self.centre)

    def means(self, texts: Sequence[str]) -> np.ndarray:
        """The mean vector of each text, in which frequent words count for less."""
        split = [tokens(text) for text in texts]
        for joiner in self.joiners:
            split = [joiner[words] for words in split]
        counter = TfidfVectorizer(analyzer=list, use_idf=False, norm=None)
        counts, words = counter.fit_transform(split), counter.get_feature_names_out()
        weights = np.array([self.weights.get(word, 1.0) for word in words])
        return normalize(counts @ (weights[:, None] * self.of_words(words)))


class CountVectors:
    """An SVD of the positive PMI of tokens and their pairs, within passages of 40 tokens."""

    def __init__(self, corpus: Path) -> None:
        texts = read_tokens(corpus)
        passages = [text[start : start + 40] for text in texts for start in range(0, len(text), 40)]
        self.counter = CountVectorizer(analyzer=with_pairs, binary=True, min_df=5, max_features=40_000)
        found = self.counter.fit_transform(passages).astype(np.float32)
        counts = found.sum(0).A1
        contexts = np.argsort(-counts)[:4000]
        together = (found.T @ found[:, contexts]).toarray()
        rows, columns = together.sum(1, keepdims=True).clip(1), together.sum(0)
        together *= columns.sum() / rows
        together /= columns
        left, strengths, _ = randomized_svd(np.log(together.clip(1)), 200, n_iter=2, random_state=0)
        table = normalize(left * strengths**0.5)
        self.table = normalize(table - table.mean(0)) * np.log(len(passages) / counts)[:, None]

    def means(self, texts: Sequence[str]) -> np.ndarray:
        return normalize(self.counter.transform(map(tokens, texts)) @ self.table)


def train_vectors(corpus: Path, language: str, kind: str, out: Path) -> None:
    with out.open("wb") as file:
        pickle.dump(CountVectors(corpus) if kind == "ppmi" else Vectors(corpus, language, kind), file)


def load_vectors(path: Path) -> Vectors:
    with path.open("rb") as file:
        return pickle.load(file)


def word_tfidf(longest: int, known: Sequence[str]) -> Features:
    settings = {"tokenizer": tokens, "token_pattern": None, "ngram_range": (1, longest)}
    return TfidfVectorizer(sublinear_tf=True, **settings).fit(known).transform


def character_tfidf(longest: int, known: Sequence[str]) -> Features:
    def spaced(text: str) -> str:
        return f" {text.lower()} ".replace(TSHEG, " ").replace("\u200b", "")

    settings = {"analyzer": "char", "preprocessor": spaced, "ngram_range": (1, longest)}
    return TfidfVectorizer(sublinear_tf=True, **settings).fit(known).transform


def mean_vectors(vectors: Vectors | CountVectors, known: Sequence[str]) -> Features:
    centre = vectors.means(known).mean(0)
    return lambda texts: sparse.csr_matrix(normalize(vectors.means(texts) - centre))


def on_features(
    blocks: dict[str, Callable[[Sequence[str]], Features]],
    mixes: Sequence[dict[str, float]],
    row: Row,
    splits: Splits,
) -> Outcome:
    """A linear SVM, or the cosine, on the best of several weighted `mixes` of feature `blocks`."""
    pairs = row.metric == "spearman"
    texts = {
        name: [text for each, _ in examples for text in (each if pairs else [each])]
        for name, examples in splits.items()
    }
    everything = sorted({text for split in texts.values() for text in split})
    places = {text: place for place, text in enumerate(everything)}
    computed = {name: fit(texts["train"])(everything) for name, fit in blocks.items()}

    def features(mix: dict[str, float], some: Sequence[str]) -> Any:
        rows = [places[text] for text in some]
        return sparse.hstack([computed[name][rows] * weight**0.5 for name, weight in mix.items()], "csr")

    def cosine_score(mix: dict[str, float], split: str) -> float:
        def cosines(first: Sequence[str], second: Sequence[str]) -> np.ndarray:
            return safe_sparse_dot(features(mix, first), features(mix, second).T, dense_output=True)

        return score_cosines(row, splits["train"], splits[split], cosines)

    def svm_score(setting: tuple[dict[str, float], float], split: str) -> float:
        mix, cost = setting
        svm = LinearSVC(C=cost, class_weight="balanced", dual=True, tol=1e-2, random_state=0)
        train, labels = features(mix, texts["train"]), [label for _, label in splits["train"]]
        if split == "train":
            answers = cross_val_predict(svm, train, labels, cv=KFold(5, shuffle=True, random_state=0))
        else:
            answers = svm.fit(train, labels).predict(features(mix, texts[split]))
        return score_answers(row, splits[split], answers)

    if row.kind == "embedding":
        mix = max(mixes, key=partial(cosine_score, split="dev"))
        return cosine_score(mix, "test"), str(mix)
    choose_on = "train" if len(splits["train"]) < FEW_LABELS else "dev"
    best = max(product(mixes, (0.1, 0.4, 1.6)), key=partial(svm_score, split=choose_on))
    return svm_score(best, "test"), f"{best[0]}, C={best[1]}"


def tfidf(fit: Callable[..., Features], lengths: Sequence[int], row: Row, splits: Splits) -> Outcome:
    blocks = {f"up to {length}": partial(fit, length) for length in lengths}
    return on_features(blocks, [{name: 1} for name in blocks], row, splits)


def tfidf_words(row: Row, splits: Splits, seed: int, vectors: None) -> Outcome:
    return tfidf(word_tfidf, (1, 2, 3), row, splits)


def tfidf_characters(row: Row, splits: Splits, seed: int, vectors: None) -> Outcome:
    return tfidf(character_tfidf, (3, 5), row, splits)


def vectors_alone(row: Row, splits: Splits, seed: int, vectors: Vectors) -> Outcome:
    return on_features({"vectors": partial(mean_vectors, vectors)}, [{"vectors": 1}], row, splits)


def vectors_and_tfidf(row: Row, splits: Splits, seed: int, vectors: Vectors | CountVectors) -> Outcome:
    blocks = {
        "words": partial(word_tfidf, 2),
        "short": partial(character_tfidf, 3),
        "long": partial(character_tfidf, 5),
        "vectors": partial(mean_vectors, vectors),
    }
    tfidfs = [{"short": 1}, {"long": 1}, {"words": 0.5, "long": 0.5}]
    mixes = [each | {"vectors": weight} for each in tfidfs for weight in (0.05, 0.25, 1)]
    return on_features(blocks, mixes, row, splits)


def crf(row: Row, splits: Splits, seed: int, vectors: None) -> Outcome:
    trainer = pycrfsuite.Trainer(verbose=False)
    for words, tags in splits["train"]:
        trainer.append(crf_features(words), tags)
    held_out = {name: [crf_features(words) for words, _ in splits[name]] for name in ("dev", "test")}
    scores = {}
    for l1, l2 in ((0, 0.1), (0.1, 0.01), (0.4, 0.01)):
        trainer.set_params({"c1": l1, "c2": l2, "max_iterations": 100, "feature.possible_transitions": True})
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/crf")
            with pycrfsuite.Tagger().open(f"{folder}/crf") as tagger:
                scores[f"c1={l1}, c2={l2}"] = [
                    score_answers(row, splits[name], [*map(tagger.tag, features)])
                    for name, features in held_out.items()
                ]
    best = max(scores, key=lambda setting: scores[setting][0])
    return scores[best][1], best


class BiLstmCrf(nn.Module):
    """Frozen vectors beside learned affix embeddings, a BiLSTM, and a CRF that bans stray I- tags."""

    def __init__(self, affixes: int, tags: Sequence[str]) -> None:
        super().__init__()
        self.affixes = nn.Embedding(affixes + 1, 64, padding_idx=0)
        self.affixes.weight.data *= 0.1
        self.lstm = nn.LSTM(100 + 64, 128, batch_first=True, bidirectional=True)
        self.output = nn.Linear(256, len(tags))
        # The last row holds the transitions from the start of a sentence.
        self.transitions = nn.Parameter(torch.zeros(len(tags) + 1, len(tags)))
        stray = [[new[:2] == "I-" and old[2:] != new[2:] for new in tags] for old in (*tags, "")]
        self.banned = -30.0 * torch.tensor(stray)

    def forward(self, vectors: Tensor, affixes: Tensor) -> tuple[Tensor, Tensor]:
        dropout = partial(nn.functional.dropout, training=self.training)
        if self.training:
            # Whole affixes, and all those of some words, are hidden so that the vectors are relied on.
            affixes = affixes * (torch.rand(affixes.shape) > 0.3) * (torch.rand(*affixes.shape[:2], 1) > 0.2)
        inputs = torch.cat([5 * vectors, self.affixes(affixes).sum(2)], -1)
        return self.output(dropout(self.lstm(dropout(inputs, 0.3))[0], 0.4)), self.transitions + self.banned

    def loss(self, vectors: Tensor, affixes: Tensor, tags: Tensor, real: Tensor) -> Tensor:
        emissions, transitions = self(vectors, affixes)
        previous = nn.functional.pad(tags[:, :-1], (1, 0), value=-1)
        gold = (emissions.gather(2, tags[..., None])[..., 0] + transitions[previous, tags]) * real
        first, *rest = emissions.unbind(1)
        paths, between = transitions[-1] + first, transitions[:-1]
        for place, emission in enumerate(rest, 1):
            paths = torch.where(
                real[:, place, None], (paths[..., None] + between).logsumexp(1) + emission, paths
            )
        return (paths.logsumexp(1).sum() - gold.sum()) / len(tags)

    @torch.no_grad()
    def decode(self, vectors: Tensor, affixes: Tensor) -> list[int]:
        emissions, transitions = (each.numpy() for each in self(vectors[None], affixes[None]))
        paths, origins = transitions[-1] + emissions[0, 0], []
        for emission in emissions[0, 1:]:
            steps = paths[:, None] + transitions[:-1]
            paths = steps.max(0) + emission
            origins.append(steps.argmax(0))
        best = [paths.argmax()]
        for origin in reversed(origins):
            best.append(origin[best[-1]])
        return best[::-1]


def bilstm_crf(row: Row, splits: Splits, seed: int, vectors: Vectors) -> Outcome:
    def plain(word: str) -> str:
        return word.lower().rstrip(TSHEG) or word

    def affixes_of(word: str) -> list[str]:
        return [word, *(each for size in (1, 2, 3, 4) for each in (f"<{word[:size]}", f"{word[-size:]}>"))]

    def encode(words: Sequence[str]) -> tuple[Tensor, Tensor]:
        words = [*map(plain, words)]
        affixes = [[numbers.get(affix, 0) for affix in affixes_of(word)] for word in words]
        return torch.tensor(vectors.of_words(words)), torch.tensor(affixes)

    def score(split: str) -> float:
        model.eval()
        answers = [[tags[number] for number in model.decode(*each)] for each in held_out[split]]
        return score_answers(row, splits[split], answers)

    torch.manual_seed(seed)
    train = sorted(splits["train"], key=lambda example: len(example[0]))
    known = sorted({affix for words, _ in train for word in words for affix in affixes_of(plain(word))})
    numbers = {affix: number for number, affix in enumerate(known, 1)}
    tags = sorted({tag for _, target in train for tag in target})
    held_out = {name: [encode(words) for words, _ in splits[name]] for name in ("dev", "test")}
    encoded = [
        (*encode(words), torch.tensor([*map(tags.index, target)]), torch.ones(len(words), dtype=torch.bool))
        for words, target in train
    ]
    batches = [
        [nn.utils.rnn.pad_sequence(part, True) for part in zip(*encoded[start : start + 32], strict=True)]
        for start in range(0, len(train), 32)
    ]
    model, epochs = BiLstmCrf(len(known), tags), max(15, 500 // len(batches))
    optimizer = torch.optim.Adam(model.parameters(), 8e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, epochs * len(batches))
    best, order = (-1.0, 0, model), random.Random(seed)
    for epoch in range(1, epochs + 1):
        model.train()
        for batch in order.sample(batches, len(batches)):
            optimizer.zero_grad()
            model.loss(*batch).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
            schedule.step()
        if epoch > epochs / 2 and (found := score("dev")) > best[0]:
            best = found, epoch, copy.deepcopy(model)
    _, epoch, model = best
    return score("test"), f"epoch {epoch} of {epochs}"
