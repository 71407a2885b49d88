"""The two operations that numba's vectoriser cannot make fast from their plain form."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64  # floats in one sum: enough registers to hide the adder's latency, few enough for AVX2 and NEON
LARGEST_POWER = 30  # in a sigmoid; further out, products are denormal and slow
_EXPONENT_BIAS = 127  # of float32
_MANTISSA_BITS = 23
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_BITS = ir.IntType(LANES)


def _add_rows(typing: Any, total: Any, matrix: Any, codes: Any, table: Any) -> Any:
    """`for i in nonzero(codes): total += table[codes[i] - 1] * matrix[i]`, on contiguous arrays.

    `codes` is LANES bytes; `total` and each row of `matrix` are LANES float32. As a plain loop, this would
    branch on every code and store the total after every term. As LLVM vectors it does neither.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total, matrix, codes, table = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        total, matrix = (builder.bitcast(array, _FLOATS.as_pointer()) for array in (total, matrix))
        loaded = builder.load(builder.bitcast(codes, _BYTES.as_pointer()), align=1)
        present = builder.bitcast(builder.icmp_unsigned("!=", loaded, _BYTES(None)), _BITS)
        with builder.if_then(builder.icmp_unsigned("!=", present, _BITS(0))):
            remaining = cgutils.alloca_once_value(builder, present)
            running = cgutils.alloca_once_value(builder, builder.load(total, align=4))
            with cgutils.for_range(builder, builder.ctpop(present)):
                bits = builder.load(remaining)
                builder.store(builder.and_(bits, builder.sub(bits, _BITS(1))), remaining)
                row = builder.cttz(bits, cgutils.true_bit)
                code = builder.zext(builder.load(builder.gep(codes, [row])), _BITS)
                weight = builder.load(builder.gep(table, [builder.sub(code, _BITS(1))]))
                values = builder.load(builder.gep(matrix, [row]), align=4)
                term = builder.fmul(_spread(builder, weight), values, flags=["contract"])
                builder.store(builder.fadd(builder.load(running), term, flags=["contract"]), running)
            builder.store(builder.load(running), total, align=4)

    return types.void(total, matrix, codes, table), build


add_rows: Any = intrinsic(_add_rows)  # numba supplies the first argument


def _spread(builder: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    first = builder.insert_element(_FLOATS(None), value, _BITS(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@njit(inline="always")
def sigmoid(value: np.float32) -> np.float32:
    """1 / (1 + exp(-value)), to float32's precision.

    A call to the C library's exp would keep a loop from being vectorised. So exp(p) is worked out as
    2^n exp(r), where r is small enough for a short Taylor series.
    """
    real = np.float32
    power = min(max(-value, real(-LARGEST_POWER)), real(LARGEST_POWER))
    twos = np.floor(power * real(1 / np.log(2)) + real(0.5))
    rest = power - twos * real(np.log(2))
    series = real(1 / 24) + rest * (real(1 / 120) + rest * real(1 / 720))
    series = real(1) + rest * (real(1) + rest * (real(1 / 2) + rest * (real(1 / 6) + rest * series)))
    power_of_two = np.int32((np.int32(twos) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
    return real(1) / (real(1) + series * power_of_two)
