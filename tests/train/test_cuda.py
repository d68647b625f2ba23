import pytest
import torch

import pixlm

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("start", ["units", "pixel"])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_gpu_trains_and_predicts_like_the_cpu(toy, tmp_path, start, compiled):
    options = {"start": getattr(toy, start), "steps": 10}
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
