import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tellapart.core.splitting import folds, hold_out

# Each row's class and group. Groups span classes freely.
tables = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 40), st.booleans()), max_size=80)


def unpack(table):
    labels, groups, chosen = np.array(table, np.intp).reshape(-1, 3).T
    return np.flatnonzero(chosen), labels, groups


def singles(*sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(labels)), labels, np.arange(len(labels))


@given(tables, st.integers(0, 60))
def test_holding_out_parts_the_rows_by_whole_groups_and_leaves_half_of_each_class(table, count):
    rows, labels, groups = unpack(table)
    kept, held = hold_out(rows[::-1], labels, groups, count, seed=0)
    assert sorted([*kept, *held]) == list(rows)
    assert list(kept) == sorted(kept) and list(held) == sorted(held)
    assert not set(groups[kept]) & set(groups[held])
    assert (np.bincount(labels[held], minlength=5) <= np.bincount(labels[kept], minlength=5)).all()


def test_classes_are_held_out_in_proportion():
    rows, labels, groups = singles(600, 300, 100)
    _, held = hold_out(rows, labels, groups, 100, seed=0)
    assert list(np.bincount(labels[held])) == [60, 30, 10]


def test_a_rare_class_gives_one_group_and_a_lone_image_none():
    rows, labels, groups = singles(5000, 2, 1)
    _, held = hold_out(rows, labels, groups, 20, seed=0)
    assert list(np.bincount(labels[held], minlength=3)) == [19, 1, 0]


def test_a_thousand_classes_give_one_image_each():
    rows, labels, groups = singles(*[5] * 1000)
    _, held = hold_out(rows, labels, groups, 1000, seed=0)
    assert list(labels[held]) == list(range(1000))


def test_large_groups_do_not_swell_the_held_out_part():
    rows, labels, _ = singles(*[120] * 43)
    _, held = hold_out(rows, labels, rows // 30, 430, seed=0)
    assert len(held) == 420


def test_one_bulky_group_is_passed_over_for_small_ones():
    rows, labels, groups = singles(100, 100)
    groups[:45] = 0
    for seed in range(30):
        assert hold_out(rows, labels, groups, 60, seed)[1].min() >= 45


def test_the_seed_decides():
    data = singles(50, 50)
    first, again, other = (list(hold_out(*data, 10, seed)[1]) for seed in (1, 1, 2))
    assert first == again != other
    first, again, other = (list(folds(*data, 5, seed)[0]) for seed in (1, 1, 2))
    assert first == again != other


@given(tables, st.integers(2, 6))
def test_folds_cover_the_rows_with_whole_groups(table, count):
    rows, labels, groups = unpack(table)
    parts = folds(rows, labels, groups, count, seed=0)
    assert len(parts) == count
    assert sorted(np.concatenate(parts)) == list(rows)
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups[rows]))
    assert sum(len(part) > 0 for part in parts) == min(count, len(set(groups[rows])))


def test_folds_are_even_in_size_and_in_each_class():
    rows, labels, groups = singles(52, 7, 3, 3)
    counts = np.array([np.bincount(labels[part], minlength=4) for part in folds(rows, labels, groups, 5, 0)])
    assert np.ptp(counts, axis=0).max() == 1
    assert list(counts.sum(axis=1)) == [13] * 5


def patients(count):
    """Each has images of all three classes, in proportions of their own."""
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(count), 60)
    labels = np.concatenate([random.choice(3, 60, p=random.dirichlet([9, 6, 3])) for _ in range(count)])
    return np.arange(len(groups)), labels, groups


def test_groups_that_span_classes_are_held_out_in_proportion():
    rows, labels, groups = patients(40)
    _, held = hold_out(rows, labels, groups, 480, seed=0)
    assert np.abs(np.bincount(labels[held]) / np.bincount(labels) - 0.2).max() < 0.05
    assert all(len(part) == 480 for part in folds(rows, labels, groups, 5, seed=0))


def test_one_of_a_few_large_groups_is_held_out():
    assert len(hold_out(*patients(4), 10, seed=0)[1]) == 60
