"""The speech network in PyTorch, and its training."""

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from rtstf.engine.speech.features import BANDS, INPUTS, SHAPE
from rtstf.engine.speech.network import OUTPUTS, Weights
from tools.train.examples import INPUT_SCALE, Examples
from tools.train.measures import onsets_of

FIRST, HIDDEN, HEAD = 96, 64, 32
CHUNK, BATCH, LANES = 48, 64, 2048  # steps in an update; lives in it; and lives under way, whose state is carried
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.1
ALARM_LOGIT, ALARM_WEIGHT = (
    1.0,
    6.0,
)  # `speech` and `person` pay this much more for exceeding this on sound that is nobody's
IMPORTANCE = (1.0, 1.0, 0.6, 0.6)  # of each output
ONSET_STEPS, ONSET_WEIGHT = 10, 2.0  # the start of a word counts this many times
DROPOUT = 0.1  # of the first layer's outputs, for a whole chunk
JITTER = 0.1  # of each input's gain, from chunk to chunk


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.memory = nn.Linear(INPUTS, FIRST), nn.LSTM(FIRST, HIDDEN)
        self.head, self.last = nn.Linear(HIDDEN, HEAD), nn.Linear(HEAD, len(OUTPUTS))

    def forward(self, inputs: torch.Tensor, state: tuple | None = None) -> tuple[torch.Tensor, tuple]:
        """From `(steps, lives, INPUTS)` to the logits of `OUTPUTS`."""
        kept = (torch.rand(inputs.shape[1], FIRST) > DROPOUT) / (1 - DROPOUT)
        hidden, state = self.memory(self.first(inputs).relu() * kept, state)
        return self.last(self.head(hidden).relu()), state

    @torch.no_grad()
    def weights(self) -> Weights:
        """As the engine reads them."""
        memory = self.memory
        layers = {name: (getattr(self, name).weight, getattr(self, name).bias) for name in ("first", "head", "last")}
        layers["gates"] = (
            torch.hstack([memory.weight_ih_l0, memory.weight_hh_l0]),
            memory.bias_ih_l0 + memory.bias_hh_l0,
        )
        return {name: torch.vstack([matrix.T, bias]).half().numpy() for name, (matrix, bias) in layers.items()}

    def start_from(self, weights: Weights) -> None:
        stored = {name: torch.tensor(matrix).float() for name, matrix in weights.items()}
        gates = stored.pop("gates")
        state = {"weight_ih": gates[:FIRST].T, "weight_hh": gates[FIRST:-1].T, "bias_ih": gates[-1]}
        state = {f"memory.{name}_l0": value for name, value in (state | {"bias_hh": 0 * gates[-1]}).items()}
        for name, matrix in stored.items():
            state |= {f"{name}.weight": matrix[:-1].T, f"{name}.bias": matrix[-1]}
        self.load_state_dict(state)


def fit(examples: Examples, updates: int, seed: int, start: Weights | None = None) -> Weights:
    """Truncated backpropagation through whole lives, each from a state of zero. From `start`, steps are smaller."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    rng, model = np.random.default_rng(seed), Model()
    if start:
        model.start_from(start)
    momenta = {
        each: torch.zeros_like(each) for each in model.parameters() if each.ndim == 2 and len(each) > len(OUTPUTS)
    }
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each not in momenta], fused=True)
    rate, ends = LEARNING_RATE / (2 if start else 1), np.cumsum(examples.lengths)
    weight = _weight(examples)
    at, end, states = np.zeros(LANES, int), np.zeros(LANES, int), torch.zeros(2, 1, LANES, HIDDEN)
    for update in track(range(updates), "Training"):
        lanes = rng.choice(LANES, BATCH, replace=False)
        fresh = lanes[at[lanes] >= end[lanes]]
        lives = rng.integers(len(ends), size=len(fresh))
        at[fresh], end[fresh], states[:, :, fresh] = ends[lives] - examples.lengths[lives], ends[lives], 0
        steps = at[lanes] + np.arange(CHUNK)[:, None]
        living, steps = steps < end[lanes], np.minimum(steps, end[lanes] - 1)
        logits, state = model(_jittered(examples.inputs[steps]), tuple(states[:, :, lanes]))
        at[lanes], states[:, :, lanes] = at[lanes] + CHUNK, torch.stack(state).detach()
        model.zero_grad()
        losses = _losses(logits, torch.tensor(examples.targets[steps]).float())
        (losses * torch.tensor(weight[steps] * living)).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.param_groups[0]["lr"] = rate * min((update + 1) / 100, 1, 1.5 * (1 - update / updates))
        optimiser.step()
        _muon(momenta, optimiser.param_groups[0]["lr"])
    return model.weights()


@torch.no_grad()
def _muon(momenta: dict[torch.Tensor, torch.Tensor], rate: float) -> None:
    """Step each matrix along its orthogonalised momentum. PyTorch's own does so in bfloat16, which most CPUs lack."""
    for matrix, momentum in momenta.items():
        step = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
        tall = len(step) > step.shape[1]
        step = (step.T if tall else step) / (step.norm() + 1e-12)
        for _ in range(5):  # Newton-Schulz
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(step.T if tall else step, alpha=0.2 * rate * max(step.shape) ** 0.5)


def _weight(examples: Examples) -> np.ndarray:
    onsets, weight = onsets_of(examples.targets[:, 0], examples.life), np.ones(len(examples.targets), np.float32)
    weight.put(onsets[:, None] + np.arange(ONSET_STEPS), ONSET_WEIGHT, mode="clip")
    return weight


def _jittered(stored: np.ndarray) -> torch.Tensor:
    """Each life's inputs at slightly other gains, and its spectrum in another colour."""
    lives = stored.shape[1]
    inputs = torch.from_numpy(stored).float().mul_((1 + JITTER * torch.randn(lives, INPUTS)) / INPUT_SCALE)
    colour = torch.randn(lives, BANDS).cumsum(1)
    inputs[..., SHAPE : SHAPE + BANDS] += JITTER * (colour - colour.mean(1, keepdim=True))
    return inputs


def _losses(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    alarm = (targets[..., :3].sum(-1) < 0.05) * softplus(3 * (logits[..., :2] - ALARM_LOGIT)).sum(-1) / 3
    return (
        binary_cross_entropy_with_logits(logits, targets, reduction="none") @ torch.tensor(IMPORTANCE)
        + ALARM_WEIGHT * alarm
    )
