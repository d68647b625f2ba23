import json

import numpy as np
import pytest
import torch

import pixlm
from pixlm.checkpoint import save_checkpoint
from pixlm.families.glyph.analysis.attribution import attribution_maps, map_statistics, masking_gaps
from pixlm.families.glyph.analysis.confusables import find_confusables, score_confusables
from pixlm.families.glyph.analysis.letters import Alphabet, as_running_text
from pixlm.text.samples import sample_texts


@pytest.fixture(scope="module")
def saved(trained, lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed")
    for arm, model in trained.items():
        save_checkpoint(model, folder / arm / "model")
    (folder / "text.txt").write_text("\n".join(lines))
    return folder


def probability(model, case, image):
    """One case at a time, with no table and no batch."""
    vectors = model.encode_images(torch.cat([model.images(case[:-2]), image[None]]))
    return model.logits_from_vectors(vectors[None])[0, -1].softmax(0)[model.vocabulary.index(case[-1])].item()


def test_mined_cases(trained, lines):
    model = trained["glyphs"]
    letters, text = Alphabet.of(model), as_running_text(lines)
    nearest = dict(zip(letters.characters, np.array(letters.characters)[letters.look_alikes], strict=True))
    assert [nearest[each] for each in "未末土士人入"] == list("末未士土入人")
    sets = find_confusables(letters, text, 200, 8, seed=0)
    for case in sets["running"] + sets["balanced"]:
        assert case.context + case.answer in text and "\n" not in case.context[1:] and len(case.context) <= 8
    assert all(list(case.options) == [case.answer, nearest[case.answer]] for case in sets["running"])
    assert score_confusables(model, sets["balanced"], 0, 0)["by_frequency"] == 50

    settled = [case for case in sets["balanced"] if set(case.options) <= set("未末土士人入")]
    scores = score_confusables(model, settled, 0, 0)
    assert (scores["accuracy"], scores["gain"]["difference"], scores["pairs"]) == (100, 50, 3)
    assert scores["interval"][0] < 90
    assert score_confusables(model.untrained(), settled, 0, 0)["accuracy"] < 80
    running = [case for case in sets["running"] if set(case.options) <= set("未末土士人入")]
    commoner = 100 * np.mean([case.answer in "未土人" for case in running])
    assert score_confusables(model, running, 0, 0)["by_frequency"] == pytest.approx(commoner)


def test_maps_equal_finite_differences(build):
    model, cases = build("打未拉土\n").double(), ["拉土打未", "拉土", "打未拉土"]
    draw = model.images
    model.images = lambda characters: draw(characters).double()
    # Steps too small to cross a ReLU's corner need double precision, which the encoder's last line gives up.
    model.encode_images = lambda images: model.input.norm(
        model.input.projection(model.input.body(images[:, None]))
    )
    for case, found in zip(cases, attribution_maps(model, cases), strict=True):
        image, steps = model.images(case[-2])[0], 1e-7 * torch.eye(64).double().reshape(64, 8, 8)
        slopes = np.abs(
            [probability(model, case, image + d) - probability(model, case, image - d) for d in steps]
        )
        np.testing.assert_allclose(found.ravel(), slopes / slopes.sum(), atol=1e-6)


def test_gaps_blank_the_top_pixels(trained, words):
    model = trained["glyphs"]
    images = model.images([word[0] for word in words])
    # Maps that point at the most ink, with no ties.
    maps = images.numpy() + np.linspace(0, 1e-3, 64).reshape(8, 8)
    found = masking_gaps(model, words, maps, seed=0)["gaps"]["20"]
    drops = [
        probability(model, word, image)
        - probability(model, word, image * torch.tensor(own < np.sort(own.ravel())[-13]))
        for word, image, own in zip(words, images, maps, strict=True)
    ]
    assert (found["pixels"], found["top"]["value"]) == (13, pytest.approx(np.mean(drops), abs=1e-4))
    assert found["gap"]["value"] == pytest.approx(found["top"]["value"] - found["random"]["value"])
    assert found["gap"]["value"] > 0


@pytest.mark.parametrize("size", [5, 8])
def test_map_statistics_of_an_even_map_and_of_one_corner(size):
    even = map_statistics(np.full((3, size, size), 1 / size**2))
    assert [region["value"] for region in even["regions"].values()] == pytest.approx([1] * 10)
    assert even["centre_excess"]["value"] == pytest.approx(0, abs=1e-9)
    assert even["entropy"]["value"] == pytest.approx(even["even_entropy"])
    maps = np.zeros((1, size, size))
    maps[0, 0, -1] = 1
    corner = map_statistics(maps)
    halves = {name: region["value"] for name, region in corner["regions"].items() if region["value"] > 1.9}
    assert halves.keys() - {"peripheral 50%"} == {"upper half", "right half", "upper-right quadrant"}
    assert (halves["upper-right quadrant"], corner["entropy"]["value"]) == (pytest.approx(4), 0)


def test_the_command_writes_a_report(saved, tmp_path, cli):
    (tmp_path / "pairs.csv").write_text("context,candidates\n<script>拍,末/未\n拉,土/士/龘\n")
    (tmp_path / "ids.txt").write_text(
        "".join(
            f"U+{ord(each):X}\t{each}\t⿰{'扌' if each in '打拍拉' else '氵'}丁\n" for each in "打拍拉河湖海"
        )
    )
    out = tmp_path / "out"
    options = ["--text", saved / "text.txt", "--cases", 40, "--out", out]
    more = ["--confusable", tmp_path / "pairs.csv", "--structures", tmp_path / "ids.txt", "--json"]
    results = cli("analyze", saved / "glyphs", *options, *more).json
    assert results == json.loads((out / "results.json").read_text())
    assert list(results["geometry"]) == ["radical", "component", "look-alike"]
    assert results["geometry"]["component"]["pixels"]["cosine"]["difference"]["value"] > 0
    assert results["summary"]["confusable_given"] == 100
    assert results["summary"]["radical_cosine"] != results["summary"]["radical_untrained_cosine"]
    assert all(np.isfinite(value) for value in results["summary"].values())
    assert results["confusables"]["given"]["cases"][1]["probabilities"]["龘"] is None
    page = (out / "report.html").read_text()
    assert (page.count(' src="data:image/png'), page.count('srcset="data:image/png')) == (3, 3)
    assert "<script>" not in page and "&lt;script&gt;" in page

    assert "--overwrite" in cli("analyze", saved / "index", *options).err
    assert "balanced pairs" in cli("analyze", saved / "index", *options, "--overwrite").out
    assert json.loads((out / "results.json").read_text())["attribution"] is None
    assert not (out / "attribution.png").exists()


def test_with_no_options_it_finds_sample_text(build, saved, tmp_path):
    characters = "".join(dict.fromkeys("".join(sample_texts("zh_Hans"))))
    save_checkpoint(build(characters), tmp_path / "model")
    results = pixlm.analyze(tmp_path / "model", cases=8)
    assert "Chinese" in results["text"]["sample"]
    assert (results["confusables"]["running"]["items"], results["attribution"]["items"]) == (8, 2)
    points = np.array(results["pca"]["trained"]["points"])
    assert points.var(0)[0] / points.var(0)[1] == pytest.approx(
        np.divide(*results["pca"]["trained"]["variance"]), rel=0.01
    )

    results = pixlm.analyze(saved / "glyphs")
    assert results["geometry"] and (results["text"], results["confusables"]) == (None, {})


def test_refusals(saved, toy, cli):
    for arguments, message in (
        ([toy.pixel], "not a glyph model"),
        ([saved / "glyphs", "--out", saved / "index", "--overwrite"], "other than a pixlm run"),
        ([saved / "glyphs", "--cases", 0], "--cases"),
        ([saved / "glyphs", "--structures", saved / "text.txt"], "no radicals"),
    ):
        outcome = cli("analyze", *arguments)
        assert outcome.code == 1 and message in outcome.err
