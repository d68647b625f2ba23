"""The text side of DualGPT: grapheme, character and BPE tokenizers behind one interface."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from pixlm import hub
from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, read_json, write_json, write_text
from pixlm.text.aksara import Script, open_script
from pixlm.text.tokenizer_trimming import trim_bpe

KINDS = ("grapheme", "characters", "bpe")
TOKENIZER_FILE = "tokenizer.json"
SETTINGS_FILE = "pixlm_tokenizer.json"
BPE_SIZE = 2048
_HUB_SETTINGS = ("special_tokens_map.json", "tokenizer_config.json")
_SPECIAL = _UNKNOWN, _BOS, _EOS = "<unk>", "<s>", "</s>"  # with Llama's ids
_BATCH_LINES = 4096


class Tokenizer:
    """Converts Latin text to token ids and back. Get one from `make_tokenizer` or `load`."""

    def __init__(
        self,
        kind: str,
        inner: tokenizers.Tokenizer,
        bos: str = _BOS,
        eos: str = _EOS,
        script: Script | None = None,
    ) -> None:
        inner.no_padding()
        inner.no_truncation()
        inner.add_special_tokens([token for token in (bos, eos) if inner.token_to_id(token) is None])
        inner.encode_special_tokens = True  # "</s>" in a user's text is text
        self.kind, self.script, self._inner, self._bos_eos = kind, script, inner, (bos, eos)
        self.vocabulary: dict[str, int] = inner.get_vocab()
        self.size = max(self.vocabulary.values()) + 1
        self.bos, self.eos = self.vocabulary[bos], self.vocabulary[eos]
        self.unknown: int | None = self.vocabulary.get(getattr(inner.model, "unk_token", None) or "")
        if isinstance(inner.model, models.Unigram):
            self.unknown = json.loads(inner.to_str())["model"]["unk_id"]
        special = {number for number, added in inner.get_added_tokens_decoder().items() if added.special}
        self.special = special | {self.bos, self.eos} | ({self.unknown} - {None})

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenizer, (self.kind, self._inner, *self._bos_eos, self.script)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with no special tokens added."""
        if self.kind in ("grapheme", "characters"):
            # For text that is already split, a dict lookup is several times faster than the library.
            unknown = repeat(self.vocabulary[_UNKNOWN])
            return [list(map(self.vocabulary.get, _pieces(text, self.script), unknown)) for text in texts]
        return [
            encoding.ids
            for batch in batches(texts)
            for encoding in self._inner.encode_batch_fast(batch, add_special_tokens=False)
        ]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """The text of each row of ids, without special and unknown tokens."""
        return self._inner.decode_batch([[each for each in row if each not in self.special] for row in rows])

    def extended(self, lines: Sequence[str]) -> "Tokenizer":
        """A copy that also has the new characters or graphemes in these lines. Existing ids are kept."""
        if self.kind not in ("grapheme", "characters"):
            return self
        return _learn_pieces(
            self.kind, lines, self.script, sorted(self.vocabulary, key=self.vocabulary.__getitem__)
        )

    def trimmed(self, lines: Iterable[str]) -> "Tokenizer":
        """A BPE pruned to the tokens that these lines use. They split as before; other text still encodes."""
        if self.kind != "bpe":
            return self
        used = {self.bos, self.eos, self.unknown}
        for batch in batches(lines):
            used.update(chain.from_iterable(self.encode(batch)))
        tokens = {token for token, number in self.vocabulary.items() if number in used}
        described = trim_bpe(json.loads(self._inner.to_str()), tokens)
        return Tokenizer(self.kind, tokenizers.Tokenizer.from_str(json.dumps(described)), *self._bos_eos)

    @cached_property
    def digest(self) -> str:
        """Equal for tokenizers with the same tokens, ids and rules, wherever they are kept."""
        rules = replace(self.script.table, font="") if self.script else None
        return hashlib.sha256(repr((self._inner.to_str(), self._bos_eos, rules)).encode()).hexdigest()

    def save(self, folder: PathLike) -> None:
        script = self.script.save(folder) if self.script else None
        write_text(Path(folder, TOKENIZER_FILE), self._inner.to_str())
        bos, eos = self._bos_eos
        write_json(Path(folder, SETTINGS_FILE), {"kind": self.kind, "bos": bos, "eos": eos, "script": script})

    @staticmethod
    def load(folder: PathLike) -> "Tokenizer":
        """Open what `save` wrote, or any folder with a Hugging Face tokenizer.json."""
        folder = Path(folder)
        inner = _read_inner(folder / TOKENIZER_FILE)
        if not (folder / SETTINGS_FILE).exists():
            return Tokenizer(type(inner.model).__name__.lower(), inner, *_declared_bos_eos(folder))
        match read_json(folder / SETTINGS_FILE):
            case {"kind": str(kind), "bos": str(bos), "eos": str(eos), "script": str() | None as name}:
                script = open_script(folder / name if name.endswith(".toml") else name) if name else None
                return Tokenizer(kind, inner, bos, eos, script)
        raise PixlmError(f"{folder / SETTINGS_FILE} is damaged. Restore it, or make the tokenizer again.")


def make_tokenizer(
    name: PathLike, lines: Sequence[str], script: Script | None = None, size: int | None = None
) -> Tokenizer:
    """Train one of `KINDS` on Latin lines, or open a folder or hub id. `size` limits a new BPE."""
    name = expand_home(name)
    if name == "bpe":
        return _learn_bpe(lines, BPE_SIZE if size is None else size)
    if name == "characters":
        return _learn_pieces("characters", lines, None)
    if name == "grapheme":
        if script is None:
            raise PixlmError("The grapheme tokenizer needs a script. Name one, such as javanese.")
        return _learn_pieces("grapheme", lines, script)
    if Path(name).is_dir():
        return Tokenizer.load(name)
    if hub.is_hub_id(name):
        return Tokenizer.load(
            hub.fetch(str(name), allow_patterns=[TOKENIZER_FILE, SETTINGS_FILE, *_HUB_SETTINGS, "key_map.*"])
        )
    raise PixlmError(
        f"There is no tokenizer {str(name)!r}. Choose {', '.join(KINDS)}, a folder that holds "
        f"{TOKENIZER_FILE}, or a hub id."
    )


def batches(lines: Iterable[str]) -> Iterator[list[str]]:
    """A few lines at a time, since the library's encodings are far larger than their ids."""
    rest = iter(lines)
    while batch := list(islice(rest, _BATCH_LINES)):
        yield batch


def _pieces(text: str, script: Script | None) -> Iterable[str]:
    return script.graphemes(text) if script else text


def _learn_pieces(
    kind: str, lines: Sequence[str], script: Script | None, known: Sequence[str] = _SPECIAL
) -> Tokenizer:
    counts = Counter(chain.from_iterable(_pieces(line, script) for line in lines))
    tokens = [*known, *sorted(counts.keys() - known, key=lambda piece: (-counts[piece], piece))]
    inner = tokenizers.Tokenizer(models.WordLevel({token: at for at, token in enumerate(tokens)}, _UNKNOWN))
    if script is None:
        inner.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    inner.decoder = decoders.Fuse()
    inner.add_special_tokens(list(_SPECIAL))
    return Tokenizer(kind, inner, script=script)


def _learn_bpe(lines: Sequence[str], size: int) -> Tokenizer:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    if size < (least := len(alphabet) + len(_SPECIAL)):
        raise PixlmError(f"A BPE needs {least} tokens for bytes, BOS, EOS and UNK. Choose a larger size.")
    inner = tokenizers.Tokenizer(models.BPE())
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=list(_SPECIAL), initial_alphabet=alphabet, show_progress=False
    )
    inner.train_from_iterator(lines, trainer)
    return Tokenizer("bpe", inner)


def _read_inner(path: Path) -> tokenizers.Tokenizer:
    if not path.is_file():
        raise PixlmError(
            f"{path.parent} has no {TOKENIZER_FILE}. Name a tokenizer that has one; transformers' "
            "save_pretrained writes it for older kinds."
        )
    try:
        return tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:  # the library has no exception class of its own
        raise PixlmError(f"{path} is not a tokenizer ({error}). Restore it, or name another.") from None


def _declared_bos_eos(folder: Path) -> tuple[str, str]:
    """The BOS and EOS tokens that a hub tokenizer's settings name, and otherwise Llama's."""
    tokens = {"bos_token": _BOS, "eos_token": _EOS}
    for settings in (read_json(folder / name) for name in _HUB_SETTINGS if (folder / name).exists()):
        for key in tokens:
            match settings.get(key) if isinstance(settings, dict) else None:
                case str(token) | {"content": str(token)} if token:
                    tokens[key] = token
    return tokens["bos_token"], tokens["eos_token"]
