"""The sample text that gflanguages ships: about 1,500 characters for each of some 750 languages."""

from importlib.metadata import version
from importlib.resources import files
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


def sample_texts(language_id: str) -> list[str]:
    """The distinct lines of running text of one language, such as `dz_Tibt`; about a dozen sentences."""
    import gflanguages

    source = files("gflanguages") / "data" / "languages" / f"{language_id}.textproto"
    if source.is_file():
        language = gflanguages.text_format.Parse(source.read_text("utf-8"), gflanguages.LanguageProto())
        if texts := _texts(language):
            return texts
    raise PixlmError(f"gflanguages has no sample text for {language_id!r}. Use an id such as dz_Tibt.")


def all_samples() -> list[LanguageSample]:
    """Every language that has sample text, in order of id."""
    import gflanguages

    languages = sorted(gflanguages.LoadLanguages().items())
    samples = (LanguageSample(key, language.name, _texts(language)) for key, language in languages)
    return [sample for sample in samples if sample.texts]


def samples_version() -> str:
    """The version of gflanguages, found without loading it."""
    return version("gflanguages")
