"""The command and the function, as a user meets them."""

import gzip
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import spearmanr

import pixlm
from pixlm.similarity import METRICS, atlas
from pixlm.similarity.candidates import find_languages
from pixlm.text.samples import LanguageSample, all_samples, sample_texts

LANGUAGES = ["dz_Tibt", "hi_Deva", "mr_Deva", "en_Latn", "fr_Latn", "ru_Cyrl"]
UNDRAWABLE = ["\U0010fffd\U0010fffc " * 50]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def prose(language, lines):
    generator, words = random.Random(0), " ".join(sample_texts(language)).split()
    return [" ".join(generator.choices(words, k=15)) for _ in range(lines)]


def names(result):
    return [row["name"] for row in result["languages"]]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(atlas, "user_cache_path", lambda name: tmp_path / "cache" / name)


@pytest.fixture
def target(tmp_path):
    return write(tmp_path / "mine.txt", sample_texts("bo_Tibt"))


@pytest.fixture
def folder(tmp_path):
    for language in LANGUAGES:
        write(tmp_path / "languages" / f"{language}.txt", sample_texts(language) * 2)
    return tmp_path / "languages"


@pytest.fixture
def small_atlas(monkeypatch):
    samples = [LanguageSample(key, key.upper(), sample_texts(key)) for key in LANGUAGES]
    monkeypatch.setattr(atlas, "all_samples", lambda: [*samples, LanguageSample("xx", "X", UNDRAWABLE)])


def test_json_ranks_nearest_first(cli, target, folder):
    result = cli("similar", target, folder, "--json").json
    assert names(result)[0] == "dz_Tibt"
    assert sorted(names(result)) == sorted(LANGUAGES)
    assert result == pixlm.similar(target, folder / "*.txt")
    distances = [row["distance"] for row in result["languages"]]
    assert distances == sorted(distances)
    assert all(row["interval"][0] < row["distance"] < row["interval"][1] for row in result["languages"])
    assert result["languages"][0]["rank_stability"] == 1


def test_a_target_among_the_candidates_is_counted_once(folder):
    target = folder / "dz_Tibt.txt"
    result = pixlm.similar(target, folder, metric="paper")
    values = np.array([[row[metric] for metric in METRICS] for row in result["languages"]])
    assert (names(result)[0], len(values)) == ("dz_Tibt", len(LANGUAGES))
    expected = np.linalg.norm((values - values[0]) / values.std(0), axis=1)
    assert [row["distance"] for row in result["languages"]] == pytest.approx(expected)


def test_a_copy_comes_before_a_text_that_cannot_be_told_from_it():
    lines = sample_texts("en_Latn")
    result = pixlm.similar(lines, {"almost": lines[:-1], "copy": list(lines)})
    assert [row["distance"] for row in result["languages"]] == [0, 0]
    assert names(result) == ["copy", "almost"]


def test_paper_distance_of_a_pair_depends_on_the_pair():
    near, far = (
        pixlm.similar(prose("en_Latn", 100), {"other": prose(other, 100)}, metric="paper")
        for other in ("fr_Latn", "ta_Taml")
    )
    assert near["languages"][0]["distance"] < far["languages"][0]["distance"] / 2
    assert any("41 languages" in warning for warning in near["warnings"])


@pytest.mark.parametrize("metric", ["ink", "paper"])
def test_a_small_sample_gets_a_wider_interval_and_a_warning(metric):
    candidates = {"few": prose("ru_Cyrl", 20), "many": prose("ru_Cyrl", 2000)}
    result = pixlm.similar(prose("en_Latn", 2000), candidates, metric=metric)
    widths = {row["name"]: np.ptp(row["interval"]) for row in result["languages"]}
    assert widths["few"] > widths["many"]
    assert result["warnings"][0].startswith("Small sample in few:")
    assert result["sampled"] == ["target", "many"]


def test_a_prepared_corpus_is_named_after_its_folder(tmp_path):
    write(tmp_path / "all/dzongkha/text.txt", ["text"])
    write(tmp_path / "all/dzongkha/corpus.json", ["{}"])
    for candidate in ("all", "all/dzongkha"):
        assert list(find_languages([tmp_path / candidate])[0]) == ["dzongkha"]


def test_layouts_of_candidates(tmp_path):
    def found(*candidates):
        return list(find_languages([tmp_path / candidate for candidate in candidates])[0])

    for name in ("sets/a/train.txt", "sets/a/test.txt", "sets/b/train.txt", "flat/a.txt", "flat/README.txt"):
        write(tmp_path / name, ["text"])
    (tmp_path / "flat/a.txt.gz").write_bytes(gzip.compress(b"text"))
    assert found("sets") == found("sets/*") == found("sets/a", "sets/b", "sets/a") == ["a", "b"]
    assert found("sets/*/train.txt") == ["a/train.txt", "b/train.txt"]
    assert found("flat") == ["a.txt", "a.txt.gz"]
    assert found("flat/a.txt.gz") == ["a"]

    for letter in "abcdefghij":
        write(tmp_path / f"named/aa{letter}_Latn/news.txt", ["text"])
    labels = write(tmp_path / "named/labels.txt", ["sport"])
    assert found("named/aaa_Latn") == ["aaa_Latn"]
    assert list(find_languages([tmp_path / "named"])[1]) == [labels.name]
    assert len(found("named", "named/labels.txt")) == 11


def test_what_cannot_be_drawn_is_not_ranked(cli, target, folder):
    boxes = write(folder / "boxes.txt", UNDRAWABLE)
    write(folder / "empty.txt", [])
    outcome = cli("similar", target, folder, "--json")
    assert [each["name"] for each in outcome.json["left_out"]] == ["boxes", "empty"]
    assert sorted(names(outcome.json)) == sorted(LANGUAGES)
    assert "2 left out" in outcome.err
    for arguments in ((boxes, folder), (target, boxes)):
        outcome = cli("similar", *arguments)
        assert outcome.code == 1
        assert "U+10FFFC" in outcome.err and "--font" in outcome.err


def test_wrong_script_and_zawgyi_are_flagged(target):
    result = pixlm.similar(target, {"sat_Beng": ["ᱥᱟᱱᱛᱟᱲᱤ"] * 9, "burmese": ["ျမန္မာ"] * 9})
    assert any("sat_Beng is written in Ol Chiki" in warning for warning in result["warnings"])
    assert any("Zawgyi in burmese" in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "best"], "ink or paper"),
        (["--max-characters", "0"], "--max-characters"),
        (["absent.txt"], "absent.txt"),
        (["--groups", "absent.tsv"], "absent.tsv"),
    ],
)
def test_mistakes_are_explained(cli, target, folder, arguments, message):
    outcome = cli("similar", target, folder, *arguments)
    assert outcome.code == 1
    assert message in outcome.err


def test_clusters_with_derived_and_given_groups(cli, target, folder, tmp_path):
    groups = write(tmp_path / "groups.csv", [f"{name},{name[-4:]}" for name in LANGUAGES])
    assert "such as mine" in cli("similar", target, folder, "--groups", groups).err
    write(groups, ["mine,Tibt", *groups.read_text().splitlines()])
    given = cli("similar", target, folder, "--groups", groups, "--json").json["clustering"]
    assert (given["k"], given["scores"]["ARI"]) == (4, 1)
    printed = cli("similar", target, folder, "--clusters", "--out", tmp_path / "page.html").out
    assert "against 3 groups" in printed and "PD+CG" in printed
    assert "3 known groups" in (tmp_path / "page.html").read_text("utf-8")


def test_report_keeps_names_as_text_and_is_not_overwritten(target, tmp_path):
    candidates = {f"<script>{name}": sample_texts(name) for name in LANGUAGES}
    result = pixlm.similar(target, candidates, out=tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;dz_Tibt" in page
    assert (page.count("<img"), page.count('role="img"')) == (len(LANGUAGES) + 1, 2)
    assert json.loads((tmp_path / "run/results.json").read_text("utf-8")) == result
    with pytest.raises(pixlm.PixlmError, match="--overwrite"):
        pixlm.similar(target, candidates, out=tmp_path / "run")


@pytest.mark.usefixtures("small_atlas")
def test_atlas_is_cached_and_mended(cli, target, tmp_path):
    first = cli("similar", target, "--json")
    assert names(first.json)[0] == "dz_Tibt"
    assert [each["name"] for each in first.json["left_out"]] == ["xx"]
    again = cli("similar", target, "--json")
    assert "1 of the atlas's" in first.err
    assert not any("left out" in warning for warning in first.json["warnings"])
    assert "Rendering" in first.err and "Rendering" not in again.err
    assert again.out == first.out
    (cache,) = (tmp_path / "cache/pixlm").iterdir()
    whole = cache.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", b"junk", whole[:middle], whole[:middle] + b"\xff" * 8 + whole[middle + 8 :]):
        cache.write_bytes(damaged)
        mended = cli("similar", target, "--json")
        assert "damaged" in mended.err
        assert mended.out == first.out


@pytest.mark.usefixtures("small_atlas")
def test_atlas_works_where_it_cannot_be_cached(cli, target, tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    outcome = cli("similar", target, "--json")
    assert len(outcome.json["languages"]) == len(LANGUAGES)
    assert "could not be cached" in outcome.err


def test_whole_atlas(target, tmp_path):
    result = pixlm.similar(target, out=tmp_path / "atlas.html")
    assert names(result)[0] == "bo_Tibt" and "dz_Tibt" in names(result)[:3]
    assert min(row["CP"] for row in result["languages"]) > 200
    assert len(result["languages"]) + len(result["left_out"]) == len(all_samples()) > 700
    assert (tmp_path / "atlas.html").read_text("utf-8").count("<img") == len(result["languages"]) + 1


def test_ranking_loads_no_heavy_library(target, folder):
    script = "import pixlm, sys; pixlm.similar(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, target, folder], text=True).split()
    assert not {"torch", "sklearn", "matplotlib", "scipy.stats", "scipy.cluster"} & set(loaded)


def test_ntrex_matches_table_9(shared, go_noto):
    ntrex = shared / "data/parallel/ntrex"
    result = pixlm.similar(ntrex / "bod_Tibt.txt", ntrex, metric="paper", fonts=[go_noto])
    found = {row["name"][:3]: [row[metric] for metric in METRICS] for row in result["languages"]}
    table = [line.split("\t") for line in (shared / "golden/table9.tsv").read_text().splitlines()[1:]]
    errors = [abs(found[row[1]] / np.array(row[4:8], float) - 1) for row in table if row[1] in found]
    assert len(errors) == 40
    assert np.median(errors, axis=0).max() <= 0.04


def test_ink_ranking_holds_across_corpora(shared, go_noto):
    parallel = shared / "data/parallel"
    ntrex, sib = (
        {
            row["name"]: row["distance"]
            for row in pixlm.similar(own, own.parent, fonts=[go_noto])["languages"][1:]
        }
        for own in (parallel / "ntrex/bod_Tibt.txt", parallel / "sib200/bod_Tibt")
    )
    assert next(iter(ntrex)) == next(iter(sib)) == "dzo_Tibt"
    assert spearmanr(list(ntrex.values()), [sib[name] for name in ntrex])[0] >= 0.95
