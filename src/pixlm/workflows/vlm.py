"""Scoring a served vision-language model on transliteration: `pixlm vlm`."""

import logging
import random
import shutil
from collections.abc import Iterable
from itertools import compress
from typing import Any, cast

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, expand_home, shareable, write_json
from pixlm.report.summaries import vlm_summary
from pixlm.results import VlmResults, displayable
from pixlm.run_folder import (
    LOG_FOLDER,
    RESULTS_FILE,
    RETRY_FILE,
    claim_folder,
    refuse_occupied,
    results_header,
    write_predictions,
)
from pixlm.tasks.held_out import examples_digest, used_for
from pixlm.tasks.reading import text_of
from pixlm.tasks.text_scoring import score_texts
from pixlm.text.labelled import Example, Shape, TaskData, read_task
from pixlm.text.seen import Seen
from pixlm.vlm_baseline.address import Address
from pixlm.vlm_baseline.client import PROMPT, SCHEDULING, VLM_TASK, Client, answer, call_settings, question
from pixlm.vlm_baseline.images import Images
from pixlm.vlm_baseline.replies import ReplyLog, ask_all

log = logging.getLogger(__name__)

REPLIES_FILE, EXAMPLE_FILE = "replies.jsonl", "first-image.png"


def vlm(
    model: str,
    task: PathLike,
    out: PathLike,
    *,
    endpoint: str,
    shots: int = 0,
    shots_from: PathLike | None = None,
    prompt: str = PROMPT,
    temperature: float = 0.4,
    max_tokens: int = 2048,
    fonts: Iterable[PathLike] | PathLike | None = None,
    layout: str | None = None,
    font_size: float | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    concurrency: int = 8,
    retries: int = 5,
    timeout: float = 300,
    overwrite: bool = False,
) -> VlmResults:
    """Show a model each test text as an image, and score its replies against the raw Latin text.

    A failed request is scored as an empty reply. Running again retries only the failed requests.

    Args:
        model: The name under which the endpoint serves it.
        endpoint: An OpenAI-compatible base URL. Its key, if it needs one, is read from PIXLM_API_KEY.
        shots: Few-shot examples, sampled by `seed` from the train split of the task or of `shots_from`.
        layout: Send a strip in this layout. By default the text is rendered large, in wrapped lines.
        split_seed: The seed of splits that the task lacks. By default, `seed`.
        timeout: Seconds to wait for an answer to one request.
    """
    out = expand_home(out)
    address, settings = Address(endpoint), call_settings(locals())
    refuse_occupied(out, "vlm", overwrite, [task, shots_from, fonts])
    client = Client(address, settings)
    split_seed = seed if split_seed is None else split_seed

    def read(path: PathLike, need_training: bool) -> TaskData:
        data = read_task(path, split_seed, text_column, label_column, need_training, VLM_TASK)
        if data.shape is not Shape.TEXT_PAIRS:
            raise PixlmError(f"{path} is a {data.kind} task. Name one with pairs of Latin and script.")
        return data

    data = read(task, need_training=shots > 0 and shots_from is None)
    pool = read(shots_from, need_training=True).train if shots_from and shots else data.train
    solved = _sample_shots(pool, data.test, shots, seed)
    images = Images(fonts, layout, font_size)
    drawing = images.check([text_of(example) for example in [*data.test, *solved]])
    asking = settings.model_dump(exclude=SCHEDULING) | {"shots": shots, "prompt": prompt}
    # The address is left out, so that a run resumes after its server has moved to another node.
    identity = asking | {
        "test set": examples_digest(data.test),
        "solved examples": examples_digest(solved),
        "images": drawing["signature"],
    }

    def ask(example: Example) -> dict[str, Any]:
        return question(prompt, images.png(text_of(example)))

    opening = [turn for example in solved for turn in (ask(example), answer(str(example.target)))]
    with claim_folder(out, "vlm", overwrite, identity) as output:
        stored, logs = ReplyLog(output.work / REPLIES_FILE), output.new / LOG_FOLDER
        with atomic(logs / EXAMPLE_FILE) as scratch:
            scratch.write_bytes(images.png(text_of(data.test[0])))
        if not output.replacing:
            output.publish()
        ask_all(client, stored, len(data.test), lambda item: [*opening, ask(data.test[item])])

        replies, calls = stored.replies(), stored.counts(len(data.test))
        gold = [str(example.target) for example in data.test]
        # A reply may copy the image's line breaks, which jiwer would not count as word boundaries.
        predicted = [
            " ".join(replies[item]["reply"].split()) if item in replies else "" for item in range(len(gold))
        ]
        scores = score_texts(gold, predicted)
        results = results_header("vlm", model, seed) | {
            "metric": "chrf",
            "chrf": scores["chrf"],
            "test": scores,
            "calls": calls,
            "settings": asking | {"split_seed": split_seed},
            "solved_examples": [list(example) for example in solved],
            "images": drawing,
            "task": {"path": shareable(task), "skipped": data.skipped, "test_sha256": identity["test set"]},
        }
        with atomic(logs / REPLIES_FILE) as scratch:
            shutil.copyfile(stored.path, scratch)
        write_predictions(output.new, gold, predicted)
        write_json(output.new / RESULTS_FILE, results)
        (output.work / RETRY_FILE).touch()
        output.publish()
        if not calls["failed"]:
            (output.work / RETRY_FILE).unlink()
    _warn_of_calls(calls)
    return displayable(cast(VlmResults, results), vlm_summary, out)


def _sample_shots(train: list[Example], test: list[Example], shots: int, seed: int) -> list[Example]:
    """Sample distinct few-shot examples, none of which shares its text or answer with a test item."""
    distinct = list(dict.fromkeys(train if shots else ()))
    asked = Seen().adding("test", (str(side) for example in test for side in example))
    fair = list(compress(distinct, ~used_for("test", asked, distinct, Shape.TEXT_PAIRS)))
    if not 0 <= shots <= len(fair):
        raise PixlmError(
            f"shots is {shots}; train has {len(fair)} examples that are not in test. Give 0 to that many."
        )
    return random.Random(seed).sample(fair, shots)


def _warn_of_calls(calls: dict[str, Any]) -> None:
    if calls["failed"]:
        log.warning(
            "%d of the calls failed and score as empty, most with: %s. The same command tries them again.",
            *(calls["failed"], next(iter(calls["errors"])).rstrip(".")),
        )
    if calls["cut_short"]:
        log.warning("%d of the replies were cut short by --max-tokens.", calls["cut_short"])
    if len(calls["endpoints"]) > 1:
        log.warning("The replies come from several endpoints: %s.", ", ".join(calls["endpoints"]))
