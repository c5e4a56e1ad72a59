"""RDNN's activation function, compiled. Without AVX-512, NumPy computes tanh one number at a time."""

from musicrepro.arrays import Floats
from musicrepro.compute.jit import compile_kernel

SATURATION = 20.0  # Beyond it, tanh rounds to ±1.
HALVING_COUNT = 4


@compile_kernel(error_model="numpy", fastmath={"contract"})
def apply_tanh(values: Floats, biases: Floats) -> None:
    """Add each row's bias to ``values``, and apply tanh in place, with an error of a few rounding steps."""
    for row in range(values.shape[0]):
        bias = biases[row]
        for column in range(values.shape[1]):
            x = min(max(values[row, column] + bias, -SATURATION), SATURATION) / 2**HALVING_COUNT
            # The Padé approximant of tanh(x), and then the double-angle formula, with one division in all.
            square = x * x
            numerator = x * (10395 + square * (1260 + square * 21))
            denominator = 10395 + square * (4725 + square * (210 + square))
            for _ in range(HALVING_COUNT):
                product = numerator * denominator
                denominator = numerator * numerator + denominator * denominator
                numerator = 2 * product
            values[row, column] = numerator / denominator


@compile_kernel(fastmath={"contract", "reassoc"})
def backpropagate_tanh(deltas: Floats, activations: Floats, bias_gradient: Floats) -> None:
    """Multiply ``deltas`` by the derivative of tanh at ``activations``, and store their row sums."""
    for row in range(deltas.shape[0]):
        total = 0.0
        for column in range(deltas.shape[1]):
            delta = deltas[row, column] * (1 - activations[row, column] * activations[row, column])
            deltas[row, column] = delta
            total += delta
        bias_gradient[row] = total
