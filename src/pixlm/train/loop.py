"""The training loop of every task.

Data order, masks and dropout follow from the seed and the step, and a step's loss is a sum divided by one
global count. So neither resuming nor the number of processes or micro-batches changes an update.
"""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from accelerate import DistributedDataParallelKwargs

from pixlm.console import ProgressBar
from pixlm.errors import PixlmError
from pixlm.nn.devices import accelerator_memory, autocast, is_ampere_or_later, uses_bfloat16
from pixlm.nn.host_memory import keep_freed_memory
from pixlm.nn.transformer import Block, compile_blocks, compiler_problem
from pixlm.train import processes
from pixlm.train.objective import Batch, Objective
from pixlm.train.optimizer import make_optimizer
from pixlm.train.schedule import Schedule
from pixlm.train.settings import TrainingConfig
from pixlm.train.state import State, restore_state, save_state

log = logging.getLogger(__name__)

_CURVE_POINTS = 100
SAVE_EVERY_SECONDS = 30.0
_MOST_TIME_SAVING = 0.02
# The most of a budget in minutes that dev scores may take. A large model or dev set would use it all.
_MOST_TIME_VALIDATING = 1 / 3
_STEPS_THAT_REPAY_COMPILING = 2000
# A micro-batch's size is its positions times the model's width. The unit is one full strip of PIXEL-base,
# which needs up to 1 GiB in float32. As much again is left for weights, optimiser and longer examples.
_BLOCK_VALUES = 529 * 768
_BYTES_FOR_A_BLOCK = 2 << 30
# In bfloat16 with flash attention it takes 0.2 GiB. The rest is for deeper models and longer examples.
_BYTES_WITH_FLASH = 600 << 20
_BLOCKS_ON_A_CPU = 2
# Compiled code is slower to launch, and with smaller micro-batches a fast GPU waits for the launches.
_BLOCKS_THAT_REPAY_COMPILING = 60


@runtime_checkable
class SharesWork(Protocol):
    """An objective whose micro-batches have work in common."""

    def link(self, batches: list[Batch]) -> None:
        """Called with this process's micro-batches before a step, which then runs each once, in order."""


class Trainer:
    """Trains an objective within a budget. It saves its state, and resumes from a saved one."""

    def __init__(
        self,
        objective: Objective,
        settings: TrainingConfig,
        seed: int,
        device: str | None,
        state_file: Path,
        log_folder: Path,
    ) -> None:
        self.objective, self.settings, self.seed, self.state_file = objective, settings, seed, state_file
        self.model = model = objective.model
        self.schedule = Schedule(settings, len(objective), seed)
        unused = not model.uses_every_weight
        parallel = DistributedDataParallelKwargs(find_unused_parameters=unused, broadcast_buffers=False)
        self.accelerator, self.device = processes.start(
            device, log_with=settings.tracker, project_dir=log_folder, kwargs_handlers=[parallel]
        )
        model.to(self.device)
        if self.device.type == "cpu":
            keep_freed_memory()
        example_blocks = objective.typical_length * model.width / _BLOCK_VALUES
        fitting = max(1, int(self._blocks_in_memory() / example_blocks))
        self.micro_batch_size = settings.micro_batch_size or fitting
        at_once = min(self.micro_batch_size, settings.batch_size / self.accelerator.num_processes)
        self._compile(at_once * example_blocks)
        self._frozen = _freeze(model, settings.freeze) if settings.freeze else []
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = make_optimizer(model, self.parameters, settings)
        self.state = State()
        if state_file.exists():
            self.state = restore_state(state_file, model, self.optimizer)
            log.info("Resuming from step %s.", f"{self.state.step:,}")
        if processes.from_main_process(self.state.step) != self.state.step:
            raise PixlmError(
                f"The processes see different copies of {state_file}. Put --out on a shared disk."
            )
        self.wrapped = self.accelerator.prepare_model(model) if processes.is_distributed() else model
        # Kept on the device between readings, so that rendering the next batch overlaps this one's work.
        self._loss = torch.tensor(
            self.state.recent_loss * self.accelerator.is_main_process, device=self.device
        )

    def _blocks_in_memory(self) -> float:
        if self.device.type == "cpu":
            return _BLOCKS_ON_A_CPU
        is_lean = is_ampere_or_later(self.device) and uses_bfloat16(self.device, self.settings.precision)
        return accelerator_memory(self.device) / (_BYTES_WITH_FLASH if is_lean else _BYTES_FOR_A_BLOCK)

    def _compile(self, blocks_at_once: float) -> None:
        asked = self.settings.compile
        is_long = self.schedule.steps >= _STEPS_THAT_REPAY_COMPILING
        pays = self.device.type == "cuda" and is_long and blocks_at_once >= _BLOCKS_THAT_REPAY_COMPILING
        has_blocks = any(isinstance(module, Block) for module in self.model.modules())
        if not has_blocks or not (pays if asked is None else asked):
            return
        if not (problem := compiler_problem(self.device)):
            compile_blocks(self.model)
        elif asked:
            raise PixlmError(f"torch cannot compile here ({problem}). Fix that, or set compile=false.")
        else:
            log.info("Training without compiling, which is slower: %s", problem)

    def run(self, title: str) -> dict[str, Any]:
        """Train to the end of the budget, and leave the model with the weights of its best dev score."""
        state, schedule, accelerator = self.state, self.schedule, self.accelerator
        # TensorBoard takes no tuples.
        given = self.settings.model_dump(exclude_none=True).items()
        accelerator.init_trackers("pixlm", {k: str(v) if isinstance(v, tuple) else v for k, v in given})
        bar = ProgressBar(title, accelerator.is_main_process)
        began = time.monotonic() - state.seconds
        next_save = time.monotonic() + SAVE_EVERY_SECONDS
        with bar.display, processes.DeferredStop() as stop:
            if not state.step:
                self._validate(bar)
            while not self._finished():
                step_began = time.monotonic()
                self.step()
                state.step_seconds += time.monotonic() - step_began
                # All processes must agree on the time, which sets the rate, and on when to stop.
                state.seconds, stopping = self._largest(time.monotonic() - began, stop.requested)
                progress = schedule.progress(state.step, state.seconds)
                bar.show_step(state.step, progress, state.seconds)
                if progress * _CURVE_POINTS >= len(state.train_curve) + 1:
                    self._record_loss()
                due = schedule.validations_due(state.step, state.seconds)
                if due > state.validations and (progress == 1 or state.seconds >= state.no_validation_before):
                    state.validations = due
                    self._validate(bar)
                elif schedule.reaches_dev_samples(state.step):
                    self._validate(bar, uses_patience=False)
                if stopping or time.monotonic() > next_save:
                    next_save = self._save()
                if stopping:
                    stop.deliver()
        for tracker in accelerator.trackers:
            tracker.finish()
        for parameter in self._frozen:
            parameter.requires_grad = True
        if state.best_weights is not None:
            self.model.load_state_dict(state.best_weights)
        precision = "bfloat16" if uses_bfloat16(self.device, self.settings.precision) else "float32"
        return {
            "settings": self.settings.model_dump(),
            "examples": len(self.objective),
            "epochs": schedule.epochs.done(state.step),
            "samples": schedule.samples(state.step),
            "metric": self.objective.metric,
            "hardware": {
                "device": self.device.type,
                "processes": accelerator.num_processes,
                "precision": precision,
            },
            **state.summary(),
        }

    def step(self) -> None:
        for _ in self.step_in_parts():
            pass

    def step_in_parts(self) -> Iterator[None]:
        """One step. It yields after each micro-batch, so that a benchmark can time two models in turns."""
        state, accelerator = self.state, self.accelerator
        batches, weight = self._next_batches()
        entropy = np.random.SeedSequence([self.seed, state.step, accelerator.process_index])
        _seed_dropout(self.device, int(entropy.generate_state(1)[0]))
        self.model.train()
        for batch in batches:
            with nullcontext() if batch is batches[-1] else accelerator.no_sync(self.wrapped):
                with autocast(self.device, self.settings.precision):
                    outputs = self.wrapped(batch.inputs)
                loss = self.objective.loss(outputs, batch) * (bool(batch.weight) / weight)
                # Gradients are averaged over processes, and the sum is wanted.
                (loss * accelerator.num_processes).backward()
            self._loss += loss.detach()
            yield
        torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.max_gradient_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate(state.step, state.seconds) * group.get("scale", 1)
        # Muon multiplies matrices, for which bfloat16 is exact enough.
        with autocast(self.device, self.settings.precision):
            self.optimizer.step()
        self.optimizer.zero_grad()
        state.step += 1
        state.recent_steps += 1

    def _next_batches(self) -> tuple[list[Batch], float]:
        """This process's micro-batches, and the weight of the whole step."""
        accelerator = self.accelerator
        indices = self.schedule.indices(self.state.step)
        seed = self.seed, self.state.step
        mine = indices[accelerator.process_index :: accelerator.num_processes]
        if len(mine):
            parts = np.array_split(mine, math.ceil(len(mine) / self.micro_batch_size))
            batches = [self.objective.batch(part, seed) for part in parts]
        else:
            # A process with no share must still join the exchange of gradients.
            batches = [self.objective.batch(indices[:1], seed)]
            batches[0].weight = 0
        if isinstance(self.objective, SharesWork):
            self.objective.link(batches)
        return batches, self._sum(sum(batch.weight for batch in batches))

    def _finished(self) -> bool:
        state = self.state
        out_of_patience = state.since_best >= (self.settings.patience or math.inf)
        return out_of_patience or self.schedule.progress(state.step, state.seconds) >= 1

    def _record_loss(self) -> None:
        state = self.state
        loss = self._sum(self._loss.item()) / state.recent_steps
        if not math.isfinite(loss):
            raise PixlmError(f"The loss is {loss} at step {state.step:,}. Lower --learning-rate.")
        state.train_curve.append({"step": state.step, "loss": loss})
        self.accelerator.log({"train/loss": loss}, state.step)
        self._loss.zero_()
        state.recent_steps = 0

    def _validate(self, bar: ProgressBar, uses_patience: bool = True) -> None:
        state, objective = self.state, self.objective
        self.model.eval()
        began = time.monotonic()
        with torch.inference_mode(), autocast(self.device, self.settings.precision):
            scores = processes.from_main_process(objective.validate())
        if self.settings.minutes is not None:
            (taken,) = self._largest(time.monotonic() - began)
            state.no_validation_before = state.seconds + taken / _MOST_TIME_VALIDATING
        if not scores:
            return
        point = {"step": state.step, "samples": self.schedule.samples(state.step), **scores}
        state.dev_curve.append(point)
        self.accelerator.log({f"dev/{name}": value for name, value in scores.items()}, state.step)
        bar.show_dev_score(objective.metric, scores[objective.metric])
        # The starting weights are scored for the curve, but a run that trained never returns them.
        if not state.step:
            return
        sign = 1 if objective.maximise else -1
        state.since_best += uses_patience
        if state.best is None or sign * scores[objective.metric] >= sign * state.best[objective.metric]:
            state.best, state.since_best = point, 0
            state.best_weights = {name: t.to("cpu", copy=True) for name, t in self.model.state_dict().items()}

    def _save(self) -> float:
        """Save the state, and return when to save next: large models save less often."""
        began = time.monotonic()
        if self.accelerator.is_main_process:
            # Only this process's loss is saved. That can lower one point of the curve, but changes no update.
            self.state.recent_loss = self._loss.item()
            save_state(self.state_file, self.state, self.model, self.optimizer)
        return began + max(SAVE_EVERY_SECONDS, (time.monotonic() - began) / _MOST_TIME_SAVING)

    def _sum(self, value: float) -> float:
        if not processes.is_distributed():
            return value
        return self.accelerator.reduce(torch.tensor(float(value), device=self.device), "sum").item()

    def _largest(self, *values: float) -> list[float]:
        if not processes.is_distributed():
            return list(values)
        mine = torch.tensor([values], dtype=torch.float32, device=self.device)
        return self.accelerator.gather(mine).amax(0).tolist()


def _freeze(model: torch.nn.Module, text: str) -> list[torch.Tensor]:
    """Stop training the weights whose names contain the text, and return them."""
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    frozen = [each.requires_grad_(False) for name, each in trained.items() if text in name]
    if len(frozen) in (0, len(trained)):
        raise PixlmError(
            f"freeze={text} must match some of the model's weights, but not all. "
            f"Their names include {', '.join(list(trained)[:5])}."
        )
    return frozen


def _seed_dropout(device: torch.device, seed: int) -> None:
    """Seeds the CPU and one device, where `torch.manual_seed` would visit every backend at each step."""
    # A model on a GPU also draws on the CPU, such as to choose the patches that it hides.
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        with torch.accelerator.device_index(device.index):
            torch.get_device_module(device).manual_seed(seed)
