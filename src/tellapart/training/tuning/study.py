"""The Optuna study: where it is kept, which trials it prunes, and what mattered in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import sklearn.ensemble  # noqa: F401  Optuna would import it only after the time is up.
from filelock import FileLock
from optuna.distributions import FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from tellapart.core.cache import cache_folder, trim
from tellapart.core.events import Listener, Note
from tellapart.recipes.contract import Examples
from tellapart.recipes.search_space import Range

LIMIT_BYTES = 1 << 26  # for all studies together
RANDOM_TRIALS = 7  # before the sampler starts to follow the scores
LEADERS = 3
MARGIN = 0.03  # how far above the leaders' losses a trial may be; less saves time, and loses slow starters
ENOUGH_TO_EXPLAIN = 6  # trials


class BehindTheLeaders(optuna.pruners.BasePruner):
    """Prunes a trial whose loss is well above what each of the best trials had at the same point.

    A median of losses would favour settings that overfit. The leaders are chosen on validation images,
    so if they learn slowly, others may too.
    """

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        leaders = ranked(study, round=0, passes=trial.user_attrs["passes"])[:LEADERS]
        if trial.user_attrs["round"] or len(leaders) < LEADERS or (stage := trial.last_step) is None:
            return False
        # Losses are reported negated, since the study maximises.
        worst = min(other.intermediate_values.get(stage, -np.inf) for other in leaders)
        return trial.intermediate_values[stage] < (1 + MARGIN) * worst


def ended(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that came to a result. One that was cut off or killed has none."""
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])


def ranked(study: optuna.Study, **facts: object) -> list[FrozenTrial]:
    """The finished trials of which these facts hold, best first."""
    finished = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    chosen = [trial for trial in finished if facts.items() <= trial.user_attrs.items()]
    return sorted(chosen, key=lambda trial: -trial.values[0])


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def open_study(examples: Examples, identity: dict[str, Any], seed: int, listener: Listener) -> optuna.Study:
    """The study of these examples, with its earlier trials. `identity` is all else that shapes a score."""
    path = cache_folder("studies") / f"{examples.digest([seed, identity])}.log"
    try:
        storage = _journal(path)
    except OSError:
        listener(Note(f"Cannot write to {path.parent}, so this search cannot resume. See TELLAPART_CACHE."))
        storage = None
    study = optuna.create_study(
        storage=storage,
        study_name="tune",
        direction="maximize",
        pruner=BehindTheLeaders(),
        load_if_exists=True,
    )
    # The same seed again would draw the same random trials again. A trial that was killed is no bad sign.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=(seed + len(study.trials)) % (1 << 32), constant_liar=False
    )
    return study


def _journal(path: Path) -> JournalStorage:
    path.parent.mkdir(parents=True, exist_ok=True)
    trim(path.parent, LIMIT_BYTES, _is_journal)
    path.touch()
    # Unlike Optuna's own lock, this one goes when its process is killed.
    lock: Any = FileLock(path.with_name("tellapart.lock"))
    try:
        if path.read_bytes()[-1:] in (b"", b"\n"):
            return JournalStorage(JournalFileBackend(str(path), lock))
    except ValueError:
        pass
    path.write_bytes(b"")  # it was damaged
    return JournalStorage(JournalFileBackend(str(path), lock))


def _is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(1024).startswith(b'{"op_code"')


def distributions(ranges: dict[str, Range], usual: dict[str, float]) -> dict[str, Any]:
    """Each range, widened if need be to hold the recipe's usual value."""
    return {
        name: FloatDistribution(min(span.low, usual[name]), max(span.high, usual[name]), log=span.log)
        for name, span in ranges.items()
    }


def importances(trials: list[FrozenTrial]) -> dict[str, float]:
    """Each setting's share in the differences between scores, largest first. Empty if that is unknown."""
    scores = [trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE]
    if len(trials) < ENOUGH_TO_EXPLAIN or len(set(scores)) < 2:
        return {}
    # A setting that gets trials pruned matters, so those count as the worst that finished.
    scored = optuna.create_study(direction="maximize")
    for trial in trials:
        value = trial.values[0] if trial.state == TrialState.COMPLETE else min(scores)
        scored.add_trial(
            optuna.create_trial(params=trial.params, distributions=trial.distributions, value=value)
        )
    judge = optuna.importance.FanovaImportanceEvaluator(n_trees=24, max_depth=5, seed=0)
    shares = optuna.importance.get_param_importances(scored, evaluator=judge)
    return {name: float(share) for name, share in shares.items()}
