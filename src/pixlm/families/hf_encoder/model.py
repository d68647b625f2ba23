"""Any Hugging Face encoder behind the interface of a pixel model, so both share one loop and one scoring."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor

from pixlm.errors import PixlmError
from pixlm.nn.base import Encoded, Encoder, Kind
from pixlm.nn.devices import send
from pixlm.render.strips import Input

_CLASSES: dict[Kind, Any] = {
    "pretraining": transformers.AutoModel,
    "classification": transformers.AutoModelForSequenceClassification,
    "tagging": transformers.AutoModelForTokenClassification,
}
_HEADS: dict[str, Kind] = {"ForSequenceClassification": "classification", "ForTokenClassification": "tagging"}
_LENGTH_IF_UNSTATED = 512
# CANINE pools four characters into one, and fails on fewer.
_SHORTEST_BATCH = 8


@dataclass
class Tokens(Encoded):
    arrays: dict[str, NDArray[np.int64]]
    # Indices into the flattened batch: the first token of each word, for tagging.
    word_starts: NDArray[np.int64] | None


class TokenEncoder(Encoder):
    def __init__(self, network: Any, tokenizer: Any, kind: Kind) -> None:
        super().__init__()
        self.network, self.tokenizer, self.kind = network, tokenizer, kind
        self.width = network.config.hidden_size
        names = network.config.id2label
        self.labels = [] if kind == "pretraining" else [names[number] for number in sorted(names)]

    @property
    def max_length(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", _LENGTH_IF_UNSTATED)
        stated = self.tokenizer.model_max_length
        # RoBERTa's table has two rows that no token can use.
        return stated if stated <= positions else positions - 2

    @classmethod
    def open(cls, folder: Path, settings: dict[str, Any]) -> "TokenEncoder":
        architecture = (settings.get("architectures") or [""])[0]
        kind: Kind = next(
            (kind for suffix, kind in _HEADS.items() if architecture.endswith(suffix)), "pretraining"
        )
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            network, report = _CLASSES[kind].from_pretrained(
                folder, trust_remote_code=False, dtype="float32", output_loading_info=True
            )
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            reason = str(error).strip().splitlines()[0]
            raise PixlmError(f"{folder} is neither a PIXEL model nor a text encoder: {reason}") from None
        # Masked language models are published without the pooler.
        if absent := sorted(name for name in report["missing_keys"] if "pooler" not in name):
            raise PixlmError(f"The weights in {folder} lack {absent[0]}. Use the files of one checkpoint.")
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
            raise PixlmError(f"{folder} is not an encoder: its tokenizer lacks a CLS, SEP or padding token.")
        return cls(network, tokenizer, kind)

    def encode(self, inputs: Sequence[Input]) -> Tokens:
        rows, truncated, word_starts = [], [], []
        for item in inputs:
            if isinstance(item, list):
                words = self._word_tokens(item)
                # A character tokenizer gives the space before a word a token of its own.
                spaces = [
                    not self.tokenizer.is_fast and len(word) > 1 and word[0] == ord(" ") for word in words
                ]
                word_starts.append(np.cumsum([1, *map(len, words[:-1])]) + spaces)
                whole = [token for word in words for token in word]
                kept = whole[: self.word_capacity]
                rows.append({"input_ids": [self.tokenizer.cls_token_id, *kept, self.tokenizer.sep_token_id]})
                truncated.append(len(whole) - len(kept))
                continue
            texts = (item,) if isinstance(item, str) else item
            row = self.tokenizer(*texts, verbose=False)
            truncated.append(max(0, len(row["input_ids"]) - self.max_length))
            rows.append(
                self.tokenizer(*texts, truncation=True, max_length=self.max_length) if truncated[-1] else row
            )
        width = max(_SHORTEST_BATCH, *(len(row["input_ids"]) for row in rows))
        arrays = self.tokenizer.pad(
            rows, padding="max_length", max_length=width, padding_side="right", return_tensors="np"
        )
        unknown = (arrays["input_ids"] == self.tokenizer.unk_token_id).sum(1)
        starts = [number * width + places for number, places in enumerate(word_starts)]
        lengths = arrays["attention_mask"].sum(1)
        return Tokens(
            lengths, np.array(truncated), unknown, dict(arrays), np.concatenate(starts) if starts else None
        )

    def forward(self, tokens: Tokens) -> Tensor:
        logits = self.network(**self._on_device(tokens)).logits
        if tokens.word_starts is None:
            return logits
        return logits.flatten(0, 1)[send(tokens.word_starts, self.device)]

    def embed(self, encoded: Tokens) -> Tensor:
        tensors = self._on_device(encoded)
        mask = tensors["attention_mask"][..., None]
        return (self.network.base_model(**tensors).last_hidden_state * mask).sum(1) / mask.sum(1)

    def _on_device(self, tokens: Tokens) -> dict[str, Tensor]:
        return {name: send(array, self.device) for name, array in tokens.arrays.items()}

    def _word_tokens(self, words: list[str]) -> list[list[int]]:
        """Word by word, since character tokenizers such as CANINE's keep no word alignment."""
        spaced = self.tokenizer([f" {word}" for word in words], add_special_tokens=False, verbose=False)
        return [tokens or [self.tokenizer.unk_token_id] for tokens in spaced["input_ids"]]

    def word_lengths(self, words: list[str]) -> NDArray[np.int64]:
        return np.array([len(tokens) for tokens in self._word_tokens(words)])

    @property
    def word_capacity(self) -> int:
        return self.max_length - 2

    def for_task(self, kind: Kind, labels: list[str], max_length: int | None) -> "TokenEncoder":
        if (kind, labels) == (self.kind, self.labels):
            network = copy.deepcopy(self.network)
        else:
            config = copy.deepcopy(self.network.config)
            config.id2label = dict(enumerate(labels))
            config.label2id = {label: number for number, label in enumerate(labels)}
            network = _CLASSES[kind].from_config(config)
            # Not strict, because only some heads have a pooler.
            network.base_model.load_state_dict(self.network.base_model.state_dict(), strict=False)
        tokenizer = copy.copy(self.tokenizer)
        tokenizer.model_max_length = min(max_length or self.max_length, self.max_length)
        return TokenEncoder(network, tokenizer, kind)

    def describe(self) -> dict[str, Any]:
        return {"model_type": self.network.config.model_type, "vocabulary": len(self.tokenizer)}

    def write_files(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
