"""The search: many short trials, then longer runs of the few that led."""

import math
import time
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from tellapart.core.errors import TrainingError
from tellapart.core.events import Listener, Note, Progress
from tellapart.core.wording import percent
from tellapart.recipes.search_space import Values, two_digits
from tellapart.training.tuning.result import Trial, Tuning, as_pairs
from tellapart.training.tuning.study import distributions, ended, importances, ranked
from tellapart.training.tuning.trials import Stop, TrialRunner

# Shares of the time. Shorter trials search wider, but favour settings that suit only short runs.
TRIAL_SHARE = 0.02
FINALS = ((3, 0.08), (1, 0.22))  # for each later round: how many leaders run again, and the share of each
SEARCH_SHARE = 0.48  # what the finals leave, with room for one to run late
LONGER = 1.5  # a run is repeated only if it can be this many times as long
STAGES = (0.2, 0.35, 0.5, 0.7)  # the shares of a trial at which it may be pruned
FINAL_MOST_SHARE = 0.85  # of the time left, so that a longer run ends before the deadline
RECENT_SHARE = 0.25  # of a trial's losses so far, whose mean it is pruned by
TIE_BREAK = 1e-7  # the weight of confidence beside accuracy; less than one image is worth


class Search:
    """Adds trials to a study until the deadline. Short trials are round 0, and longer runs come after."""

    def __init__(self, study: optuna.Study, trials: TrialRunner, deadline: float, listener: Listener) -> None:
        self._study, self._trials, self._deadline, self._listener = study, trials, deadline, listener
        self._began = time.monotonic()
        self._resumed = len(self._short_trials())
        self._count = math.inf
        self.trial_seconds = 0.0  # with the usual settings

    def run(self, seconds: float, count: float) -> None:
        """Add up to `count` short trials, and the finals, at the lengths that suit a budget of `seconds`."""
        if self._resumed:
            self._listener(Note(f"Resuming an earlier search of {self._resumed:,} trials."))
        self._count, passes = count, self._passes_for(seconds)
        first_tries = self._first_tries(passes)
        seconds = min(seconds, self._deadline - time.monotonic())
        self._explore(passes, first_tries, time.monotonic() + SEARCH_SHARE * seconds)
        for number, (leaders, share) in enumerate(FINALS):
            for leader in ranked(self._study, round=number)[:leaders]:
                self._run_longer(leader, share * seconds)
        self._explore(passes, first_tries, self._deadline)

    def result(self) -> Tuning | None:
        """None if no trial has finished. The skipped files and the plot are left for the caller."""
        if not ranked(self._study):
            return None
        short, best = self._short_trials(), self._study.best_trial
        finals = [trial for trial in ended(self._study) if trial.user_attrs["round"]]
        numbers: dict[tuple[Any, ...], int] = {}  # of the first short trial with each set of values
        for number, trial in enumerate(short, 1):
            numbers.setdefault(_key(trial.params), number)
        passes = ranked(self._study, round=0)[0].user_attrs["passes"]
        of_same_length = [trial for trial in short if trial.user_attrs["passes"] == passes]
        finished = ranked(self._study, round=0, passes=passes)
        usual = [trial for trial in finished if trial.params == self._trials.usual]
        return Tuning(
            recipe=self._trials.choice.name,
            best=_describe(numbers[_key(best.params)], best),
            usual=_describe(numbers[_key(usual[0].params)], usual[0]) if usual else None,
            trials=tuple(_describe(number, trial) for number, trial in enumerate(short, 1)),
            finals=tuple(_describe(numbers[_key(trial.params)], trial) for trial in finals),
            length=self._trials.passes(best.user_attrs["settings"]) / self._trials.usual_passes,
            resumed=self._resumed,
            importance=importances(of_same_length),
            validation_images=self._trials.validation_images,
        )

    def all_diverged(self) -> bool:
        return bool(self._short_trials()) and not ranked(
            self._study
        )  # none is pruned until others have finished

    def _first_tries(self, passes: float) -> list[Values]:
        """The values to try before the sampler chooses any, unless trials of this length have finished."""
        if ranked(self._study, round=0, passes=passes):
            return []
        if earlier := ranked(self._study):
            return [self._trials.usual, earlier[0].params]
        if self._trials.try_early:
            return [self._trials.usual, self._trials.usual | self._trials.try_early]
        return [self._trials.usual]

    def _passes_for(self, seconds: float) -> float:
        """A short trial's length. Speed is measured once in a study, so one budget gives one length."""
        if "seconds_per_pass" not in self._study.user_attrs:
            self._study.set_user_attr("seconds_per_pass", self._trials.seconds_per_pass())
        pace = self._study.user_attrs["seconds_per_pass"]
        passes = two_digits(min(TRIAL_SHARE * seconds / pace, self._trials.most_passes))
        self.trial_seconds = pace * self._trials.passes(self._trials.settings(self._trials.usual, passes))
        return passes

    def _explore(self, passes: float, first_tries: list[Values], until: float) -> None:
        """Run short trials, `first_tries` first, until there are enough or the clock reaches `until`."""
        if self._deadline == math.inf:  # only the number of trials ends this search
            until = math.inf
        while self._share_of_trials() < 1 and time.monotonic() < until:
            self._try(first_tries.pop(0) if first_tries else None, passes, round=0)

    def _run_longer(self, leader: FrozenTrial, seconds: float) -> None:
        """Repeat a leading trial for about `seconds`, if that is clearly longer than it has had."""
        trials, facts = self._trials, leader.user_attrs
        pace = facts["seconds"] / trials.passes(facts["settings"])
        seconds = min(seconds, FINAL_MOST_SHARE * (self._deadline - time.monotonic()))
        passes = two_digits(min(max(seconds, 0) / pace, trials.most_passes))
        earlier = [trial.user_attrs for trial in ended(self._study) if trial.params == leader.params]
        longest = max(trials.passes(other["settings"]) for other in earlier)
        if trials.passes(trials.settings(leader.params, passes)) >= LONGER * longest:
            self._try(leader.params, passes, round=facts["round"] + 1)

    def _try(self, values: Values | None, passes: float, round: int) -> None:
        """Run one trial and record its outcome. Without `values`, the sampler chooses them."""
        if values:
            self._study.enqueue_trial(values)
        trial = self._study.ask(distributions(self._trials.ranges, self._trials.usual))
        settings, began = self._trials.settings(trial.params, passes), time.monotonic()
        facts: dict[str, Any] = {"round": round, "passes": passes, "settings": settings}
        for name, fact in facts.items():
            trial.set_user_attr(name, fact)
        state, value = TrialState.PRUNED, None
        try:
            accuracy, confidence = self._trials.score(settings, self._watcher(trial))
            state, value = TrialState.COMPLETE, accuracy + TIE_BREAK * confidence
            trial.set_user_attr("accuracy", accuracy)
        except Stop:
            state = TrialState.FAIL
        except (optuna.TrialPruned, TrainingError) as error:
            trial.set_user_attr("outcome", "diverged" if isinstance(error, TrainingError) else "pruned")
        trial.set_user_attr("seconds", time.monotonic() - began)
        self._study.tell(trial, value, state)
        if value is not None and self._study.best_trial.number == trial.number:
            self._listener(Note(f"Best so far: {percent(accuracy, 2)} with {' '.join(as_pairs(settings))}"))

    def _watcher(self, trial: optuna.Trial) -> Listener:
        """The trial's listener. It keeps the deadline, and tells Optuna the loss at each stage."""
        losses: list[float] = []
        stage = 0

        def watch(event: Progress | Note) -> None:
            nonlocal stage
            now = time.monotonic()
            if now >= self._deadline:
                raise Stop
            if isinstance(event, Note):  # advice on settings that the user did not choose
                return
            share = max(self._share_of_trials(), (now - self._began) / (self._deadline - self._began))
            self._listener(Progress("searching", int(100 * share), 100))
            losses.append(event.loss or 0.0)
            passed = sum(event.done >= part * event.total for part in STAGES)
            if passed > stage and event.done < event.total:
                stage = passed
                recent = losses[-math.ceil(RECENT_SHARE * len(losses)) :]
                trial.report(-sum(recent) / len(recent), stage)
                if trial.should_prune():
                    raise optuna.TrialPruned

        return watch

    def _short_trials(self) -> list[FrozenTrial]:
        return [trial for trial in ended(self._study) if not trial.user_attrs["round"]]

    def _share_of_trials(self) -> float:
        """How much of the number of new trials that was asked for has been run."""
        return 0 if self._count == math.inf else (len(self._short_trials()) - self._resumed) / self._count


def _key(values: Values) -> tuple[Any, ...]:
    return tuple(sorted(values.items()))


def _describe(number: int, trial: FrozenTrial) -> Trial:
    facts = trial.user_attrs
    outcome = facts.get("outcome", "finished")
    return Trial(number, outcome, facts["settings"], facts.get("accuracy"), facts["seconds"])
