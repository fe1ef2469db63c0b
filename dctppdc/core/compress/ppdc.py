"""PPDC: a linear autoencoder, trained to keep a frozen classifier's view, and pruned by rounds."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dctppdc.config.preprocessings.ppdc import PPDC_EPOCH_ROWS, most_inputs
from dctppdc.core.compress import pca, pruning, supervised, units
from dctppdc.core.compress.contract import Fitted, Job, linear, onto
from dctppdc.core.compress.perceptual import PerceptualLoss
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import apply, as_tensor, to_float
from dctppdc.core.scale import Scale, fit_common_scale
from dctppdc.core.train.autograd import Descent

ROUND_COLUMNS = ("width", "reconstruction_mse", "perceptual_loss")
_MEASURED_ROWS = 500
_LINEAR = ("centre", "encoder", "bias", "decoder", "offset")  # as `linear` takes them


@dataclass(frozen=True)
class Recipe:
    sgd: bool  # True: SGD, keeping a round's best epoch. False: Adam, decayed over each round
    rate: float
    batch: int
    perceptual_weight: float
    epoch_rows: float  # the most rows that an epoch draws
    cosine_rows: int  # the rows on which units are compared
    projects: bool  # whether wide rows are projected on their principal directions first
    balanced: bool  # True: prune with `pruning.settled_merges`. False: with the paper's rules
    refit: bool  # after pruning, True solves for the decoder and False draws a new one
    # Once nothing is pruned, one last round follows that is this many steps longer. With 0, all
    # rounds are run.
    settle: int


RECIPES = {
    "paper": Recipe(
        sgd=True,
        rate=0.001,
        batch=32,
        perceptual_weight=1,
        epoch_rows=math.inf,
        cosine_rows=200,
        projects=False,
        balanced=False,
        refit=False,
        settle=0,
    ),
    "fast": Recipe(
        sgd=False,
        rate=0.02,
        batch=256,
        perceptual_weight=4,
        epoch_rows=PPDC_EPOCH_ROWS,
        cosine_rows=2_000,
        projects=True,
        balanced=True,
        refit=True,
        settle=400,
    ),
}


def fit_units(job: Job) -> Fitted:
    """The paper's recipe leaves a table's values from 0 to 1 as they are."""
    if job.settings["ppdc_recipe"] != "paper" or job.data.kind != "table":
        return units.fit(job)
    return Fitted(Scale(torch.zeros(job.x.shape[1]), 1 / job.x.abs().amax(0).clamp(min=1)).step)


def fit(job: Job) -> Fitted:
    stages, keys = job.stages, job.keys
    outer = _tensors(stages.shared(keys["projection"], lambda: _projection(job)))
    projection = linear(*outer)
    with stages.uncharged():
        held_out = apply(lambda rows: projection(job.before(rows)), job.validation)
    x = stages.local(
        f"rows of {keys['projection']}", lambda: apply(projection, job.x), lambda x: x.nbytes
    )
    perceptual = PerceptualLoss.fit(job, x, held_out, projection)
    found = stages.shared(
        keys["autoencoder"], lambda: _rounds(job, x, held_out, projection, perceptual)
    )
    autoencoder = linear(*(inner := _tensors(found)))
    offset = projection.inverse(inner[4][None])[0]
    return Fitted(
        linear(outer[0], outer[1] @ inner[1], inner[2], inner[3] @ outer[3], offset),
        [dict(zip(ROUND_COLUMNS, row, strict=True)) for row in found["rounds"].tolist()],
        lambda codes: {"perceptual_loss": perceptual.measure(autoencoder.inverse(codes), held_out)},
    )


def _arrays(*tensors: Tensor) -> dict[str, np.ndarray]:
    return {name: each.contiguous().numpy() for name, each in zip(_LINEAR, tensors, strict=True)}


def _tensors(arrays: dict[str, np.ndarray]) -> list[Tensor]:
    return [as_tensor(arrays[name]) for name in _LINEAR]


def _projection(job: Job) -> dict[str, np.ndarray]:
    """The fixed map to the rows that the autoencoder works on; it is folded into the result."""
    recipe, x = RECIPES[job.settings["ppdc_recipe"]], job.x.flatten(1)
    if not recipe.projects:
        same, zeros = torch.eye(x.shape[1]), torch.zeros(x.shape[1])
        return _arrays(zeros, same, zeros, same, zeros)
    sample = x[:: math.ceil(len(x) / recipe.epoch_rows)]
    mean = fit_common_scale(sample).shift
    if x.shape[1] > (most := most_inputs(job.settings)):
        basis = pca.leading([sample, sample], mean, most, job.seed)
    else:
        basis = torch.eye(x.shape[1])
    gain = fit_common_scale(apply(onto(basis, mean), sample)).gain
    return _arrays(mean, basis * gain, torch.zeros_like(gain), (basis / gain).T, mean)


def _layer(inputs: int, outputs: int, generator: torch.Generator) -> Tensor:
    """(inputs + 1, outputs), the bias last, drawn as `torch.nn.Linear` draws them."""
    return (2 * torch.rand(inputs + 1, outputs, generator=generator) - 1) / math.sqrt(inputs)


def _parts(layer: Tensor) -> tuple[Tensor, Tensor]:
    return layer[:-1], layer[-1]


def _solved(encoder: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The encoder with its units standardised, and its least-squares decoder."""
    code = x @ encoder[:-1]
    spread, mean = torch.std_mean(code, 0, correction=0)
    spread = spread.clamp(min=1e-6)
    decoder = pruning.least_squares((code - mean) / spread, x - x.mean(0))
    return torch.vstack([encoder[:-1], -mean]) / spread, torch.vstack([decoder, x.mean(0)])


def _rounds(
    job: Job, x: Tensor, held_out: Tensor, projection: Compressor, perceptual: PerceptualLoss
) -> dict[str, np.ndarray]:
    settings, width = job.settings, x.shape[1]
    recipe, generator = RECIPES[settings["ppdc_recipe"]], torch.Generator().manual_seed(job.seed)
    # The paper takes the first rows, but a file may be sorted by class.
    cosine_rows = x[torch.randperm(len(x), generator=generator)[: recipe.cosine_rows]]
    epoch_steps = math.ceil(min(len(x), recipe.epoch_rows) / recipe.batch)
    exact = min(settings.get("code_width", 0), width)  # 0 leaves the width to the threshold
    encoder, decoder, last, history = _layer(width, width, generator), None, False, []
    for number in range(1, settings["ppdc_rounds"] + 1):
        if exact and (last or number == settings["ppdc_rounds"] or encoder.shape[1] == exact):
            encoder = encoder @ pruning.strongest(cosine_rows @ encoder[:-1], cosine_rows, exact)
            decoder, last = None, True
        if decoder is None and recipe.refit:
            encoder, decoder = _solved(encoder, cosine_rows)
        elif decoder is None:
            decoder = _layer(encoder.shape[1], width, generator)
        last = last or number == settings["ppdc_rounds"]
        if last and settings["perceptual"] == "labels":
            encoder = supervised.train(encoder, x, job.y, job.data.classes, generator)
            encoder, decoder = _solved(encoder, x[:: math.ceil(len(x) / PPDC_EPOCH_ROWS)])
        else:
            epochs = settings["ppdc_epochs"] + (
                math.ceil(recipe.settle / epoch_steps) if last else 0
            )
            encoder, decoder = _train(job, encoder, decoder, x, perceptual, epochs, generator)
        autoencoder = linear(*(tensors := (torch.zeros(width), *_parts(encoder), *_parts(decoder))))
        with job.stages.uncharged():
            history.append(_measure(job, autoencoder, projection, held_out, perceptual))
        if last:
            break
        activations, threshold = autoencoder(cosine_rows), settings["cosine_threshold"]
        if recipe.balanced:
            merges = pruning.settled_merges(activations, cosine_rows, threshold)
        else:
            merges = pruning.merges(activations, threshold, cancel=True)
        pruned = exact <= merges.shape[1] < encoder.shape[1]
        if pruned or (recipe.balanced and not exact):
            encoder, decoder = encoder @ merges, None
        last = not pruned and bool(recipe.settle or merges.shape[1] < exact)
    return _arrays(*tensors) | {"rounds": np.array(history)}


def _train(
    job: Job,
    encoder: Tensor,
    decoder: Tensor,
    x: Tensor,
    perceptual: PerceptualLoss,
    epochs: int,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    recipe, term = RECIPES[job.settings["ppdc_recipe"]], job.settings["perceptual"]
    term = "kl" if term == "labels" else term
    weights = [part.clone().requires_grad_() for part in (*_parts(encoder), *_parts(decoder))]
    rows = int(min(len(x), recipe.epoch_rows))
    batches = math.ceil(rows / recipe.batch)
    descent = Descent(weights, recipe.rate, epochs * batches, recipe.sgd)

    def loss(batch: Tensor) -> Tensor:
        decoded = torch.addmm(weights[3], torch.addmm(weights[1], batch, weights[0]), weights[2])
        error = functional.mse_loss(decoded, batch)
        if term == "none":
            return error
        return error.add(perceptual(term, decoded, batch), alpha=recipe.perceptual_weight)

    best = math.inf
    for epoch in range(1, epochs + 1):
        drawn = x.index_select(0, torch.randperm(len(x), generator=generator)[:rows])
        with torch.enable_grad():
            for batch in drawn.tensor_split(batches):
                descent.step(loss(batch))
        if recipe.sgd or epoch == epochs:
            # Adam keeps its last epoch, so one batch is enough to notice divergence.
            sample = drawn if recipe.sgd else batch
            reached = float(apply(lambda part: loss(part).expand(len(part)), sample).mean())
            if reached < best:
                best = reached
                encoder, decoder = (torch.vstack(weights[i : i + 2]).detach() for i in (0, 2))
    if best == math.inf:
        raise FloatingPointError("PPDC diverged: its loss is not a number")
    return encoder, decoder


def _measure(
    job: Job,
    autoencoder: Compressor,
    projection: Compressor,
    held_out: Tensor,
    perceptual: PerceptualLoss,
) -> list[float]:
    """A round's row of ROUND_COLUMNS, on a sample of the validation rows."""
    every = max(1, len(held_out) // _MEASURED_ROWS)
    decoded = autoencoder.inverse(autoencoder(held_out[::every]))
    original = to_float(job.validation[::every]).flatten(1).double()
    error = functional.mse_loss(job.before.inverse(projection.inverse(decoded)).double(), original)
    return [
        autoencoder.encoder[-1].size,
        error.item(),
        perceptual.measure(decoded, held_out[::every]),
    ]
