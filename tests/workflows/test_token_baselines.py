import numpy as np
import pytest
import torch
import transformers

import pixlm


@pytest.fixture(scope="module", params=["canine", "bert"])
def encoder(request, toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    if request.param == "canine":
        config = transformers.CanineConfig(**sizes, max_position_embeddings=2048, num_hash_buckets=2048)
        network, tokenizer = transformers.CanineModel(config), transformers.CanineTokenizer()
    else:
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ri", "##ver"]
        pieces += sorted(set(toy.corpus.read_text().split()) - {"river"})
        network = transformers.BertForMaskedLM(transformers.BertConfig(**sizes, vocab_size=len(pieces)))
        tokenizer = transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)})
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_a_token_tagger_uses_the_same_loop_windows_and_scores(encoder, toy, tmp_path):
    settings = {"steps": 60, "learning_rate": 1e-2, "warmup_steps": 5, "batch_size": 16, "max_length": 40}
    results = pixlm.finetune(encoder, toy.tags, tmp_path, **settings)
    assert results["macro_f1"] > 80
    assert pixlm.evaluate(tmp_path, toy.tags) == results["finetuned"]["test"]
    assert len(pixlm.load(tmp_path).predict("the river " * 100)[0]["tags"]) == 200


def test_a_saved_classifier_gives_transformers_own_outputs(encoder, toy, tmp_path):
    pixlm.finetune(encoder, toy.topics, tmp_path, steps=3, learning_rate=1e-2, warmup_steps=0)
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(encoder.parent.name.encode() in content for content in stored)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "task")
    tokens = transformers.AutoTokenizer.from_pretrained(tmp_path / "task")(
        "the old river", return_tensors="pt"
    )
    scores = pixlm.load(tmp_path).predict("the old river")[0]["scores"]
    np.testing.assert_allclose(
        list(scores.values()), network(**tokens).logits.softmax(1)[0].detach(), atol=1e-5
    )
    assert pixlm.load(tmp_path).predict("the old river " * 300)[0]["truncated"] > 0
    assert pixlm.load(tmp_path).embed(["a", ""]).shape == (2, 32)
    with pytest.raises(pixlm.PixlmError, match="reads tokens"):
        pixlm.adapt(toy.corpus, tmp_path / "other", start=encoder)
