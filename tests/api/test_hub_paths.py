"""`hf://datasets/` paths, through huggingface_hub itself, from a stand-in hub on this machine."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import ModelCard, constants

import pixlm
from pixlm.text.labelled import read_task
from pixlm.text.sources import read_lines

SET = "hf://datasets/owner/news"
NEW, OLD = "a" * 40, "b" * 40
REVISIONS = {"main": NEW, "v1": OLD, "refs/convert/parquet": OLD, NEW: NEW, OLD: OLD}


class StandInHub(BaseHTTPRequestHandler):
    """The three routes that `snapshot_download` uses, for the one data set owner/news."""

    def do_GET(self):
        route = r"(?:/api)?/datasets/owner/news/(revision|tree|resolve)/([^/]+)/?(.*)"
        found = re.fullmatch(route, urlsplit(self.path).path)
        if not found:
            return self.reply(404, b"", {"X-Error-Code": "RepoNotFound"})
        kind, revision, name = map(unquote, found.groups())
        if not (commit := REVISIONS.get(revision)):
            return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
        files = {name: text.encode() for name, text in self.server.commits[commit].items()}
        digests = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if kind == "resolve":
            self.server.fetched.add(name)
            return self.reply(200, files[name], {"X-Repo-Commit": commit, "ETag": f'"{digests[name]}"'})
        info = {"id": "owner/news", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        tree = [
            {"type": "file", "path": name, "size": len(files[name]), "oid": digests[name]} for name in files
        ]
        self.reply(200, json.dumps(tree if kind == "tree" else info).encode(), {})

    do_HEAD = do_GET

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(toy, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandInHub)
    topics = {f"topics/{file.name}": file.read_text() for file in toy.topics.iterdir()}
    texts = {
        "text/a.txt": "river\n\nlake\n",
        "text/deep/b [1].txt": "flame\n",
        "text/c.jsonl": '{"text": "rain"}\n',
    }
    server.commits = {
        NEW: topics | texts | {"corpus.txt": toy.corpus.read_text()},
        OLD: {"text/a.txt": "old\n"},
    }
    server.fetched = set()
    url = f"http://127.0.0.1:{server.server_port}"
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    settings = {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
    }
    for name, value in (settings | {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("path", "texts"),
    [
        ("/text/a.txt", "river lake"),
        ("/text/", "river lake rain flame"),
        ("/text/*.txt", "river lake"),
        ("/text/**/*.txt", "river lake flame"),
        ("/text/deep/b [1].txt", "flame"),
        ("@v1", "old"),
        (f"@{OLD}/text/a.txt", "old"),
        ("@refs/convert/parquet/text", "old"),
        ("@refs%2Fconvert%2Fparquet/text/*", "old"),
    ],
)
def test_files_folders_globs_and_revisions(hub, path, texts):
    for source in (SET + path, Path(SET + path), [SET + path]):
        assert [line.text for line in read_lines(source)] == texts.split()
    assert all(name.startswith("text/") for name in hub.fetched)


def test_a_task_on_the_hub_is_the_task_on_disk(hub, toy):
    for path in ("topics", "topics/*.tsv"):
        assert read_task(f"{SET}/{path}") == read_task(toy.topics)
    assert read_task(f"{SET}/topics/train.tsv") == read_task(toy.topics / "train.tsv")


def test_commands_take_hub_paths_and_name_them(hub, cli, toy, tmp_path):
    run, budgets = tmp_path / "run", ("--steps", 1, "--task-set", "steps=0")
    outcome = cli(
        "adapt", f"{SET}/corpus.txt", "--from", toy.pixel, "--task", f"{SET}/topics", "--out", run, *budgets
    )
    assert outcome.code == 0, outcome.err
    assert ModelCard.load(run / "task/README.md").data.datasets == ["owner/news"]
    assert cli("evaluate", run, "--task", f"{SET}/topics", "--json").json["items"] == 24
    assert len(cli("predict", run, "--file", f"{SET}/text/a.txt").out.splitlines()) == 3
    hit = cli("search", run, f"{SET}/text", "lake", "--json").json["hits"][0]
    assert (hit["file"], hit["line"]) == (f"{SET}@{NEW}/text/a.txt", 3)


def test_a_study_takes_hub_paths(hub, cli, toy, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        f'start = "{toy.pixel}"\ncorpora.news = "{SET}/corpus.txt"\ntasks.Topics.path = "{SET}/topics"\n'
        'conditions.adapted.corpora.news = "all"\n'
    )
    outcome = cli("study", recipe, "--out", tmp_path / "study", "--dry-run")
    assert outcome.code == 0 and "adapted, Topics, seed 1" in outcome.out, outcome.err


def test_what_was_downloaded_is_read_offline(hub, monkeypatch):
    online = list(read_lines(f"{SET}/text"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert list(read_lines(f"{SET}/text")) == online
    with pytest.raises(pixlm.PixlmError):
        list(read_lines(f"{SET}/corpus.txt"))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (f"{SET}/absent.txt", r"no file or folder at 'hf://datasets/owner/news@a+/absent\.txt"),
        (f"{SET}@v9/text", "RevisionNotFound"),
        ("hf://datasets/owner/absent", "hf://datasets/owner/absent could not be fetched"),
        ("hf://owner/news/text", "not a data set's path"),
        (f"{SET}/../text", "not a data set's path"),
    ],
)
def test_a_wrong_path_is_named(hub, path, message):
    with pytest.raises(pixlm.PixlmError, match=message):
        list(read_lines(Path(path)))
