"""Choosing a recipe by trying them. This is the one place where that choice is made.

Each recipe gets a cheap trial. Then, for as long as one that trails might still catch up, trials are carried
further: a short run to a full one, and a sample to a larger one. Pretrained features win a tie.
"""

import math
from dataclasses import dataclass, replace

from tellapart.core.errors import UsageError
from tellapart.core.events import Note
from tellapart.core.wording import counted, percent
from tellapart.embedding import BackboneUnavailableError
from tellapart.recipes.contract import Run
from tellapart.training import aspect
from tellapart.training.budget import Budget
from tellapart.training.data import Selection, TrainingData, read_and_split
from tellapart.training.fitting import Choice, Trained, affordable, fit, train_named
from tellapart.training.trials import GROWTH, USUAL_SLOPE, Trial, Trials

WORTH_CHASING = 0.005  # a smaller gain does not pay for more work
FEW_IMAGES = 2000  # up to this many, a mere tie is worth trying all of them for
SMALL_SIDE = 64  # larger pictures have detail that a quick recipe never sees, so its word is not final
SLOW_TO_READ = 256  # images with a side this long are decoded once, not once for each recipe
DOWNLOAD_SECONDS = 14.0  # a hub that never answers must still leave time for another recipe
SLOWER_MISTAKES = 0.7  # the share of the mistakes that slower settings must get down to
NOTHING_TO_GAIN = 0.015  # an error at which quicker settings lose nothing


def train_best(candidates: list[Choice], selection: Selection, run: Run, budget: Budget | None) -> Trained:
    """Train whichever of the candidates suits the data best, on stretched images or else on padded ones."""
    candidates = able_to_learn(candidates, selection)
    if len(candidates) == 1:
        stretched = train_named(candidates[0], selection, run, budget)
    else:
        stretched = _by_contest(candidates, read_for(candidates, selection, run, budget), run, budget)
    if budget or not aspect.shape_matters(stretched):
        return stretched

    run.listener(Note("The pictures' shapes tell classes apart. Training again, without stretching them."))
    data = aspect.padded(stretched.data)
    if len(candidates) == 1:
        padded = fit(candidates[0], data, run, None)
    else:
        padded = _by_contest(candidates, data, run, None)
    better, worse = sorted([stretched, padded], key=aspect.held_out_error)
    worse.fitted.release()
    if better is stretched:
        run.listener(Note("That was no better, so the first model stands."))
    return better


def _by_contest(candidates: list[Choice], data: TrainingData, run: Run, budget: Budget | None) -> Trained:
    contest = Contest(candidates, data, run, budget)
    winner = contest.by_forecast() if budget else contest.to_the_end()
    reason = contest.reason_for(winner)
    run.listener(Note(f"Chose {winner.choice.name}: {reason}."))
    return replace(contest.finish(winner), reason=reason, backbone_unavailable=contest.backbone_unavailable)


def able_to_learn(candidates: list[Choice], selection: Selection) -> list[Choice]:
    """Those that can learn the data's kind of labels. Refuses if none can."""
    able = [choice for choice in candidates if choice.recipe.multi_label or not selection.multi_label]
    if not able:
        raise UsageError(
            f"The {candidates[0].name} recipe gives each image one label, and in this data an image may "
            "have several. Leave out --recipe."
        )
    return able


def read_for(candidates: list[Choice], selection: Selection, run: Run, budget: Budget | None) -> TrainingData:
    """Read the images in the first candidate's form or, if they are slow to read, in the largest form."""
    forms = [choice.form(selection.job(run)) for choice in candidates]
    form = forms[0]
    if min(selection.survey.height, selection.survey.width) >= SLOW_TO_READ and not budget:
        form = max(forms, key=lambda form: form.height * form.width)
    return read_and_split(selection, form, run.seed, run.listener)


@dataclass(frozen=True)
class _Absence:
    """Why a recipe was not tried."""

    reason: str
    backbone_unavailable: bool = False


class Contest:
    """The candidates' latest trials. Making one gives each candidate its first."""

    def __init__(self, candidates: list[Choice], data: TrainingData, run: Run, budget: Budget | None) -> None:
        self.trials = Trials(data, run, budget)
        self._data, self._run, self._budget = data, run, budget
        self._latest: dict[str, Trial] = {}
        self._absences: list[_Absence] = []
        for choice in candidates:
            outcome = self._first_trial(choice)
            if isinstance(outcome, _Absence):
                self._absences.append(outcome)
                continue
            self._latest[choice.name] = outcome
            if self._settles_it(outcome):
                break

    @property
    def backbone_unavailable(self) -> bool:
        return any(absence.backbone_unavailable for absence in self._absences)

    def leader(self) -> Trial:
        """The trial with the least error so far, or a pretrained one that ties with it."""
        return self.trials.comparison.leader(list(self._latest.values()))

    def by_forecast(self) -> Trial:
        """The trial whose recipe is likely to end best, for when there is time to train only one."""
        trials = list(self._latest.values())
        forecasts = [replace(trial, error=self.trials.hoped_error(trial, USUAL_SLOPE)) for trial in trials]
        return self._latest[self.trials.comparison.leader(forecasts).choice.name]

    def to_the_end(self) -> Trial:
        """The winner, once no other recipe could catch up."""
        while len(self.trials.judged):
            leader = self.leader()
            # Its full run is needed anyway, and may put its rivals out of reach, or fall behind them.
            if leader.short_run and leader.choice.recipe.pretrained and not self.trials.is_last(leader):
                self._latest[leader.choice.name] = self.trials.next(leader)
                continue
            rivals = [trial for trial in self._latest.values() if self._could_catch_up(trial, leader)]
            if not rivals:
                break
            # Recipes are listed cheapest first, and a leader that improves may put its rivals out of reach.
            trial = next(
                trial
                for trial in self._latest.values()
                if (trial is leader or trial in rivals) and not self.trials.is_last(trial)
            )
            if trial.short_run:
                trial = self._with_best_settings(trial)
            self._latest[trial.choice.name] = self.trials.next(trial)
        return self.leader()

    def finish(self, winner: Trial) -> Trained:
        """The winner's recipe, trained on the run's own split."""
        trained = winner.trained
        if trained is None:
            trained = self._full_run(self._with_best_settings(winner))
        elif self.trials.split is not self._data.split:  # the trials held out images that the user did not
            trained = self._full_run(winner)
        runs = [trained, *(trial.trained for trial in self._latest.values() if trial.trained)]

        def release() -> None:
            for run in runs:
                run.fitted.release()

        return replace(trained, fitted=replace(trained.fitted, release=release))

    def reason_for(self, winner: Trial) -> str:
        judged = len(self.trials.judged)
        if self._absences:
            return self._absences[0].reason
        if not judged:
            return "there are too few images, or groups of them, to hold any out and compare recipes on"
        others = [trial for trial in self._latest.values() if trial is not winner]
        measure = self.trials.comparison.measure
        if not others:
            return f"on {judged:,} held-out images, {measure} is already {self._describe(winner)}"
        scores = ", and ".join(map(self._describe, [winner, *others]))
        reason = f"on the same {counted(judged, 'held-out image')}, {measure} is {scores}"
        if any(trial.error <= winner.error for trial in others):
            if self._budget:
                reason += ". With all the images or steps, it should at least draw level"
            elif self.trials.comparison.wins_ties(winner):
                reason += ". That is a tie, which goes to pretrained features"
        return reason

    def _describe(self, trial: Trial) -> str:
        height, width = trial.choice.input_size(self.trials.job)
        how = f"from {trial.images:,} images"
        if trial.short_run:
            how = "a full run" if trial.trained else "a short run"
        score = self.trials.comparison.score(trial.answers)
        return f"{percent(score)} for {trial.choice.name} ({how}, at {width} x {height} pixels)"

    def _first_trial(self, choice: Choice) -> Trial | _Absence:
        budget, job = self._budget, self.trials.job
        try:
            if budget and choice.recipe.ladder:
                tried = choice.recipe.trial_settings(job, choice.settings)
                if budget.left < DOWNLOAD_SECONDS and not choice.recipe.is_downloaded(job, tried):
                    return _Absence(
                        f"there is no time to download {choice.name}'s backbone, which is better on photos"
                    )
                choice, seconds = affordable(choice, self._data.selection, self._run, budget)
                if seconds > budget.left:
                    more = math.ceil(seconds - budget.left)
                    return _Absence(f"{choice.name}, which is better on photos, needs {more} s more")
            return self.trials.first(choice)
        except BackboneUnavailableError as problem:
            self._run.listener(Note(f"Warning: {problem}"))
            reason = "the pretrained backbone is unavailable, so photos will score lower than they could"
            return _Absence(reason, backbone_unavailable=True)

    def _settles_it(self, trial: Trial) -> bool:
        """Whether a short run did so well, on such simple images, that no other recipe need be tried."""
        if not (trial.short_run and trial.short_run.easy):
            return False
        survey = self._data.selection.survey
        return max(survey.height, survey.width) <= SMALL_SIDE or self.trials.comparison.is_ink

    def _could_catch_up(self, trial: Trial, leader: Trial) -> bool:
        if trial is leader or self.trials.is_last(trial):
            return False
        hoped, comparison = self.trials.hoped_error(trial), self.trials.comparison
        if comparison.wins_ties(trial) and len(self.trials.split.train) <= FEW_IMAGES:
            return hoped <= leader.error + 2 * comparison.tie_margin(trial, leader)  # a sample may be unlucky
        return hoped + WORTH_CHASING < leader.error

    def _with_best_settings(self, trial: Trial) -> Trial:
        """The trial, or one with slower or quicker settings if those prove worth it."""
        if self._budget or not len(self.trials.judged):
            return trial
        if trial.short_run:
            return trial if trial.short_run.easy else self._perhaps_slower(trial)
        enough_to_repay = len(self._data.rows) >= GROWTH * trial.images
        return self._perhaps_quicker(trial) if enough_to_repay and trial.error <= NOTHING_TO_GAIN else trial

    def _perhaps_slower(self, trial: Trial) -> Trial:
        settings = trial.choice.recipe.slower(self.trials.job, trial.choice.settings)
        if settings is None:
            return trial
        slower = self.trials.first(replace(trial.choice, settings=settings))
        before, after = self.trials.mistakes(trial), self.trials.mistakes(slower)
        if after >= min(SLOWER_MISTAKES * before, before - 2 * math.sqrt(before)):
            return trial
        measure = self.trials.comparison.measure
        self._run.listener(Note(f"More detail helps: {measure} is {self._describe(slower)}."))
        return slower

    def _perhaps_quicker(self, trial: Trial) -> Trial:
        settings = trial.choice.recipe.quicker(self.trials.job, trial.choice.settings)
        if settings is None:
            return trial
        quicker = self.trials.first(replace(trial.choice, settings=settings))
        return quicker if quicker.error <= NOTHING_TO_GAIN else trial

    def _full_run(self, trial: Trial) -> Trained:
        choice, job = trial.choice, self.trials.job
        try:
            choice.recipe.download(job, choice.settings)
        except BackboneUnavailableError as problem:  # `best` needs a larger one than its trial did
            self._run.listener(Note(f"Warning: {problem} Using the smaller backbone instead."))
            trial = replace(
                trial, choice=replace(choice, settings=choice.recipe.trial_settings(job, choice.settings))
            )
        return self.trials.full_run(trial, self._data.split)
