"""The settings by which `tiny` and `small` differ from the published PIXEL."""

from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import pixlm
from pixlm.checkpoint import load_checkpoint, open_model
from pixlm.families.pixel.finetune import with_choices
from pixlm.families.pixel.pretrain import Reconstruction, pixel_loss, span_mask
from pixlm.nn.packing import Packing
from pixlm.nn.transformer import Block
from pixlm.tasks import get_task
from pixlm.tasks.supervised import Supervised
from pixlm.text.labelled import Example
from pixlm.text.samples import sample_texts

SMALL = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48, "stem_size": 64}


def masked(model, texts):
    return Reconstruction(model, []).mask(texts, [np.random.default_rng(0) for _ in texts]).inputs


def test_the_stem_whitens_as_scikit_learn_does_but_for_its_floor():
    from sklearn.decomposition import PCA

    model, texts = open_model("tiny", settings=SMALL), sample_texts("bo_Tibt")
    model.fit_stem(len(texts), texts.__getitem__)
    ink, stem = 1 - model.encode(texts).patches.reshape(-1, 256) / 255, model.encoder.stem
    ours, pca = (ink - stem.mean.numpy()) @ stem.whitening.numpy(), PCA(5, whiten=True, svd_solver="full")
    theirs = pca.fit_transform(ink)
    np.testing.assert_allclose(ours @ pca.components_.T, theirs, rtol=0.02, atol=0.01)

    # Weights that have been trained depend on the first statistics.
    before = stem.whitening.clone()
    model.fit_stem(1, lambda _: "Quite another script")
    assert torch.equal(stem.whitening, before)


@given(lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_mixing_neighbours_is_a_convolution_within_each_sequence(lengths):
    torch.manual_seed(0)
    mixing, plain = (Block(8, 2, 8, 1e-6, (0, 0), mixes) for mixes in (True, False))
    plain.load_state_dict(mixing.state_dict(), strict=False)
    before, after = torch.nn.init.normal_(mixing.neighbour_shares).chunk(2)
    kernel = torch.stack([before, torch.ones(8), after], 1)[:, None]
    states, packing = torch.randn(sum(lengths), 8), Packing(np.array(lengths), torch.device("cpu"))
    convolved = torch.cat([F.conv1d(each.T, kernel, padding=1, groups=8).T for each in states.split(lengths)])
    torch.testing.assert_close(mixing(states, packing), plain(convolved, packing))


@given(length=st.integers(1, 530), seed=st.integers(0, 99))
def test_spans_of_one_hide_a_quarter_and_never_touch(length, seed):
    mask = span_mask(length, np.random.default_rng(seed), longest=1)
    assert mask.sum() == -(-length // 4) and not (mask[1:] & mask[:-1]).any()


def test_a_prediction_depends_on_the_visible_patches_of_its_piece_alone():
    torch.manual_seed(0)
    model = open_model("tiny", settings=SMALL | {"pretraining_length": 8}).train()
    strips = masked(model, ["a b c d e f g h i j k l m n o p q r s"])
    assert strips.lengths.tolist() == [8, 8, 4]
    first, in_first_piece = model(strips), np.flatnonzero(strips.masked) < 8
    strips.patches = strips.patches.copy()
    strips.patches[strips.masked] = 7
    assert torch.equal(model(strips), first)
    strips.patches[np.flatnonzero(~strips.masked)[0]] = 7
    assert ((model(strips) != first).any(1).numpy() == in_first_piece).all()


def test_tiny_learns_to_fill_in_text_and_is_saved_whole(tmp_path):
    # Each letter decides the next, so the loss can fall far below that of the mean patch.
    line = " ".join("ཀཁགངཅཆཇཉཏཐདན" * 10)
    (tmp_path / "corpus.txt").write_text(f"{line}\n" * 45)
    options = {"steps": 60, "batch_size": 1, "learning_rate": 0.02, "precision": "float32"}
    results = pixlm.adapt(
        tmp_path / "corpus.txt", tmp_path / "run", start="tiny", model_settings=SMALL, **options
    )
    model = load_checkpoint(tmp_path / "run" / "model").eval()
    grey = model.encode([line]).patches.reshape(-1, 256)[:-1].astype(float)
    normalised = (grey - grey.mean(1, keepdims=True)) / grey.std(1, keepdims=True)
    assert results["pretraining"]["best"]["loss"] < 0.5 * normalised.var(0).mean()

    original, _, filled = Reconstruction(model, []).illustrate(line[:95]).astype(float)
    assert np.abs(filled - original).mean() < 0.1 * np.abs(original - original.mean(0)).mean()


def test_patch_dropout_needs_a_mask_token():
    with pytest.raises(pixlm.PixlmError, match="a decoder needs patch_dropout=0 and distractor_blocks=0"):
        open_model("tiny", settings={"decoder_num_hidden_layers": 1})
    with pytest.raises(pixlm.PixlmError, match="a decoder needs distractor_blocks=0"):
        open_model("tiny", settings={"decoder_num_hidden_layers": 1, "patch_dropout": 0})


def test_a_linear_stem_alone_keeps_the_layout_and_the_crf():
    model = open_model("tiny", settings=SMALL | {"stem_size": 0})
    assert model.renderer.layout == "aligned" and not model.has_published_heads


def test_a_unit_is_masked_whole():
    strips = masked(open_model("tiny", settings=SMALL), ["several lengthy words, and some of no size"] * 2)
    inside = np.flatnonzero(~strips.unit_starts)
    assert strips.masked[inside].any() and (strips.masked[inside] == strips.masked[inside - 1]).all()


def choosing(blocks=("a b c a d e f b g", "h a i j k l", "m n a o p", "q r s t b")):
    torch.manual_seed(0)
    model = open_model("tiny", settings=SMALL | {"pretraining_length": 4, "distractor_blocks": 1})
    # At their first size, the queries would score all candidates alike.
    for weight in model.chooser.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return model, Reconstruction(model, blocks)


def test_the_losses_of_choosing_match_a_plain_loop_over_patches_and_pieces():
    model, objective = choosing()
    batch = objective.batch(np.array([0, 1]), (3, 1))
    queries = []
    model.chooser.patch_query.register_forward_hook(lambda _layer, _inputs, output: queries.append(output))
    strips, outputs = batch.inputs, model(batch.inputs)
    pixels, _, topic_scores = outputs
    keys = model.encoder.stem(torch.from_numpy(strips.candidates.patches))
    patch_scores = queries[0] @ keys.T / model.width**0.5
    column = {patch.tobytes(): at for at, patch in enumerate(strips.candidates.patches)}
    text = [column[patch.tobytes()] for patch in strips.patches]
    distractors = set(np.flatnonzero(strips.candidates.is_distractor).tolist())
    assert len(column) == len(strips.candidates.patches) and set(text) - distractors

    def surprise(scores, answer, offered):
        return scores[sorted(offered)].logsumexp(0) - scores[answer]

    expected = pixel_loss(pixels, batch.targets)
    for scores, at in zip(patch_scores, np.flatnonzero(strips.masked), strict=True):
        expected = expected + surprise(scores, text[at], distractors | {text[at]})
    assert strips.lengths.tolist() == [4, 4, 2, 4, 3]
    pieces = np.split(np.arange(len(text)), [4, 8, 10, 14])
    for scores, piece, block in zip(topic_scores, pieces, [range(10)] * 3 + [range(10, 17)] * 2, strict=True):
        rest = Counter(text[at] for at in block if at not in piece)
        offered, total = distractors | {text[at] for at in block}, sum(n**0.5 for n in rest.values())
        mean = sum(n**0.5 * surprise(scores, each, offered) for each, n in rest.items()) / total
        expected = expected + 2 * int(strips.masked[piece].sum()) * mean
    torch.testing.assert_close(objective.loss(outputs, batch), expected)

    # The pixels are those that the model predicts with no candidates, where it reads only visible patches.
    strips.candidates = None
    torch.testing.assert_close(pixels, model(strips))


def test_splitting_a_step_changes_no_gradient_of_choosing():
    model, objective = choosing()

    def gradients(*parts):
        batches = [objective.batch(np.array(part), (0, 5)) for part in parts]
        loss = sum(objective.loss(model(batch.inputs), batch) for batch in batches)
        return torch.autograd.grad(loss, list(model.parameters()))

    torch.testing.assert_close(gradients([0, 1, 2]), gradients([0], [1, 2]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["classification", "tagging"])
def test_fine_tuning_adds_the_loss_of_choosing_however_a_step_is_split(kind):
    start, _ = choosing()
    texts = ["a b c a d e f b g", "h lengthy i j k l", "", "m n a o p", "q r s t b"]
    examples = [Example(text, "xy"[at % 2]) for at, text in enumerate(texts)]
    if kind == "tagging":
        examples = [Example(text.split(), ["x"] * len(text.split())) for text in texts if text]
    task = get_task(kind)
    model = start.with_head(task.new_head(["x", "y"])).eval()
    with with_choices(Supervised(task, model, examples, []), start.chooser) as objective:

        def loss(*parts):
            batches = [objective.batch(np.array(part), (0, 5)) for part in parts]
            return sum(objective.loss(model(batch.inputs), batch) for batch in batches)

        torch.testing.assert_close(loss([0, 1, 2, 3]), loss([0], [1, 2, 3]))
        batch = objective.batch(np.arange(4), (0, 5))
        assert 0 < batch.inputs.masked.sum() < len(batch.inputs.masked) / 2
        outputs = model(batch.inputs)
        assert objective.loss(outputs, batch) > objective.labels.loss(outputs[0], batch)
        # With nothing hidden, the head's outputs are those of prediction.
        batch.inputs.masked[:] = False
        plain = objective.labels.batch(np.arange(4), ())
        torch.testing.assert_close(model(batch.inputs)[0], model(plain.inputs))
    assert not any("chooser" in name for name in model.state_dict())


def test_fine_tuning_slows_an_encoder_only_if_it_is_already_trained(toy, tmp_path):
    pixlm.adapt(toy.corpus, tmp_path / "adapted", start="tiny", model_settings=SMALL, steps=1)
    pixlm.adapt(toy.corpus, tmp_path / "random", start="tiny", model_settings=SMALL, steps=0)
    options = {"learning_rate": 0.01, "schedule": "constant", "warmup_share": 0, "precision": "float32"}
    for name, rate in (("adapted", 0.006), ("random", 0.01)):
        start, out = tmp_path / name / "model", tmp_path / f"{name}-task"
        pixlm.finetune(start, toy.topics, out, steps=1, **options)
        before, after = load_checkpoint(start), load_checkpoint(out / "task")
        # Adam's first step moves a weight by its learning rate.
        moved = after.encoder.transformer.norm.bias - before.encoder.transformer.norm.bias
        assert moved.abs().max().item() == pytest.approx(rate, rel=0.01)
        assert after.head.bias.abs().max().item() == pytest.approx(0.01, rel=0.01)
