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
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.families.base import stored_head
from pixlm.nn.base import Encoded
from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, HeadSpec
from pixlm.nn.weight_files import ModelFiles
from pixlm.render.strips import Input

# By the level of the head. These classes add each architecture's own pooling and dropout.
_NETWORKS: dict[str | None, Any] = {
    None: transformers.AutoModel,
    "text": transformers.AutoModelForSequenceClassification,
    "word": transformers.AutoModelForTokenClassification,
}
# For the weights of a head that have no place in the architecture's own output layer.
_HEAD_FILE = "head.safetensors"
_LENGTH_IF_UNSTATED = 512
# CANINE pools four characters into one, and fails on fewer.
_SHORTEST_BATCH = 8


@dataclass
class Tokens(Encoded):
    """A padded batch, as the tokenizer's arrays."""

    arrays: dict[str, NDArray[np.int64]]
    # Indices into the flattened batch: the first token of each word, for tagging.
    word_starts: NDArray[np.int64] | None


class TokenEncoder(Encoder):
    """A transformers network whose output layer is replaced by a task's head, and put back on saving."""

    family, length_unit, missing_name = "hf_encoder", "tokens", "unknown tokens"

    def __init__(self, network: Any, tokenizer: Any, spec: HeadSpec | None) -> None:
        super().__init__(spec)
        self.network, self.tokenizer, self.width = network, tokenizer, network.config.hidden_size
        # The names in the published format of those weights of the head that fit the output layer.
        self._published: dict[str, str] = {}
        if spec:
            inner = set(network.base_model.modules())
            name, layer = [
                (name, each)
                for name, each in network.named_modules()
                if isinstance(each, nn.Linear) and each not in inner
            ][-1]
            self.head = spec.build(layer.in_features)
            bypass = nn.Identity()
            if isinstance(self.head, nn.Linear) and self.head.weight.shape == layer.weight.shape:
                self.head.load_state_dict(layer.state_dict(), strict=False)
                self._published = {key: f"{name}.{key}" for key in layer.state_dict()}
                # The network lists them too, so that they keep their published names and order in training.
                for key in self._published:
                    bypass.register_parameter(key, getattr(self.head, key))
            network.set_submodule(name, bypass)
            self.register_load_state_dict_pre_hook(_add_head_names)

    @property
    def max_length(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", _LENGTH_IF_UNSTATED)
        stated = self.tokenizer.model_max_length
        # RoBERTa's table has two rows that no token can use.
        return stated if stated <= positions else positions - 2

    @classmethod
    def open(cls, files: ModelFiles) -> "TokenEncoder":
        folder, spec = files.folder, stored_head(files)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            network, report = _NETWORKS[spec.module.level if spec else None].from_pretrained(
                folder, trust_remote_code=False, dtype="float32", output_loading_info=True
            )
            own = load_file(folder / _HEAD_FILE) if (folder / _HEAD_FILE).exists() else {}
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            reason = str(error).strip().splitlines()[0]
            raise PixlmError(f"{folder} is neither a PIXEL model nor a text encoder: {reason}") from None
        model = cls(network, tokenizer, spec)
        # Masked language models are published without the pooler.
        needed = {
            name for name in (*network.state_dict(), *model._published.values()) if "pooler" not in name
        }
        if absent := needed.intersection(report["missing_keys"]):
            raise PixlmError(f"The weights in {folder} lack {min(absent)}. Use the files of one checkpoint.")
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
            raise PixlmError(f"{folder} is not an encoder: its tokenizer lacks a CLS, SEP or padding token.")
        if spec:
            state = model.head.state_dict()
            model.head.load_state_dict(
                files.matched(own | {key: state[key] for key in model._published}, state)
            )
        return model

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

    def features(self, tokens: Tokens) -> Tensor:
        features = self.network(**self._on_device(tokens)).logits
        if tokens.word_starts is None:
            return features
        return features.flatten(0, 1)[send(tokens.word_starts, self.device)]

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

    def with_head(self, spec: HeadSpec, max_length: int | None = None) -> "TokenEncoder":
        tokenizer = copy.copy(self.tokenizer)
        tokenizer.model_max_length = min(max_length or self.max_length, self.max_length)
        if spec == self.spec:
            return copy.deepcopy(self, {id(self.tokenizer): tokenizer})
        config = copy.deepcopy(self.network.config)
        config.problem_type = spec.module.problem_type
        config.id2label = dict(enumerate(spec.labels))
        config.label2id = {label: number for number, label in enumerate(spec.labels)}
        network = _NETWORKS[spec.module.level].from_config(config)
        # Not strict, because only some heads have a pooler.
        network.base_model.load_state_dict(self.network.base_model.state_dict(), strict=False)
        return TokenEncoder(network, tokenizer, spec)

    def describe(self) -> dict[str, Any]:
        return {"model_type": self.network.config.model_type, "vocabulary": len(self.tokenizer)}

    def write_files(self, folder: Path) -> None:
        head = self.head.state_dict() if self.spec else {}
        published = {name: head.pop(key) for key, name in self._published.items()}
        self.network.save_pretrained(folder, state_dict=self.network.state_dict() | published)
        if head:
            (folder / _HEAD_FILE).write_bytes(save(head))
        self.tokenizer.save_pretrained(folder)


def _add_head_names(model: TokenEncoder, state: dict[str, Tensor], *_: Any) -> None:
    """The training state of 0.2.0 has the head's weights under their published names alone."""
    for key, name in model._published.items():
        state.setdefault(f"head.{key}", state[f"network.{name}"])
