"""With fonts installed, no command touches the network unless it is given a hub id or an endpoint."""

import socket

import pytest

import pixlm
from pixlm.text.samples import sample_texts

from ..stand_in import server

__all__ = ["server"]

FAMILIES = {
    "tools": [
        "render text --out text.png",
        "check corpus.txt --out check.html",
        "prepare corpus.txt --out prepared",
        "similar corpus.txt chinese.txt --out similar",
        "aksara --script javanese corpus.txt",
        "tokenizer train pairs.tsv --kind bpe --out tokenizer",
        "tokenizer stats pairs.tsv --tokenizer grapheme --tokenizer tokenizer",
    ],
    "encoder": [
        "adapt corpus.txt --from {units} --steps 1 --out adapted",
        "finetune adapted --task {topics} --steps 1 --out run",
        "evaluate run --task {topics}",
        "predict run river",
        "embed {pixel} --file corpus.txt --out vectors.npy",
        "study study.toml --out study",
    ],
    "dualgpt": [
        "adapt pairs.tsv --from dualgpt-tiny --steps 1 --out adapted",
        "finetune adapted --task pairs.tsv --steps 1 --out run",
        "predict run ꦲꦤ",
    ],
    "glyph": [
        "adapt chinese.txt --from glyph-tiny --steps 1 --out run",
        "predict run 人人",
        "analyze run --cases 4",
    ],
}


@pytest.fixture
def reached(monkeypatch, server):
    """Every address that Python tries. All but the stand-in's fail, and are noted even if it is hushed."""
    addresses = []

    def guard(owner, name, address_of):
        real = getattr(owner, name)

        def guarded(*arguments, **options):
            addresses.append(address_of(*arguments))
            if addresses[-1] != server.server_address:
                raise OSError("this test has no network")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, guarded)

    for name in ("connect", "connect_ex", "sendto"):
        guard(socket.socket, name, lambda *arguments: arguments[-1])
    for name in ("getaddrinfo", "gethostbyname"):
        guard(socket, name, lambda *arguments: arguments[:2])
    return addresses


@pytest.fixture
def inputs(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["hana", "caraka", "data", "sawala", "padha", "jayanya"]
    latin = [f"{first} {second}" for first in words for second in words]
    files = {
        "corpus.txt": toy.corpus.read_text().splitlines()[:60],
        "chinese.txt": sample_texts("zh_Hans"),
        "pairs.tsv": map("{}\t{}".format, latin, pixlm.aksara(latin, "javanese")),
        "study.toml": [
            'title = "Offline"\nseeds = [1]\nfinetuning.steps = 1',
            f'tasks.topics.path = "{toy.topics}"\nconditions.units.start = "{toy.units}"',
        ],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", "utf-8")
    return vars(toy)


@pytest.mark.parametrize("family", FAMILIES)
def test_commands_open_no_connection(cli, inputs, reached, family):
    for command in FAMILIES[family]:
        outcome = cli(*(word.format(**inputs) for word in command.split()))
        assert (outcome.code, reached) == (0, []), (command, outcome.err)


def test_a_vlm_run_reaches_only_its_endpoint(cli, inputs, reached, server):
    assert cli("vlm", "stand-in", "--endpoint", server.url, "--task", "pairs.tsv", "--out", "run").code == 0
    assert set(reached) == {server.server_address}
