"""Following classes through renames and merges, for results that name them as they were."""

from collections import Counter

from tellapart.core.dataset import UNLABELLED
from tellapart.core.splitting import rows_by_class
from tellapart.labelling.session import Session

MEMBERS = 15  # of each class; a few of them may be relabelled without misleading


class EarlierClasses:
    """The classes at one moment. Each is known later by what most of its images are then called."""

    def __init__(self, session: Session) -> None:
        answers, keys = session.answers(), session.images.keys
        self._members = {
            answers.classes[answers.labels[rows[0]]]: [keys[row] for row in rows[:MEMBERS]]
            for rows in rows_by_class(answers.labels)
            if answers.labels[rows[0]] != UNLABELLED
        }

    def names_now(self, session: Session) -> dict[str, str]:
        """For each class that has been renamed or merged since, its present name."""
        answers, rows = session.answers(), session.images.rows
        names = {}
        for name, keys in self._members.items():
            labels = Counter(answers.labels[rows[key]] for key in keys if key in rows)
            del labels[UNLABELLED]
            if name not in answers.classes and labels:
                names[name] = answers.classes[labels.most_common(1)[0][0]]
        return names
