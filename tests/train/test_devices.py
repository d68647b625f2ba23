"""Each family on stand-ins for an H100, a T4 and Apple silicon. test_cuda.py needs a real GPU."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
import torch
import transformers
import yaml

import pixlm
from pixlm.checkpoint import open_model
from pixlm.nn.devices import pick_device, send
from pixlm.nn.packing import Packing
from pixlm.tasks import get_task
from pixlm.tasks.supervised import Supervised
from pixlm.text.aksara import open_script
from pixlm.text.labelled import Example
from pixlm.train import loop
from pixlm.train.settings import TrainingConfig

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXTS = ["a quiet lake", "old smoke near the river 7"]
write = open_script("javanese").to_script


def train_encoder(start, toy, out, **options):
    return pixlm.adapt(
        toy.corpus, out, start=start, steps=1, task=toy.topics, finetuning={"steps": 1}, **options
    )


def train_token_encoder(toy, out):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(toy.corpus.read_text().split()))]
    start = out.with_name("bert")
    config = transformers.BertConfig(**SIZES, intermediate_size=32, vocab_size=len(pieces))
    transformers.BertModel(config).save_pretrained(start)
    transformers.BertTokenizer(vocab={piece: at for at, piece in enumerate(pieces)}).save_pretrained(start)
    return pixlm.finetune(start, toy.tags, out, steps=1)


def train_dualgpt(toy, out):
    words = ["sega", "wong", "pasar", "tuku", "bali", "omah"]
    lines = [f"{first} {second}" for first in words for second in words]
    pairs = out.with_name("pairs.tsv")
    pairs.write_text("".join(f"{line}\t{write(line)}\n" for line in lines), "utf-8")
    sizes = SIZES | {"intermediate_size": 32, "script": "javanese", "tokenizer": "characters"}
    options = {"model_settings": sizes, "task": pairs, "finetuning": {"steps": 1}, "fit": False}
    return pixlm.adapt([f"{line} aku" for line in lines], out, start="dualgpt-tiny", steps=1, **options)


def train_glyph_model(toy, out):
    sizes = SIZES | {"encoder_width": 8, "adapter_size": 16, "sequence_length": 8}
    lines = toy.corpus.read_text().splitlines()[:60]
    return pixlm.adapt(lines, out, start="glyph-tiny", model_settings=sizes, fonts=[toy.font], steps=1)


FAMILIES = {
    "units": lambda toy, out: train_encoder(toy.units, toy, out),
    "pixel": lambda toy, out: train_encoder(toy.pixel, toy, out),
    "tiny": lambda toy, out: train_encoder("tiny", toy, out, model_settings=SIZES),
    "tokens": train_token_encoder,
    "dualgpt": train_dualgpt,
    "glyph": train_glyph_model,
}


@cache
def backends_of_operators():
    """From the table that torch is built from: each operator, and the backends that have a kernel for it."""
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {each["func"].split("(")[0]: each for each in yaml.load(table.read_text(), yaml.CSafeLoader)}
    own = {name: ", ".join(entry.get("dispatch", ["Composite"])) for name, entry in entries.items()}
    return {name: own[entry.get("structured_delegate", name)] for name, entry in entries.items()}


def lacking_kernels(operators, backend):
    table, names = backends_of_operators(), {each.name().removeprefix("aten::") for each in operators}
    # The stand-in computes attention with the CPU's own kernel, where a device would pick its own.
    names = {name for name in names & table.keys() if "_for_cpu" not in name}
    return {name for name in names if backend not in table[name] and "Composite" not in table[name]}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("name", "precision"), [("H100", "bfloat16"), ("T4", "float32"), ("M2", "float32")])
def test_each_family_trains_and_predicts_with_its_defaults(gpu, toy, tmp_path, name, precision, family):
    stand_in, out = gpu(name), tmp_path / "run"
    kind = stand_in.device.type
    results = FAMILIES[family](toy, out)
    assert json.dumps({"device": kind, "processes": 1, "precision": precision}) in json.dumps(results)

    texts = [write("tuku sega"), write("wong")] if family == "dualgpt" else TEXTS
    there, here = pixlm.load(out), pixlm.load(out, device="cpu")
    assert there.network.device.type == kind
    np.testing.assert_allclose(there.embed(texts), here.embed(texts), atol=1e-4)
    for first, second in zip(there.predict(texts), here.predict(texts), strict=True):
        assert first.pop("scores", {}) == pytest.approx(second.pop("scores", {}), abs=1e-4)
        assert first == second

    assert lacking_kernels(stand_in.operators.seen, kind.upper()) == set()
    # Only flash attention may get packed rows, since the other kernel's dropout is in doubt.
    packed = {dtype for is_packed, dtype in stand_in.attention if is_packed}
    assert packed == (
        {torch.bfloat16} if name == "H100" and family in ("pixel", "tiny", "dualgpt") else set()
    )


@pytest.mark.parametrize("name", ["H100", "M2"])
def test_a_parser_trains_and_predicts(gpu, toy, tmp_path, name):
    rows = "1\t{}\t_\tADJ\t_\t_\t2\tamod\t_\t_\n2\t{}\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
    words = TEXTS[1].split()
    (tmp_path / "trees.conllu").write_text("".join(rows.format(a, b) for a in words for b in words))
    stand_in, out = gpu(name), tmp_path / "run"
    pixlm.finetune(toy.units, tmp_path / "trees.conllu", out, kind="parsing", steps=2)
    assert pixlm.load(out).predict(TEXTS) == pixlm.load(out, device="cpu").predict(TEXTS)
    # The stand-in runs the CPU's own LSTM kernel, where a device would pick its own.
    lacking = lacking_kernels(stand_in.operators.seen, stand_in.device.type.upper())
    assert lacking <= {"mkldnn_rnn_layer", "mkldnn_rnn_layer_backward"}


def test_the_stand_in_refuses_what_a_real_device_would(gpu):
    device = gpu("M2").device
    weight = torch.ones(3, device=device, requires_grad=True)
    weight.sum().backward()
    with pytest.raises(RuntimeError, match="foreach API on mps"):
        torch.nn.utils.clip_grad_norm_([weight], 1, foreach=True)
    for mistake in (lambda: send(np.ones(3), device), lambda: weight + torch.ones(3), weight.detach().numpy):
        with pytest.raises(AssertionError):
            mistake()
    assert lacking_kernels([torch.ops.aten._flash_attention_forward_no_dropout_inplace.default], "MPS")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("name", "dtype"), [("H100", torch.bfloat16), ("T4", torch.float32)])
def test_attention_on_a_gpu_has_the_cpus_values_and_gradients(gpu, name, dtype, causal):
    stand_in, lengths = gpu(name), np.array([5, 1, 12, 3])
    torch.manual_seed(0)
    start, found = torch.randn(21, 3, 2, 8).to(dtype), []
    for device in (stand_in.device, torch.device("cpu")):
        rows = start.to(device, copy=True).requires_grad_()
        mixed = Packing(lengths, device, causal).attend(*rows.unbind(1), 0.0)
        mixed.square().sum().backward()
        found.append((mixed.detach().cpu(), rows.grad.cpu()))
    torch.testing.assert_close(*found, atol=0.1 if name == "H100" else 1e-5, rtol=0)
    assert stand_in.attention == {(name == "H100", dtype)}


def test_a_gpu_too_old_for_torch_is_passed_over_or_refused(gpu, caplog):
    gpu("V100")
    assert pick_device().type == pick_device().type == "cpu"
    assert caplog.text.count("V100 has compute capability 7.0, and this build of torch needs 7.5") == 1
    with pytest.raises(pixlm.PixlmError, match=r"older CUDA.*--device cpu"):
        pick_device("cuda")


def trainer_of(start, folder, **settings):
    model = open_model(start).with_head(get_task("classification").new_head(["a", "b"]), None)
    objective = Supervised(
        get_task("classification"),
        model,
        [Example(text, label) for text, label in zip(TEXTS, "ab", strict=True)],
        [],
    )
    # As if each example were a full block of `base`.
    objective.typical_length = 529 * 768 / model.width
    return loop.Trainer(objective, TrainingConfig(**settings), 0, None, folder / "state.pt", folder)


@pytest.mark.parametrize(("name", "blocks"), [("H100", 136), ("T4", 7), ("M2", 5)])
def test_a_micro_batch_grows_with_the_devices_memory(gpu, toy, tmp_path, name, blocks):
    gpu(name)
    assert trainer_of(toy.pixel, tmp_path, steps=1).micro_batch_size == blocks


def test_a_long_run_without_a_c_compiler_trains_uncompiled(gpu, toy, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "pixlm")
    from torch._inductor.exc import InductorError

    def compiled(*_):
        raise InductorError(RuntimeError("Failed to find C compiler."), None)

    gpu("H100")
    monkeypatch.setattr(torch, "compile", lambda *_, **__: compiled)
    trainer = trainer_of(toy.pixel, tmp_path, steps=2000, batch_size=64)
    assert "without compiling" in caplog.text
    before = trainer.model.classifier.weight.clone()
    trainer.step()
    assert not torch.equal(before, trainer.model.classifier.weight)
    with pytest.raises(pixlm.PixlmError, match=r"C compiler.*compile=false"):
        trainer_of(toy.pixel, tmp_path, steps=1, compile=True)
