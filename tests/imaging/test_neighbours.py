import numpy as np

from tellapart.imaging.neighbours import distances, join, nearest


def test_nearest_is_exact_within_one_cell():
    points = np.random.default_rng(0).standard_normal((50, 5), np.float32)
    assert np.array_equal(nearest(points, 4, 64, 3), np.argsort(distances(points), axis=1)[:, :4])


def test_twins_are_found_across_many_cells_and_no_neighbour_repeats():
    random = np.random.default_rng(0)
    points = random.standard_normal((2000, 20), np.float32)
    found = nearest(
        np.vstack([points, points + 0.03 * random.standard_normal(points.shape, np.float32)]), 5, 64, 8
    )
    assert np.mean(found[:2000, 0] == np.arange(2000, 4000)) > 0.995
    assert all(len({row, *others}) == 6 for row, others in enumerate(found.tolist()))


def test_join_follows_chains_up_to_the_limit():
    chain = np.array([[0, 1, 2], [1, 2, 3]])
    assert list(join(5, [(chain, 5)])) == [0, 0, 0, 0, 4]
    assert list(join(5, [(chain, 3)])) == [0, 0, 0, 3, 4]
