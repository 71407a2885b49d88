import pytest

from tellapart.core.wording import percent


@pytest.mark.parametrize(
    ("share", "digits", "expected"),
    [
        (0.867, 1, "86.7%"),
        (4267 / 4268, 1, "99.98%"),
        (1 - 1e-6, 2, "99.9999%"),
        (0.996, 0, "99.6%"),
        (1 / 4268, 1, "0.02%"),
        (1 - 1e-16, 1, "100.0%"),
        (0, 0, "0%"),
    ],
)
def test_a_percentage_is_never_rounded_to_all_or_none(share, digits, expected):
    assert percent(share, digits) == expected
