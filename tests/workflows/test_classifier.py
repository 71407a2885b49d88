import copy

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tellapart
from tellapart.workflows import classifier as classifier_module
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


def quick():
    return tellapart.Classifier("mlp", settings={"epochs": 20, "hidden": 16})


def flat_shapes():
    images, labels = shapes(10, size=8)
    return images.reshape(len(images), -1), labels


# No check is expected to fail. scikit-learn itself skips those that need pandas or the array API.
@parametrize_with_checks([quick()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(-1, 64), (-1, 8, 8)])
def test_rows_of_another_length_are_refused(shape):
    X, y = flat_shapes()
    fitted = quick().fit(X.reshape(shape), y)
    assert len(fitted.predict(X)) == len(fitted.predict(X[:, :49].reshape(-1, 7, 7))) == len(X)
    with pytest.raises(ValueError, match="49 features"):
        fitted.predict(X[:, :49])


def test_long_rows_that_are_no_square_need_a_shape():
    X, y = flat_shapes()
    with pytest.raises(ValueError, match="shape"):
        quick().fit(X[:, : 48 + 8], y)


def test_a_continuous_target_is_refused():
    X, y = flat_shapes()
    with pytest.raises(ValueError, match="continuous"):
        quick().fit(X, np.linspace(0, 1, len(y)))


@pytest.mark.parametrize("white", [1, 255, 4095])
@pytest.mark.parametrize("pack", [np.asarray, list], ids=["array", "list"])
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(white, pack):
    images, labels = shapes(10, size=8)
    X = images * (white / 255)
    fitted = quick().fit(pack(X), labels)
    X[0] /= 300
    together = fitted.predict_proba(pack(X))
    np.testing.assert_allclose(fitted.predict_proba(pack(X[:1])), together[:1], atol=1e-6)
    assert together.argmax(axis=1).tolist().count(0) not in (0, len(X))


def test_images_of_several_sizes_share_one_scale():
    images, labels = shapes(10, size=8)
    ragged = [image[: 7 + row % 2] / 255 for row, image in enumerate(images)]
    assert quick().fit(ragged, labels).range_ == (0, 1)


def test_groups_are_routed_to_training(monkeypatch):
    seen = []

    def train(dataset, **arguments):
        seen.append(dataset.groups)
        return tellapart.train(dataset, **arguments)

    monkeypatch.setattr(classifier_module, "train", train)
    X, y = flat_shapes()
    groups = [f"patient {row % 10}" for row in range(len(y))]
    with config_context(enable_metadata_routing=True):
        estimator = quick().set_fit_request(groups=True)
        cross_val_score(estimator, X, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise")
    assert [np.bincount(numbers).tolist() for numbers in seen] == [[3] * 5] * 2
