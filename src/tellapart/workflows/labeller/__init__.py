"""From an unsorted folder to a model, by asking a person about few of its images."""

from tellapart.core.extras import require_training

require_training("Labelling")

from tellapart.workflows.labeller.labeller import Labeller  # noqa: E402 (it needs the extra)

__all__ = ["Labeller"]
