import copy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tellapart
from tests.shapes import NAMES, shapes, write_folders


@pytest.fixture
def classifier():
    return tellapart.Classifier("convnet", "fast", settings={"steps": 40})


def test_flat_rows_in_a_pipeline_and_cross_validation(classifier):
    images, labels = shapes()
    pipeline = make_pipeline(StandardScaler(), clone(classifier))
    assert cross_val_score(pipeline, images.reshape(len(images), -1), labels, cv=2).min() > 0.85


def test_labels_keep_their_type_and_columns_follow_them(classifier, tmp_path):
    images, names = shapes()
    numbers = np.array([10, 2, -1])[np.searchsorted(NAMES, names)]
    paths = sorted(write_folders(tmp_path, images, names).glob("*/*.png"), key=lambda path: int(path.stem))
    fitted = copy.deepcopy(classifier.fit(paths, numbers))
    assert fitted.classes_.tolist() == [-1, 2, 10]
    assert fitted.predict(images[[0, 40, 80]]).tolist() == [10, 2, -1]
    assert fitted.predict_proba(images[:1] / 255).argmax() == 2


def test_missing_values_are_refused(classifier):
    with pytest.raises(ValueError, match="NaN"):
        classifier.fit(np.full((4, 16), np.nan), [0, 0, 1, 1])


def test_it_must_be_fitted_first(classifier):
    with pytest.raises(NotFittedError):
        classifier.predict(shapes(1)[0])
