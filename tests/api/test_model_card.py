"""What a checkpoint's card says, and that nothing a user would share names their folders."""

import json
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

import pixlm
from pixlm.files import short_names
from pixlm.text.likely_language import likely_languages
from pixlm.text.samples import sample_texts


@pytest.fixture(scope="module")
def private(toy, tmp_path_factory):
    """A folder whose name must not spread, with a run that was given only absolute paths."""
    home = tmp_path_factory.mktemp("privatename")
    english = sample_texts("en_Latn")
    for name in ("one", "two"):
        (home / name).mkdir()
        (home / name / "news.txt").write_text("\n".join(english * 10), "utf-8")
    start, task = shutil.copytree(toy.pixel, home / "start"), shutil.copytree(toy.topics, home / "my topics")
    corpora, font = [home / "one/news.txt", home / "two/news.txt"], shutil.copy(toy.font, home)
    pixlm.adapt(corpora, home / "run", start=start, fonts=[font], task=task, steps=1, finetuning={"steps": 1})
    return home


def test_the_card_has_the_language_labels_sizes_and_scores(private):
    results = json.loads((private / "run/results.json").read_text())
    card, scores = ModelCard.load(private / "run/task/README.md"), results["after"]["test"]
    data = card.data
    assert (data.language[0], data.library_name, data.pipeline_tag) == ("en", "pixlm", "text-classification")
    assert {each.metric_type: each.metric_value for each in data.eval_results} == {
        name: round(scores[name], 2) for name in ("macro_f1", "accuracy")
    }
    assert {(each.dataset_type, each.dataset_name) for each in data.eval_results} == {
        ("my-topics", "my topics")
    }
    corpus, (low, high) = results["corpora"][0], scores["intervals"]["macro_f1"]
    for line in (
        "fire, water",
        f"| one/news.txt | {corpus['lines']:,} | {corpus['characters']:,} |",
        "| my topics | 82 | 16 | 24 |",
        f"| Macro-F1 | {scores['macro_f1']:.1f} | {low:.1f} to {high:.1f} |",
    ):
        assert line in card.text.splitlines()
    adapted = ModelCard.load(private / "run/model/README.md")
    assert (adapted.data.language, adapted.data.pipeline_tag) == (["en"], "feature-extraction")
    assert adapted.data.eval_results is None and "two/news.txt" in adapted.text


def test_scores_stay_on_the_card_only_while_the_weights_do(private, tmp_path):
    model = pixlm.load(private / "run")
    model.save(tmp_path / "same")
    assert (tmp_path / "same/README.md").read_text() == (private / "run/task/README.md").read_text()
    with torch.no_grad():
        model.network.head.bias += 1
    model.save(tmp_path / "changed")
    card = ModelCard.load(tmp_path / "changed/README.md")
    assert card.data.eval_results is None and "Macro-F1" not in card.text and "my topics" in card.text


def test_labels_stay_text_on_the_card(units, tmp_path):
    labels = ["- a", "<img src=x>", "*b*", "[c](d)", "_e_", "B-PER", "`f`", "&amp;"]
    units.with_labels(labels).save(tmp_path / "model")
    tokens = MarkdownIt().parse(ModelCard.load(tmp_path / "model/README.md").text)
    shown = [[child.content for child in token.children] for token in tokens if token.children]
    assert [", ".join(labels)] in shown


def test_reports_and_checkpoints_hold_no_absolute_path(private, toy):
    pixlm.evaluate(private / "run", private / "my topics", private / "scores")
    (private / "one/tam_Taml.txt").write_text("misnamed ཀ", "utf-8")
    (private / "empty.txt").touch()
    pixlm.check(private / "one", model=private / "run/model", out=private / "check.html")
    pixlm.prepare(private / "one", private / "prepared", skip=["language"])
    pixlm.similar(private / "one/news.txt", [private / "empty.txt", toy.corpus], out=private / "similar")
    pixlm.load(private / "run").save(private / "saved")
    files = list(filter(lambda path: path.is_file(), private.rglob("*")))
    assert sum(file.suffix == ".html" for file in files) == 3
    assert [file for file in files if private.name.encode() in file.read_bytes()] == []


def test_a_glyph_run_names_no_folder_of_its_decoder_and_has_its_scores_on_the_card(toy, tmp_path):
    from transformers import GPT2Config

    decoder, out = tmp_path / "privatename/decoder", tmp_path / "run"
    GPT2Config(n_embd=8, n_layer=1, n_head=1, n_positions=32).save_pretrained(decoder)
    settings = {"decoder": str(decoder), "pretrained": False, "input": "index"}
    results = pixlm.adapt(
        toy.corpus, out, start="glyph-tiny", model_settings=settings, fonts=[toy.font], steps=1
    )
    for name in ("results.json", "report.html", "model/config.json", "model/README.md"):
        assert "privatename" not in (out / name).read_text("utf-8")
    scores = {
        each.metric_type: each.metric_value
        for each in ModelCard.load(out / "model/README.md").data.eval_results
    }
    assert scores["perplexity"] == round(results["test"]["perplexity"], 2)


def test_corpora_are_named_by_as_little_of_their_paths_as_tells_them_apart(tmp_path):
    assert short_names([tmp_path / "a.txt", tmp_path / "b.txt"]) == ["a.txt", "b.txt"]
    assert short_names([tmp_path / "x/a.txt", tmp_path / "y/a.txt"]) == ["x/a.txt", "y/a.txt"]


@pytest.mark.parametrize(
    ("texts", "languages"),
    [
        (["ꦲꦤꦕꦫꦏ", "中文的新闻"], ["jv", "zh"]),
        (["日本語の新聞記事"], ["ja"]),
        (["xq zzkj", "123"], []),
        ([], []),
    ],
)
def test_only_a_script_that_few_languages_share_settles_the_language(texts, languages):
    assert likely_languages(texts) == languages


@pytest.mark.parametrize(
    ("name", "code"),
    {"bod_Tibt": "bo", "dzo_Tibt": "dz", "npi_Deva": "ne", "mar_Deva": "mr", "ban_Latn": "ban"}.items(),
)
def test_close_relatives_are_told_apart_in_real_text(shared, name, code):
    rows = (shared / "data/parallel/sib200" / name / "train.tsv").read_text("utf-8").splitlines()
    assert likely_languages([row.split("\t")[-1] for row in rows]) == [code]
