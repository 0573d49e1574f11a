"""Trains a BiLSTM on sequences of one step, as the BO-BiLSTM paper feeds it.

A first step has no state to recall or forget. Its output is just sigmoid(o) * tanh(sigmoid(i) * tanh(g)), so the
recurrent weights, which are nearly all of them, drop out. What is left is so small that PyTorch would spend its time
on bookkeeping, so the gradient is written out. The steps are those of torch.optim.Adam on the whole network.
"""

import numpy as np
import torch

from coldcast.domain.arrays import Array
from coldcast.models.network import BiLSTM
from coldcast.tuning.search import Hyperparameters

ITERATIONS = 800


@np.errstate(all="ignore")  # a diverged trial gives NaN, which the search expects
def train(
    network: BiLSTM, inputs: Array, target: Array, settings: Hyperparameters, iterations: int = ITERATIONS
) -> Array:
    """Learn `target` from as many of the (weeks, inputs) as it has, by mean squared error. Forecasts every week."""
    inputs = np.column_stack([inputs, np.ones((len(inputs), 2))]).astype(np.float32)  # an LSTM has two biases
    known, target = inputs[: len(target)], target.astype(np.float32)
    weights, units = _flat_weights(network), network.head.in_features
    gradient, momentum, energy = np.zeros((3, len(weights)), np.float32)
    gates, gates_gradient = (each[: -units - 1].reshape(3, -1, units) for each in (weights, gradient))
    head = weights[-units - 1 : -1]

    def forward(rows: Array) -> tuple[Array, ...]:
        sums = rows @ gates
        sums[:2] *= 0.5
        squashed = np.tanh(sums, out=sums)
        (admit, emit), offer = squashed[:2] * 0.5 + 0.5, squashed[2]
        cell = np.tanh(admit * offer)
        state = emit * cell
        return state @ head + weights[-1], state, cell, admit, emit, offer

    for step in range(1, iterations + 1):
        forecast, state, cell, admit, emit, offer = forward(known)
        error = (forecast - target) * (2 / len(target))
        weighted, through_cell = known.T * error, (emit - state * cell) * admit
        gates_gradient[0] = weighted @ (through_cell * offer * (1 - admit))
        gates_gradient[1] = weighted @ (state * (1 - emit))
        gates_gradient[2] = weighted @ (through_cell * (1 - offer * offer))
        gates_gradient *= head
        gradient[-units - 1 : -1], gradient[-1] = error @ state, error.sum()
        gradient += settings["l2"] * weights
        momentum += 0.1 * (gradient - momentum)
        energy += 0.001 * (gradient * gradient - energy)
        weights -= settings["learning_rate"] / (1 - 0.9**step) * momentum / (np.sqrt(energy / (1 - 0.999**step)) + 1e-8)
    return forward(inputs)[0]


def _flat_weights(network: BiLSTM) -> Array:
    """The input, output and cell gates as (3, inputs + 2, units of both directions), and then the head."""
    directions = [torch.column_stack([weights, *biases]) for weights, _, *biases in network.lstm.all_weights]
    gates = torch.cat([each.reshape(4, network.lstm.hidden_size, -1) for each in directions], dim=1)[[0, 3, 2]]
    return torch.cat([gates.mT.flatten(), network.head.weight[0], network.head.bias]).numpy(force=True)
