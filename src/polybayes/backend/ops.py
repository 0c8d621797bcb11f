"""The kernel and the restricted tables as PyTensor Ops, with gradients and numba versions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel, source_digest
from polybayes.inputs.responses import Responses
from polybayes.kernels.blocks import Blocks, build_blocks
from polybayes.kernels.lanes import Lanes, lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.restrictions import FLOOR, Restrictions, fill_table, pull_back
from polybayes.kernels.tiles import Parameters
from polybayes.latent.specification import Specification


def log_likelihood(
    spec: Specification, known: Responses, answers: Any, class_probs: Any, item_probs: Any
) -> TensorVariable:
    """ln P(answers), by respondent.

    The distinct patterns of the ``known`` responses are found once, here. The Op compares the
    answers with those on every call, and treats any others afresh.
    """
    ranks, frequencies, inverse = known.patterns
    constants = (
        *(spec.rows, _cell_positions(spec), np.array(spec.is_cell.shape), spec.n_categories),
        *(known.ranks, inverse.astype(np.uint32), frequencies.astype(float), *spec.blocks(ranks)),
    )
    op = _LogLikelihood(lanes_for(len(spec.classes)))
    return op(class_probs, item_probs, answers, np.empty(0), *constants)[0]


def restricted_cells(spec: Specification, shares: Any) -> TensorVariable:
    """The cells of the restricted rows; NaN if the shares are not allowed."""
    cells = np.flatnonzero(spec.is_cell & ~spec.is_free[:, None])
    return _RestrictedCells(())(shares, *spec.restrictions, cells, np.array(spec.is_cell.shape))


def _cell_positions(spec: Specification) -> Ints:
    return np.flatnonzero(spec.is_cell).astype(np.uint32)


@kernel
def _evaluate(
    lanes: Lanes,
    class_probs: Floats,
    item_probs: Floats,
    answers: Ints,
    weights: Floats,
    *constants: Any,
) -> tuple[Floats, Floats, Floats]:
    """The pointwise values, and the gradients of their weighted sum. No weights means ones."""
    rows, cells, shape, n_categories, known, inverse, frequencies = constants[:7]
    if answers.shape[1] != len(rows) or len(item_probs) != len(cells):
        raise ValueError("The answers and probabilities must have the model's items and cells.")
    if len(class_probs) != rows.shape[1]:
        raise ValueError("class_probs must have one probability for each class of the model.")
    table = np.zeros(shape[0] * shape[1])
    for cell in range(len(cells)):
        table[cells[cell]] = item_probs[cell] if not 0 <= item_probs[cell] < FLOOR else FLOOR
    classes = np.maximum(class_probs, 1e-300)
    model = Parameters(rows.copy(), classes, table.reshape(shape[0], shape[1]), lanes)
    pointwise = np.zeros(len(answers))
    if len(weights) == 0 and _same(answers, known):
        parent, answer, nodes, length = constants[7:]
        blocks = Blocks(parent.copy(), answer.copy(), nodes.copy(), length.copy())
        pattern, frequency = inverse.copy(), frequencies.copy()
    else:
        ranks = np.empty(answers.shape, np.int8)
        for n, item in np.ndindex(answers.shape):
            valid = -1 <= answers[n, item] < n_categories[item]
            ranks[n, item] = answers[n, item] if valid else -1
            pointwise[n] += 0.0 if valid else -np.inf
        blocks, pattern = build_blocks(ranks, shape[1]), np.arange(len(ranks)).astype(np.uint32)
        frequency = weights.copy() if len(weights) else np.ones(len(ranks))
    logliks, class_counts, item_counts = expected_counts(blocks, model, frequency)
    for n in range(len(pointwise)):
        pointwise[n] += logliks[pattern[n]]
    by_cell, counts = np.empty(len(cells)), item_counts.reshape(-1)
    for cell in range(len(cells)):
        by_cell[cell] = counts[cells[cell]] / table[cells[cell]]
    return pointwise, class_counts / classes, by_cell


@kernel
def _same(answers: Ints, known: Ints) -> bool:
    if answers.shape != known.shape:
        return False
    new, old, differs = np.ascontiguousarray(answers).reshape(-1), known.reshape(-1), False
    for i in range(len(old)):
        differs |= new[i] != old[i]
    return not differs


@kernel
def _cells(_: Lanes, shares: Floats, parts: Ints, lower: Ints, cells: Ints, shape: Ints) -> Floats:
    table, restrictions = np.zeros((shape[0], shape[1])), Restrictions(parts.copy(), lower.copy())
    if not fill_table(restrictions, shares.copy(), table, np.empty((0, 0))):
        return np.full(len(cells), np.nan)
    return table.reshape(-1)[cells]


@kernel
def _share_gradient(
    _: Lanes, by_cell: Floats, shares: Floats, parts: Ints, lower: Ints, cells: Ints, shape: Ints
) -> Floats:
    table = np.zeros(shape[0] * shape[1])
    for cell in range(len(cells)):
        table[cells[cell]] = by_cell[cell]
    restrictions = Restrictions(parts.copy(), lower.copy())
    return pull_back(restrictions, shares.copy(), table.reshape(shape[0], shape[1]))


class _KernelOp(Op):
    """An Op that calls ``function(lanes, *inputs)`` and gets vectors back."""

    __props__ = ("lanes",)
    function: ClassVar[Callable[..., Any]]
    n_outputs: ClassVar[int] = 1
    n_continuous: ClassVar[int]  # the leading inputs that the outputs vary with

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dvector() for _ in range(self.n_outputs)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        results = type(self).function(self.lanes, *inputs)
        for output, result in zip(
            outputs, results if self.n_outputs > 1 else [results], strict=True
        ):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i < self.n_continuous] * self.n_outputs for i in range(len(node.inputs))]

    def _with_constants(self, gradients: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
        return [*gradients, *(DisconnectedType()() for _ in inputs[len(gradients) :])]


class _LogLikelihood(_KernelOp):
    function, n_outputs, n_continuous = _evaluate, 3, 2

    def infer_shape(self, *args: Any) -> list[Any]:
        classes, cells, answers = args[-1][:3]
        return [answers[:1], classes, cells]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        weights = cotangents[0]
        # A sum weights all respondents alike, so the gradients that came with the values serve.
        if weights.owner and weights.owner.op == pt.second:
            common = weights.owner.inputs[1]
            if all(common.type.broadcastable):
                return self._with_constants([common * g for g in outputs[1:]], inputs)
        return self._with_constants(self(*inputs[:3], weights, *inputs[4:])[1:], inputs)


class _RestrictedCells(_KernelOp):
    function, n_continuous = _cells, 1

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return self._with_constants([_ShareGradient(())(cotangents[0], *inputs)], inputs)


class _ShareGradient(_KernelOp):
    function, n_continuous = _share_gradient, 2


@register_funcify_default_op_cache_key(_KernelOp)
def _funcify(op: _KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    function, lanes = type(op).function, op.lanes

    @numba_njit
    def call(*inputs: Any) -> Any:
        return function(lanes, *inputs)

    # PyTensor's cache key ignores the kernel's code, so the version has to carry it.
    return call, int(source_digest(__name__), 16)
