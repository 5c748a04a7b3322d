"""The one place where a config is sent on: to `kd-fit` if it has a committee, and otherwise to a run or a chain."""

from pathlib import Path
from typing import Optional

from allennlp_kd.errors import InputError
from allennlp_kd.fitting.fit import fit
from allennlp_kd.plugin.configs.request import Request
from allennlp_kd.plugin.experiments import chain, run
from allennlp_kd.plugin.running.jobs import Start
from allennlp_kd.settings import Settings
from allennlp_kd.store.runs import Run


def default_generations(settings: Settings) -> int:
    """Returns how many students follow generation 0 in a study that does not say."""
    if settings.is_group:
        return 0
    return 1 if settings.committee else 3


def run_config(
    request: Request, directory: Path, generations: Optional[int], start: Start, shared: Optional[chain.Shared] = None
) -> None:
    """
    Trains what a config describes, and leaves the result in `directory`.

    # Parameters

    request : `Request`
        The config and its settings.
    directory : `Path`
        Where the run goes.
    generations : `Optional[int]`
        How many students follow generation 0. None trains one model, as `allennlp train` does.
    start : `Start`
        Whether to recover, replace or only check.
    shared : `Optional[chain.Shared]`, optional (default = `None`)
        In a study, what its chains work out only once.
    """
    shared = shared or chain.Shared()
    if request.settings.committee:
        key = chain.training_key(chain.first_generation(request))
        fit(request, directory, generations, start, shared.first_generations.get(key), is_lone=generations is None)
        shared.first_generations.setdefault(key, Run(directory).committee)
    elif request.settings.codebook:
        raise InputError("A codebook is for kd-fit, or for a config with the setting effort or members.")
    elif generations is None:
        run.train(request, directory, start)
    else:
        chain.run_chain(request, directory, generations, start, shared)
