"""Carrying a trained convnet on with the held-out images. `recipes/held_out.py` says why."""

from dataclasses import replace

from tellapart.core.splitting import Split
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Run
from tellapart.recipes.convnet.learner import ConvLearner
from tellapart.recipes.convnet.plan import Plan
from tellapart.recipes.held_out import RATE_KEPT, STAGE, further_steps, with_held_out
from tellapart.recipes.loop import run_steps

AUGMENT_KEPT = 0.7  # of the strength that the first run began with


def further_plan(plan: Plan, split: Split) -> Plan | None:
    """How to carry on with the held-out images, or None if they may not or need not be learnt."""
    steps = further_steps(plan.steps, split)
    if not steps:
        return None
    return replace(plan, steps=steps, rate=RATE_KEPT * plan.rate, augment=AUGMENT_KEPT * plan.augment)


def learn_held_out(learner: ConvLearner, plan: Plan, run: Run, checkpoint: Checkpoint) -> ConvLearner:
    """A copy of the trained learner that has carried on with all the images."""
    everything, chances = with_held_out(learner.examples)
    further = ConvLearner(everything, plan, run, chances, learner.mirrored)
    further.network.load_state_dict(learner.network.state_dict())
    run_steps(further, plan.steps, run, checkpoint, STAGE)
    if everything.multi_hot is None:  # unfamiliarity reads the best logit, which must mean the same in both
        learner.network.level_logits()
        further.network.level_logits()
    return further
