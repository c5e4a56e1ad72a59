"""A neural network that learns a distance from relative judgments."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError, require_at_least, require_positive
from musicrepro.similarity.learners.base import MIN_FEATURE_RANGE, TIE_TOLERANCE, TripletLearner
from musicrepro.similarity.learners.triplets import Triplets, subtract_pairs

# Riedmiller and Braun's constants for resilient backpropagation.
INITIAL_STEP_SIZE = 0.1
MIN_STEP_SIZE = 1e-6
MAX_STEP_SIZE = 50.0
STEP_FACTORS = np.array([1, 1.2, 0.5])  # Indexed by the product of two successive signs: 0, 1 or -1.

MIN_GRADIENT = 1e-14  # Rprop uses only the sign, so rounding error must not count as a gradient.


class RDNN(TripletLearner):
    """One network on ``|x - x'|`` that gives the nearer pair the smaller output (chapter: learner_comparison).

    Resilient backpropagation (Rprop) minimizes the weighted mean of max(0, gamma - margin)² plus weight
    decay. The hidden units are tanh and the output is linear. The result need not be a metric.
    The method expects features in [0, 1]. A feature whose range over the training items is above 1, or
    below 0.01, is first divided by that range.

    Args:
        hidden: The size of each hidden layer.
        gamma: The target margin.
        decay: The coefficient of half the squared norm of the weights. Biases are not penalized.
        cycles: The maximum number of epochs. Training stops earlier once every triplet is satisfied.
            Reaching the limit is part of the method, so it does not warn.
        random_state: Seed of the initial weights.

    Attributes:
        scales_: The (d,) divisors of the features.
        layers_: A weight matrix for each layer, whose last row is the bias.
        objective_: The final loss.
        n_iter_: The number of epochs run.
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (20, 5),
        gamma: float = 0.5,
        decay: float = 1e-3,
        cycles: int = 38,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.gamma = gamma
        self.decay = decay
        self.cycles = cycles
        self.random_state = random_state

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        self._check_parameters()
        ranges = np.ptp(triplets.items, axis=0)
        self.scales_ = np.where((ranges > 1) | ((ranges < MIN_FEATURE_RANGE) & (ranges > 0)), ranges, 1)
        rng = check_random_state(self.random_state)
        layers = [
            rng.uniform(-1, 1, (input_size + 1, output_size)) / np.sqrt(input_size)
            for input_size, output_size in pairwise([len(ranges), *self.hidden, 1])
        ]
        # The layers are views of one vector, which Rprop updates in one pass.
        parameters = np.concatenate(layers, axis=None)
        views = np.split(parameters, np.cumsum([layer.size for layer in layers[:-1]]))
        self.layers_ = [view.reshape(layer.shape) for view, layer in zip(views, layers, strict=True)]
        step_sizes = np.full_like(parameters, INITIAL_STEP_SIZE)
        previous_signs = np.zeros(len(parameters), np.int8)
        inputs, pair_indices = self._make_inputs(triplets)
        weights = weights / weights.sum()
        for epoch in range(self.cycles + 1):
            self.n_iter_ = epoch
            self.objective_, gradients, margins = self._compute_loss(inputs, pair_indices, weights)
            if epoch == self.cycles or margins.min() > TIE_TOLERANCE:
                break
            _apply_rprop_step(parameters, np.concatenate(gradients, axis=None), step_sizes, previous_signs)

    def _check_parameters(self) -> None:
        require_positive(gamma=self.gamma)
        require_at_least(0, decay=self.decay)
        require_at_least(1, integer=True, cycles=self.cycles)
        if not isinstance(self.hidden, tuple | list):
            raise InputError(f"hidden must be a tuple of layer sizes, such as (20, 5), not {self.hidden!r}.")
        for size in self.hidden:
            require_at_least(1, integer=True, hidden=size)
        if not isinstance(self.random_state, np.random.RandomState | None):
            require_at_least(0, integer=True, random_state=self.random_state)

    def _make_inputs(self, triplets: Triplets) -> tuple[Floats, Indices]:
        """Return an input column for each distinct pair, and (2, n) indices of the farther and nearer pairs."""
        pairs, pair_indices = triplets.find_pairs()
        inputs = subtract_pairs(triplets.items, pairs)
        np.abs(inputs, out=inputs)
        inputs /= self.scales_
        return np.ascontiguousarray(inputs.T), pair_indices

    def _propagate_forward(self, inputs: Floats, pair_indices: Indices) -> tuple[list[Floats], Floats]:
        """Return the input of each layer, and the margins."""
        from musicrepro.similarity.learners.activation import apply_tanh

        activations = [inputs]
        for layer in self.layers_[:-1]:
            activations.append(layer[:-1].T @ activations[-1])
            apply_tanh(activations[-1], layer[-1])
        outputs = self.layers_[-1][:-1, 0] @ activations[-1]
        far, near = outputs.take(pair_indices)
        return activations, far - near

    def _compute_loss(
        self, inputs: Floats, pair_indices: Indices, weights: Floats
    ) -> tuple[float, list[Floats], Floats]:
        """Return the loss, its gradient for each layer, and the margins. ``weights`` sum to 1."""
        from musicrepro.similarity.learners.activation import backpropagate_tanh

        activations, margins = self._propagate_forward(inputs, pair_indices)
        violations = np.maximum(0, self.gamma - margins)
        weighted_violations = weights * violations
        loss = weighted_violations @ violations
        gradients = [self.decay * layer for layer in self.layers_]
        gradients[-1][-1] = 0  # The output's bias cancels in a margin.
        far, near = (np.bincount(indices, weighted_violations, inputs.shape[1]) for indices in pair_indices)
        delta = 2 * (near - far)[None]
        for index in reversed(range(len(gradients))):
            layer = self.layers_[index][:-1]
            loss += self.decay / 2 * np.vdot(layer, layer)
            gradients[index][:-1] += activations[index] @ delta.T
            if index:
                delta = np.dot(layer, delta)
                backpropagate_tanh(delta, activations[index], gradients[index - 1][-1])
        return float(loss), gradients, margins

    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        inputs, pair_indices = self._make_inputs(triplets)
        _, margins = self._propagate_forward(inputs, pair_indices)
        return margins, np.full(len(triplets), TIE_TOLERANCE)


def _apply_rprop_step(
    parameters: Floats, gradient: Floats, step_sizes: Floats, previous_signs: NDArray[np.int8]
) -> None:
    """Update ``parameters``, ``step_sizes`` and ``previous_signs`` in place, by the iRprop- rule."""
    signs = (gradient > MIN_GRADIENT).view(np.int8) - (gradient < -MIN_GRADIENT)
    agreement = signs * previous_signs
    step_sizes *= STEP_FACTORS.take(agreement)
    step_sizes.clip(MIN_STEP_SIZE, MAX_STEP_SIZE, out=step_sizes)
    np.multiply(signs, agreement >= 0, out=previous_signs)
    parameters -= previous_signs * step_sizes
