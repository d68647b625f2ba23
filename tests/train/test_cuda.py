import numpy as np
import pytest
import torch

import pixlm
from pixlm.nn.packing import Packing
from pixlm.text.aksara import open_script

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.06), (torch.float32, 1e-3)])
def test_attention_has_the_cpus_values_and_gradients(dtype, tolerance, causal):
    torch.manual_seed(0)
    lengths = np.array([5, 1, 300, 64, 3])
    start, found = torch.randn(lengths.sum(), 3, 2, 32).to(dtype), []
    for device, kind in (("cuda", dtype), ("cpu", torch.float32)):
        rows = start.to(device, kind, copy=True).requires_grad_()
        mixed = Packing(lengths, torch.device(device), causal).attend(*rows.unbind(1), 0.0)
        mixed.sum().backward()
        found.append((mixed.detach().float().cpu(), rows.grad.float().cpu()))
    torch.testing.assert_close(*found, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_attention_drops_the_same_weights_in_both_passes(dtype):
    lengths = np.array([32, 32])
    query = key = torch.zeros(64, 1, 32, dtype=dtype, device="cuda")
    # With these values the output is the matrix of weights, whose column sums are their gradient.
    value = torch.eye(32, dtype=dtype, device="cuda").repeat(2, 1)[:, None].requires_grad_()
    weights = Packing(lengths, value.device).attend(query, key, value, 0.5)
    weights.sum().backward()
    assert (weights == 0).float().mean().item() == pytest.approx(0.5, abs=0.06)
    torch.testing.assert_close(value.grad[:, 0, 0], weights.view(2, 32, 32).sum(1).flatten())


@pytest.mark.parametrize(
    ("start", "compiled"), [("units", False), ("pixel", False), ("tiny", False), ("tiny", True)]
)
def test_a_gpu_trains_and_predicts_like_the_cpu(toy, tmp_path, start, compiled):
    options = {"start": getattr(toy, start, start), "steps": 10}
    on_cpu = pixlm.adapt(toy.corpus, tmp_path / "cpu", device="cpu", **options)
    options |= {"task": toy.topics, "finetuning": {"steps": 10}, "compile": compiled}
    on_gpu = pixlm.adapt(toy.corpus, tmp_path / "gpu", device="cuda", **options)
    expected = on_cpu["pretraining"]["best"]["loss"]
    assert on_gpu["pretraining"]["best"]["loss"] == pytest.approx(expected, rel=0.05)

    texts = ["a quiet lake", "", "old smoke " * 40]
    here, there = (pixlm.load(tmp_path / "gpu", device=name).predict(texts) for name in ("cpu", "cuda"))
    for first, second in zip(here, there, strict=True):
        assert first["scores"] == pytest.approx(second["scores"], abs=1e-2)


@pytest.mark.parametrize(
    ("start", "settings"), [("dualgpt-tiny", {"script": "javanese"}), ("glyph-tiny", {})]
)
def test_a_gpu_trains_and_generates_like_the_cpu(toy, tmp_path, start, settings):
    options = {"start": start, "model_settings": settings, "steps": 10}
    here, there = (
        pixlm.adapt(toy.corpus, tmp_path / name, device=name, **options) for name in ("cpu", "cuda")
    )
    losses = [results["pretraining"]["train_curve"][-1]["loss"] for results in (here, there)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)

    texts = ["ꦲꦏꦸ ꦩꦔꦤ꧀", "a quiet lake"]
    here, there = (pixlm.load(tmp_path / "cuda", device=name).predict(texts) for name in ("cpu", "cuda"))
    for first, second in zip(here, there, strict=True):
        assert first.get("text", first.get("label")) == second.get("text", second.get("label"))


@pytest.mark.parametrize("start", ["units", "tiny"])
@pytest.mark.parametrize("kind", ["tagging", "parsing"])
def test_a_gpu_tags_and_parses_like_the_cpu(toy, tmp_path, start, kind):
    rows = "1\t{}\t_\tADJ\t_\t_\t2\tamod\t_\t_\n2\t{}\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
    trees = tmp_path / "trees.conllu"
    trees.write_text("".join(rows.format(f"old{a}", f"lake{b}") for a in "abcdefghi" for b in "jklmnopqr"))
    pixlm.finetune(
        getattr(toy, start, start), trees, tmp_path / "run", kind=kind, steps=20, folds=1, device="cuda"
    )
    key, expected = ("tags", ["ADJ", "NOUN"]) if kind == "tagging" else ("heads", [2, 0])
    for device in ("cpu", "cuda"):
        assert pixlm.load(tmp_path / "run", device=device).predict([["olda", "lakej"]])[0][key] == expected


def test_a_gpu_trains_a_reader_and_reads_like_the_cpu(tmp_path):
    lines, out = ["aku mangan sega", "kowé tuku buku", "bapak lunga pasar"] * 7, tmp_path / "run"
    font = next(font for font in pixlm.Renderer().fonts if "Javanese" in font.name)
    options = {"model_settings": {"script": "javanese"}, "fonts": [font], "steps": 20, "dev_every": 20}
    first, *_, last = pixlm.adapt(lines, out, start="reader", device="cuda", **options)["pretraining"][
        "dev_curve"
    ]
    assert last["loss"] < first["loss"]

    renderer = pixlm.Renderer([font], font_size=14, patch_size=64, baseline=36)
    picture = renderer(open_script("javanese").to_script(lines[0])).pixels[:, :-64]
    here, there = (pixlm.load(out, device=name).network.read([picture])[0] for name in ("cpu", "cuda"))
    assert there["confidence"] == pytest.approx(here["confidence"], abs=0.05)
