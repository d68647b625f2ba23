"""Predictions of words, tags and trees as CoNLL-U."""

from pixlm.tasks.base import Prediction


def as_conllu(prediction: Prediction, text: object, number: int) -> str:
    """The sentence's lines and the blank one after them, or nothing if it has no words."""
    words, offsets = prediction["words"], prediction.get("offsets")
    if not words:
        return ""
    unknown = ["_"] * len(words)
    tags, heads, relations = (prediction.get(key, unknown) for key in ("tags", "heads", "relations"))
    written = text if isinstance(text, str) else " ".join(words)
    lines = [f"# sent_id = {number}", f"# text = {' '.join(written.splitlines()).strip()}"]
    for place, word in enumerate(words):
        is_joined = offsets and place + 1 < len(words) and offsets[place][1] == offsets[place + 1][0]
        form, misc = word.replace("\t", " ").replace("\n", " "), "SpaceAfter=No" if is_joined else "_"
        cells = place + 1, form, "_", tags[place], "_", "_", heads[place], relations[place], "_", misc
        lines.append("\t".join(map(str, cells)))
    return "\n".join(lines) + "\n\n"
