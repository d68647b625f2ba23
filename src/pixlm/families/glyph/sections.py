"""What the report of a run shows of a glyph model: its glyphs, corpora, continuations and cost."""

from typing import Any

from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.next_character import predict_next
from pixlm.families.glyph.objective import Windows
from pixlm.render.glyphs import LINE_BREAK
from pixlm.sections import ReportSection, corpus_section
from pixlm.text.paths import some
from pixlm.text.scripts import from_code_points

_SHOWN_GLYPHS, _SHEET_PIXELS, _SHOWN_GROUPS, _SHOWN_CONTINUATIONS = 96, 400, 40, 6
_COLUMNS = {
    "characters": "Characters",
    "train_sequences": "Training sequences",
    "dev_sequences": "Dev",
    "test_sequences": "Test",
    "characters_unused": "Characters unused",
    "characters_outside_vocabulary": "Outside the vocabulary",
    "characters_without_glyph": "No glyph",
}
_COSTS = {
    "parameters": ("Parameters, without the decoder", ",.0f"),
    "decoder_parameters": ("Parameters of the decoder", ",.0f"),
    "gflops": ("GFLOPs for a sequence, forward", ".4g"),
    "gflops_encoding_every_position": ("The same, if every position were encoded", ".4g"),
    "memory_megabytes": ("Memory for a whole step in float32, MB", ",.0f"),
    "samples_per_second": ("Training sequences a second", ",.1f"),
}


def report_sections(trained: GlyphModel, results: dict[str, Any], shown: Windows) -> list[ReportSection]:
    """The model continues the first few of the sequences `shown`."""
    rows = shown[:_SHOWN_CONTINUATIONS]
    half = (trained.max_length + 1) // 2
    pairs = [(from_code_points(row[:half]), from_code_points(row[half:])) for row in rows]
    predictions = predict_next(trained, [start for start, _ in pairs], half)
    continued = [
        [_visible(text) for text in (start, prediction["continuation"], rest)]
        for (start, rest), prediction in zip(pairs, predictions, strict=True)
    ]
    cost = results["cost"]
    costs = [[title, format(cost[name], form)] for name, (title, form) in _COSTS.items() if name in cost]
    return [
        *([_glyph_section(trained, results["glyphs"])] if trained.config.input == "glyphs" else []),
        corpus_section(results, _COLUMNS),
        ReportSection(
            "Continuations",
            table=[["Text", "The model's continuation", "The real continuation"], *continued],
            text_columns=3,
        ),
        ReportSection("Cost", table=[["", "Cost"], *costs]),
    ]


def _glyph_section(model: GlyphModel, survey: dict[str, Any]) -> ReportSection:
    config, shown = model.config, model.classes.characters[:_SHOWN_GLYPHS]
    kinds = {"No glyph": [item["char"] for item in survey["missing"]], "Identical": survey["identical"]}
    listed = [
        [kind, _visible(group), some([f"U+{ord(each):04X}" for each in group])]
        for kind, groups in kinds.items()
        for group in groups[:_SHOWN_GROUPS]
    ]
    fonts = some([font.path.name for font in model.fonts])
    sheet = model.glyphs.sheet(shown, max(4, _SHEET_PIXELS // (config.resolution + 1)))
    return ReportSection(
        "What the model sees",
        f"Glyphs of {config.resolution} px from {fonts}, with the top {config.crop:.0%} "
        f"kept. Characters with no glyph: {len(survey['missing']):,}. Groups that draw to the same pixels: "
        f"{len(survey['identical']):,}. results.json lists them all.",
        table=[["", "Characters", "Code points"], *listed] if listed else None,
        pictures=[(sheet, " ".join(_visible(shown)))],
    )


def _visible(text: str) -> str:
    return text.replace(LINE_BREAK, "↵").replace(" ", "␣")
