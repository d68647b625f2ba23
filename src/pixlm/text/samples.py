"""The sample text that gflanguages ships: about 1,500 characters for each of some 750 languages."""

from importlib.metadata import version
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from pixlm.errors import PixlmError

# The other fields hold lists of letters, or single words cut from these.
_RUNNING_TEXT = ("styles", "tester", *(f"specimen_{size}" for size in (48, 36, 32, 21, 16)))


class LanguageSample(NamedTuple):
    """One language's lines of sample text."""

    id: str  # such as dz_Tibt
    name: str  # in English
    texts: list[str]


def _texts(language: Any) -> list[str]:
    fields = (getattr(language.sample_text, field) for field in _RUNNING_TEXT)
    lines = (line.strip() for field in fields for line in field.splitlines())
    return list(dict.fromkeys(line for line in lines if line))


def _folder() -> Traversable:
    return files("gflanguages") / "data" / "languages"


def _read(source: Traversable) -> LanguageSample:
    import gflanguages

    language = gflanguages.text_format.Parse(source.read_text("utf-8"), gflanguages.LanguageProto())
    return LanguageSample(language.id, language.name, _texts(language))


def sample_texts(language_id: str) -> list[str]:
    """The distinct lines of running text of one language, such as `dz_Tibt`; about a dozen sentences."""
    source = _folder() / f"{language_id}.textproto"
    if source.is_file() and (texts := _read(source).texts):
        return texts
    raise PixlmError(f"gflanguages has no sample text for {language_id!r}. Use an id such as dz_Tibt.")


def samples_in(script: str) -> list[LanguageSample]:
    """The languages that have sample text in one script, such as `Tibt`, in order of id."""
    sources = sorted(
        (each for each in _folder().iterdir() if each.name.endswith(f"_{script}.textproto")), key=str
    )
    return [sample for sample in map(_read, sources) if sample.texts]


def all_samples() -> list[LanguageSample]:
    """Every language that has sample text, in order of id."""
    import gflanguages

    languages = sorted(gflanguages.LoadLanguages().items())
    samples = (LanguageSample(key, language.name, _texts(language)) for key, language in languages)
    return [sample for sample in samples if sample.texts]


def samples_version() -> str:
    """The version of gflanguages, found without loading it."""
    return version("gflanguages")
