import numpy as np
import pytest

from tellapart.ink.planes import find_components, median, quantile


@pytest.mark.parametrize("side", [40, 400])
def test_components_are_measured_alike_in_small_and_large_masks(side):
    mask = np.zeros((side, side + 7), bool)
    mask[0:3, 5:9] = mask[3, 9] = True  # joined at a corner
    mask[-6:, -2:] = True
    labels, boxes, areas = find_components(mask)
    assert boxes[1:].tolist() == [[5, 0, 10, 4], [side + 5, side - 6, side + 7, side]]
    assert areas[1:].tolist() == [13, 12]
    assert (labels[3, 9], labels[-1, -1], labels[20, 20]) == (1, 2, 0)


@pytest.mark.parametrize("count", [1, 6, 7])
def test_median_is_numpys(count):
    values = np.random.default_rng(count).integers(130, 256, count).astype(np.uint8)
    assert median(values) == np.median(values)


def test_quantile_counts_only_what_the_mask_shows():
    values = np.arange(100, dtype=np.uint8).reshape(10, 10)
    assert quantile(values, 0.5) == 49
    assert quantile(values, 0.5, mask=(values >= 80).view(np.uint8)) == 89
