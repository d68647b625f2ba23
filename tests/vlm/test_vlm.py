import base64
import io
import json
import logging
import random
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback

import jiwer
import numpy as np
import pytest
import sacrebleu
from PIL import Image

import pixlm
from pixlm.errors import PixlmError
from pixlm.vlm_baseline.address import Address
from pixlm.vlm_baseline.images import Images

SYLLABLES = {"ha": "ꦲ", "na": "ꦤ", "ci": "ꦕꦶ", "ru": "ꦫꦸ", "ké": "ꦏꦺ", "dang": "ꦢꦁ", "ksa": "ꦏ꧀ꦱ"}
SECRET = "sk-test-0123456789abcdef"


def sentence(seed):
    rng = random.Random(seed)
    words = [rng.choices(list(SYLLABLES), k=rng.randint(1, 3)) for _ in range(6)]
    return " ".join("".join(word) for word in words), " ".join(
        "".join(map(SYLLABLES.get, word)) for word in words
    )


TRAIN, TEST = [sentence(seed) for seed in range(12)], [sentence(seed) for seed in range(100, 124)]
GOLD = [latin for latin, _ in TEST]


@pytest.fixture(scope="module")
def font():
    return next(font for font in pixlm.Renderer().fonts if "Javanese" in font.name)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    for name, rows in {"train": TRAIN + TEST[:6], "dev": [sentence(50)], "test": TEST}.items():
        (folder / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def items(font):
    """The test item that each image shows."""
    images = Images([font], None, None)
    return {images.png(script): item for item, (_, script) in enumerate(TEST)}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(server, task, out, font):
    defaults = {"model": "stand-in", "task": task, "out": out, "endpoint": server.url, "fonts": [font]}
    return lambda **options: pixlm.vlm(**defaults | options)


def predictions(out):
    return json.loads((out / "predictions.json").read_text("utf-8"))["predicted"]


def test_five_shots_survive_trouble_and_resume(server, task, out, font, items, cli):
    replies = [latin.replace("ké", "ke", item % 3) for item, latin in enumerate(GOLD)]
    replies[4] = replies[5] = ""
    broken = {7: server.error(500), 8: server.error(400), 9: (200, b"<html>"), 10: (200, {"choices": []})}

    def behave(image, tries, *_):
        item = items[image]
        passing = {0: server.error(429), 1: server.error(503), 2: server.error(429)}
        if item in broken:
            return broken[item]
        if item in passing and tries < 3:
            return passing[item]
        if item == 3 and tries == 1:
            return None
        return server.completion(None, "length") if item == 5 else replies[item].replace(" ", "\n", 1)

    server.behave = behave
    command = (
        "vlm",
        "stand-in",
        "--endpoint",
        server.url,
        "--task",
        task,
        "--out",
        out,
        "--font",
        font,
        "--shots",
        5,
        "--retries",
        2,
        "--json",
    )
    first = cli(*command)
    calls = first.json["calls"]
    assert (first.code, calls["answered"], calls["failed"], calls["empty"], calls["cut_short"]) == (
        0,
        20,
        4,
        2,
        1,
    )
    assert calls["requests"] == len(server.bodies) == 24 + 3 * 2 + 1 + 2
    assert "4 of the calls failed" in first.err
    partial = ["" if item in broken else reply for item, reply in enumerate(replies)]
    assert predictions(out) == partial
    assert first.json["chrf"] == sacrebleu.corpus_chrf(partial, [GOLD], word_order=2).score

    refused = cli(*command, "--temperature", 1, "--seed", 1)
    assert refused.code == 1 and "differs from this one in: temperature, solved examples" in refused.err
    assert json.loads((out / "results.json").read_text("utf-8")) == first.json

    broken.clear()
    server.tries.clear()
    second = cli(*command).json
    assert {items[image]: tries for image, tries in server.tries.items()} == {7: 1, 8: 1, 9: 1, 10: 1}
    assert (second["calls"]["failed"], second["calls"]["errors"], predictions(out)) == (0, {}, replies)
    assert second["chrf"] == sacrebleu.corpus_chrf(replies, [GOLD], word_order=2).score
    assert second["test"]["bleu"] == sacrebleu.corpus_bleu(replies, [GOLD]).score
    assert second["test"]["wer"] == pytest.approx(100 * jiwer.wer(GOLD, replies))
    assert len((out / "logs/replies.jsonl").read_bytes().splitlines()) == 28
    assert "finished run" in cli(*command).err
    assert "24 answered (2 empty), 0 failed" in cli(*command[:-1], "--overwrite").out


def test_shots_are_turns_from_train_that_give_no_answer_away(server, run, font):
    results = run(shots=12)
    body, images = server.bodies[0], Images([font], None, None)
    turns = body["messages"]
    assert (body["temperature"], body["max_tokens"]) == (0.4, 2048)
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 12 + ["user"]
    shown = {
        (said["content"], server.image(asked)) for asked, said in zip(turns[:-1:2], turns[1::2], strict=True)
    }
    assert shown == {(latin, images.png(script)) for latin, script in TRAIN}
    assert all(other["messages"][:-1] == turns[:-1] for other in server.bodies)
    assert results["calls"]["tokens"] == {"prompt": 240, "completion": 48}
    with pytest.raises(PixlmError, match="train has 12 examples that are not in test"):
        run(shots=13, overwrite=True)


def test_a_lone_file_is_scored_whole_unless_it_gives_the_shots(run, task):
    lone = {"task": task / "test.tsv", "overwrite": True}
    assert run(**lone)["test"]["items"] == run(**lone, shots=2, shots_from=task)["test"]["items"] == 24
    assert run(**lone, shots=2)["test"]["items"] == 2


def test_a_killed_run_repeats_no_finished_call(server, run, task, out, font, items):
    stuck, release = threading.Semaphore(0), threading.Event()

    def behave(image, *_):
        if items[image] >= 10 and not release.is_set():
            stuck.release()
            release.wait(60)
        return GOLD[items[image]]

    server.behave = behave
    code = "import sys; sys.modules['torch'] = None; from pixlm.cli.app import main; main()"
    options = ["--endpoint", server.url, "--task", task, "--out", out, "--font", font, "--concurrency", "2"]
    with subprocess.Popen([sys.executable, "-c", code, "vlm", "stand-in", *options]) as process:
        try:
            assert stuck.acquire(timeout=120) and stuck.acquire(timeout=60)
        finally:
            process.send_signal(signal.SIGKILL)
    assert (len(server.bodies), server.most_busy) == (12, 2)
    release.set()
    with (out / "unfinished/replies.jsonl").open("ab") as file:
        file.write(b'{"item": 10, "reply": "torn \xc3')
    server.tries.clear()
    assert run()["chrf"] == 100
    assert sorted(items[image] for image in server.tries.elements()) == list(range(10, 24))
    assert len([json.loads(line) for line in (out / "logs/replies.jsonl").read_bytes().splitlines()]) == 24


def test_a_retry_waits_as_long_as_it_is_told(server, run, items, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.behave = lambda image, tries, *_: (
        server.error(429, wait="37") if (items[image], tries) == (0, 1) else "a"
    )
    assert run()["calls"]["failed"] == 0
    assert max(waits) == pytest.approx(37, abs=1)


def test_a_server_that_wants_the_newer_name_for_the_limit_gets_it(server, run):
    refusal = server.error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.behave = lambda image, tries, body, _: refusal if "max_tokens" in body else "a"
    assert run(concurrency=1)["calls"]["requests"] == 25
    assert server.bodies[-1]["max_completion_tokens"] == 2048


@pytest.mark.parametrize(
    ("status", "details", "message", "calls"),
    [
        (401, {}, "refused a call without a key .* Set PIXLM_API_KEY", 1),
        (429, {"code": "insufficient_quota"}, "out of credit", 1),
        (307, {}, "Redirects are not followed", 1),
        (400, {}, "10 calls in a row .* HTTP 400: trouble", 10),
    ],
)
def test_a_hopeless_run_stops_early_and_leaves_its_folder_free(server, run, status, details, message, calls):
    server.behave = lambda *_: (*server.error(status, **details)[:2], {"Location": f"{server.url}/moved"})
    with pytest.raises(PixlmError, match=message):
        run(concurrency=1, retries=0)
    assert len(server.bodies) == calls
    server.behave = lambda *_: "a"
    assert run(temperature=1)["calls"]["answered"] == 24


def test_items_that_always_fail_do_not_keep_a_run_from_its_scores(server, run, items):
    server.behave = lambda image, *_: server.error(400) if 2 <= items[image] < 14 else "a"
    with pytest.raises(PixlmError, match="10 calls in a row"):
        run(concurrency=1)
    assert run(concurrency=1)["calls"]["errors"] == {"HTTP 400: trouble": 12}


def test_a_wrong_model_path_or_port_is_named(server, run):
    with pytest.raises(PixlmError, match="no model 'other'. Name one of: stand-in"):  # noqa: RUF043
        run(model="other")
    with pytest.raises(PixlmError, match="usually ends in /v1"):
        run(endpoint=f"http://{server.host}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(PixlmError, match="Nothing answers at"):
            run(endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
    assert run(endpoint=f"{server.url}/chat/completions")["calls"]["answered"] == 24


@pytest.mark.parametrize("place", ["variable", "password", "query", "path"])
def test_the_key_reaches_the_server_and_nothing_else(server, run, out, items, place, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    urls = {
        "password": f"http://me:{SECRET}@{server.host}/v1",
        "query": f"{server.url}?key={SECRET}",
        "path": f"http://{server.host}/{SECRET}/v1",
    }
    if place == "variable":
        monkeypatch.setenv("PIXLM_API_KEY", f"{SECRET}\n")
    if place == "path":
        server.path = f"/{SECRET}{server.path}"
    token = base64.b64encode(f"me:{SECRET}".encode()).decode()
    seen = []

    def echo(request):
        seen.append(f"{request.path} {request.headers['Authorization']}")
        return seen[-1]

    server.behave = lambda image, tries, body, request: server.error(404, echo(request))
    with pytest.raises(PixlmError) as stop:
        run(endpoint=urls.get(place, server.url))
    server.behave = lambda image, tries, body, request: (
        server.error(400, echo(request)) if items[image] < 3 else echo(request)
    )
    assert run(endpoint=urls.get(place, server.url))["calls"]["failed"] == 3
    assert all((token if place == "password" else SECRET) in request for request in seen)
    stored = "".join(path.read_text("latin-1") for path in out.rglob("*") if path.is_file())
    shown = stored + caplog.text + "".join(traceback.format_exception(stop.value))
    assert SECRET not in shown and token not in shown


def test_settings_meant_for_openai_go_nowhere_else(server, run, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", SECRET)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {SECRET}\nAuthorization: Bearer {SECRET}")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for endpoint in ("", None, "localhost:8000", f"http://me:{SECRET}@127.0.0.1:port"):
        with pytest.raises(PixlmError, match="^The endpoint is not an http or https URL"):  # noqa: RUF043
            run(endpoint=endpoint)
    assert not server.headers
    run()
    assert not any(SECRET in str(headers) or headers["Authorization"] for headers in server.headers)
    # Parsed only: nothing is sent to these.
    assert Address("https://api.openai.com/v1").authorization == f"Bearer {SECRET}"
    assert Address("http://api.openai.com/v1").authorization is None
    assert Address("https://api.openai.com.example/v1").authorization is None


def test_mistakes_cost_no_call(server, run, tmp_path, monkeypatch):
    labelled = tmp_path / "topics.tsv"
    labelled.write_text("".join(f"{script}\t{len(latin) % 2}x\n" for latin, script in TEST), encoding="utf-8")
    latin_font = next(font for font in pixlm.Renderer().fonts if font.name.startswith("NotoSans-"))
    for options, message in [
        ({"task": labelled}, "is a classification task"),
        ({"fonts": [latin_font]}, r"No font has a glyph .* U\+A9"),
        ({"concurrency": 0}, "concurrency: Input should be greater"),
        ({"font_size": 500}, "font_size is 500"),
    ]:
        with pytest.raises(PixlmError, match=message):
            run(**options)
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(PixlmError, match=r"pip install 'pixlm\[vlm\]'"):
        run()
    assert not server.headers


def test_a_page_holds_all_the_ink_and_a_strip_is_the_renderers_own(font):
    text = " ".join(script for _, script in TEST[:8]) + " ꦏ꧀ꦥꦿꦸ"
    page = np.asarray(Image.open(io.BytesIO(Images([font], None, None).png(text))))
    roomy = pixlm.Renderer([font], font_size=18, patch_size=400)(text).patches[:-1]
    assert (255 - page).sum() == pytest.approx((255 - roomy).sum(), rel=0.002)
    assert page.shape[1] < 1200 and (page[[0, -1]] == 255).all() and (page[:, [0, -1]] == 255).all()
    lines = list(Images([font], None, None).lines(text))
    assert len(lines) > 2 and " ".join(lines) == text
    unspaced = text.replace(" ", "")
    assert "".join(Images([font], None, None).lines(unspaced)) == unspaced
    assert Images([font], "centred", 7).png(text) == pixlm.Renderer([font], "centred", 7)(text).png()
    assert Images([font], "centred", 7).check([text, text * 30])["truncated"] == 1
