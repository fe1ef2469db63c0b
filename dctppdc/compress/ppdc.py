"""PPDC: a linear autoencoder, trained to keep a frozen classifier's view, and pruned by rounds."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dctppdc.compress import pca, pruning
from dctppdc.compress.contract import Fitted, Job, Linear
from dctppdc.compress.perceptual import Judge, fit_judge
from dctppdc.rows import apply, as_tensor, fit_scale, to_float
from dctppdc.train.loop import Descent

ROUND_COLUMNS = ("width", "reconstruction_mse", "perceptual_loss")


@dataclass(frozen=True)
class Recipe:
    sgd: bool  # plain SGD, keeping each round's best epoch; else Adam, decayed over each round
    rate: float
    batch: int
    least_steps: int  # per epoch; small data goes round more than once
    epoch_rows: float  # most rows that an epoch draws
    most_inputs: float  # wider rows are first projected on this many principal directions
    cosine_rows: int
    centred: bool  # inputs and activations
    cancel: bool  # opposed units both go
    refit: bool  # after pruning the decoder is solved for; else it starts afresh
    settle: int  # once nothing is pruned, end with a round this many times as long; 0: go on
    perceptual_weight: float


RECIPES = {
    "paper": Recipe(True, 0.001, 32, 1, math.inf, math.inf, 200, False, True, False, 0, 1.0),
    "fast": Recipe(False, 0.01, 256, 20, 10_000, 100, 2_000, True, False, True, 4, 1.0),
}


def fit(job: Job) -> Fitted:
    stages, keys, paper = job.stages, job.keys, job.settings["ppdc_recipe"] == "paper"
    front = _linear(stages.shared(keys["inputs"], lambda: _front(job)))
    with stages.uncharged():
        held_out = apply(lambda rows: front(job.before(rows)), job.validation)
    x = stages.local(f"rows of {keys['inputs']}", lambda: apply(front, job.x), lambda x: x.nbytes)
    judge = Judge(stages.shared(keys["judge"], lambda: fit_judge(job, x, held_out, paper)))
    found = stages.shared(keys["ppdc"], lambda: _rounds(job, x, held_out, front, judge))
    core = _linear({name: array for name, array in found.items() if name != "rounds"})
    return Fitted(
        Linear(
            front.centre,
            front.encoder @ core.encoder,
            core.bias,
            core.decoder @ front.decoder,
            front.inverse(core.offset[None])[0],
        ),
        [dict(zip(ROUND_COLUMNS, row, strict=True)) for row in found["rounds"].tolist()],
        lambda codes: {"perceptual_loss": judge.measure(core.inverse(codes), held_out)},
    )


def _arrays(step: Linear) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in step.state_dict().items()}


def _linear(arrays: dict[str, np.ndarray]) -> Linear:
    return Linear(**{name: as_tensor(array) for name, array in arrays.items()})


def _front(job: Job) -> dict[str, np.ndarray]:
    """The fixed map to the rows that the autoencoder works on; it is folded into the result."""
    recipe, x = RECIPES[job.settings["ppdc_recipe"]], job.x.flatten(1)
    if not recipe.centred:
        return _arrays(Linear.onto(torch.eye(x.shape[1]), torch.zeros(x.shape[1])))
    sample = x[:: math.ceil(len(x) / recipe.epoch_rows)]
    mean = fit_scale(sample, each=False).shift
    if x.shape[1] > recipe.most_inputs:
        basis = pca.leading(sample, mean, int(recipe.most_inputs), passes=2, seed=job.seed)
    else:
        basis = torch.eye(x.shape[1])
    gain = fit_scale(apply(Linear.onto(basis, mean), sample), each=False).gain
    return _arrays(Linear(mean, basis * gain, torch.zeros_like(gain), (basis / gain).T, mean))


def _layer(inputs: int, outputs: int, generator: torch.Generator) -> Tensor:
    """(inputs + 1, outputs), the bias last, drawn as `torch.nn.Linear` draws them."""
    return (2 * torch.rand(inputs + 1, outputs, generator=generator) - 1) / math.sqrt(inputs)


def _through(layer: Tensor, x: Tensor) -> Tensor:
    return torch.addmm(layer[-1], x, layer[:-1])


def _solve(code: Tensor, x: Tensor) -> Tensor:
    """The least-squares decoder."""
    code = functional.pad(code, (0, 1), value=1.0).double()
    gram = code.T @ code
    ridge = 1e-6 * gram.diagonal().mean() * torch.eye(len(gram))
    return torch.linalg.solve(gram + ridge, code.T @ x.double()).float().contiguous()


def _rounds(
    job: Job, x: Tensor, held_out: Tensor, front: Linear, judge: Judge
) -> dict[str, np.ndarray]:
    settings = job.settings
    recipe, generator = RECIPES[settings["ppdc_recipe"]], torch.Generator().manual_seed(job.seed)
    width = x.shape[1]
    encoder = _layer(width, width, generator)
    # A random draw, where the paper takes the first rows: a file may be sorted by class.
    probe = x[torch.randperm(len(x), generator=generator)[: recipe.cosine_rows]]
    decoder, last, history = None, False, []
    for number in range(1, settings["ppdc_rounds"] + 1):
        last = last or number == settings["ppdc_rounds"]
        if decoder is None and recipe.refit:
            encoder /= _through(encoder, probe).std(0, correction=0).clamp(min=1e-6)
            decoder = _solve(_through(encoder, probe), probe)
        elif decoder is None:
            decoder = _layer(encoder.shape[1], width, generator)
        epochs = settings["ppdc_epochs"] * ((last and recipe.settle) or 1)
        encoder, decoder = _train(job, encoder, decoder, x, judge, epochs, generator)
        core = Linear(torch.zeros(width), encoder[:-1], encoder[-1], decoder[:-1], decoder[-1])
        with job.stages.uncharged():
            history.append(_measure(job, core, front, held_out, judge))
        if last:
            break
        merges = pruning.merges(
            core(probe), settings["cosine_threshold"], recipe.centred, recipe.cancel
        )
        if merges.shape[1] < encoder.shape[1]:
            encoder, decoder = encoder @ merges, None
        elif recipe.settle:
            last = True
    return _arrays(core) | {"rounds": np.array(history)}


def _train(
    job: Job,
    encoder: Tensor,
    decoder: Tensor,
    x: Tensor,
    judge: Judge,
    epochs: int,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    recipe, term = RECIPES[job.settings["ppdc_recipe"]], job.settings["perceptual"]
    layers = [layer.clone().requires_grad_() for layer in (encoder, decoder)]
    rows = int(min(len(x), recipe.epoch_rows))
    batches = math.ceil(rows / recipe.batch)
    passes = math.ceil(recipe.least_steps / batches)
    descent = Descent(layers, recipe.rate, epochs * passes * batches, recipe.sgd)

    def loss(batch: Tensor) -> Tensor:
        decoded = _through(layers[1], _through(layers[0], batch))
        error = functional.mse_loss(decoded, batch)
        if term == "none":
            return error
        return error + recipe.perceptual_weight * judge.loss(term, decoded, batch)

    best = math.inf
    for epoch in range(epochs * passes):
        order = torch.randperm(len(x), generator=generator)[:rows]
        with torch.enable_grad():
            for batch in x.index_select(0, order).tensor_split(batches):
                descent.step(loss(batch))
        if recipe.sgd or epoch == epochs * passes - 1:
            reached = float(apply(lambda part: loss(part).expand(len(part)), x[order]).mean())
            if reached < best:
                best, (encoder, decoder) = reached, (layer.detach().clone() for layer in layers)
    if best == math.inf:
        raise FloatingPointError("PPDC diverged: its loss is not a number")
    return encoder, decoder


def _measure(job: Job, core: Linear, front: Linear, held_out: Tensor, judge: Judge) -> list[float]:
    """A round's row of ROUND_COLUMNS, on about 500 validation rows."""
    every = max(1, len(held_out) // 500)
    decoded = core.inverse(core(held_out[::every]))
    original = to_float(job.validation[::every]).flatten(1)
    error = functional.mse_loss(job.before.inverse(front.inverse(decoded)), original)
    return [len(core.bias), error.item(), judge.measure(decoded, held_out[::every])]
