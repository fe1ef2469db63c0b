"""One entry per kind of model. Its fitting is a file in `core/train/`."""

from dctppdc.config.declarations import Learner, Settings
from dctppdc.config.learners import networks

BUILT_IN = {"mlp": networks.MLP, "cnn": networks.CNN}  # by the value of `model`
# Trials are compared with these. They are fitted on raw rows, and neither costed nor deployed.
REFERENCES = {
    "logistic_regression": Learner("references:fit_logistic", settings={}),
    "boosted_trees": Learner("references:fit_trees", settings={}),
}
DEFAULT = "mlp"
LEARNERS = (networks.FROZEN, networks.OWN, *BUILT_IN.values())


def is_own(model: str) -> bool:
    """Whether it names a user's factory."""
    return ":" in model


def learner_of(settings: Settings) -> Learner:
    own = networks.FROZEN if settings.get("frozen") else networks.OWN
    return BUILT_IN.get(settings.get("model", DEFAULT), own)
