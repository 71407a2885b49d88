"""Arithmetic with constants, merged into the node before it where that gives the same result."""

import numpy as np

from tellapart.exporting.fixed_graph import Value, Variable, apply, made_by


def add(x: Value, term: Value) -> Value:
    """Adding 0 is dropped, and two single numbers in a row are added as one."""
    if isinstance(x, Variable) and isinstance(term, np.ndarray) and term.ndim == 0:
        if term == 0:
            return x
        earlier = made_by("Add", x)
        if earlier and earlier.inputs[0] is not None and _is_number(earlier.inputs[1]):
            return add(earlier.inputs[0], apply("Add", earlier.inputs[1], term))
    return apply("Add", x, term)


def multiply(x: Value, factor: Value) -> Value:
    """Multiplying by 1 is dropped, and a factor for each column of a matrix product goes into its weights."""
    if isinstance(x, Variable) and isinstance(factor, np.ndarray):
        if _is_number(factor) and factor == 1:
            return x
        product = made_by("MatMul", x)
        if (
            product
            and isinstance(weights := product.inputs[1], np.ndarray)
            and factor.ndim < weights.ndim == 2
        ):
            return apply("MatMul", product.inputs[0], weights * factor)
    return apply("Mul", x, factor)


def _is_number(value: Value | None) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 0
