"""The kernels as PyTensor Ops, with gradients and numba versions."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba.extending import is_jitted
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel, source_digest
from polybayes.inputs.responses import Responses
from polybayes.kernels.blocks import Blocks, build_blocks, stratified
from polybayes.kernels.lanes import Lanes, lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.restrictions import FLOOR, Restrictions, fill_table, pull_back
from polybayes.kernels.tiles import Parameters
from polybayes.measurement.layout import Layout
from polybayes.priors.smooth import Smooth

_NO_SECOND_DERIVATIVES = "polybayes gives the likelihood's gradient, but no second derivatives."


def log_likelihood(
    layout: Layout, known: Responses, answers: Any, class_probs: Any, item_probs: Any
) -> TensorVariable:
    """ln P(answers) by respondent, given class probabilities for everyone, or a row for each.

    The distinct patterns of the ``known`` responses are found once, here. The Op compares the
    answers with those on every call, and treats any others afresh.
    """
    ranks, frequencies, inverse = known.patterns
    if class_probs.ndim == 2:
        ranks, inverse = known.ranks, np.arange(len(known.ranks))
        frequencies = known.counts.astype(float)
    cells = np.flatnonzero(layout.is_cell).astype(np.uint32)
    constants = (
        *(layout.rows, cells, np.array(layout.is_cell.shape), layout.n_categories),
        *(known.ranks, inverse.astype(np.uint32), frequencies.astype(float), *layout.blocks(ranks)),
    )
    op = _LogLikelihood(_evaluate, (lanes_for(layout.rows.shape[1]), False), n_outputs=3)
    return op(class_probs.ravel(), item_probs, np.ones(1), answers, *constants)[0]


def restricted_cells(layout: Layout, portions: Any) -> TensorVariable:
    """The cells of the restricted rows; NaN if the portions are not allowed."""
    cells = np.flatnonzero(layout.is_cell & ~layout.is_free[:, None])
    constants = (cells, np.array(layout.is_cell.shape), *layout.restrictions)
    return _op_for(_cells)(_cells, backward=_portion_gradient)(portions, *constants)


def smooth_values(smooth: Smooth, x: Any) -> TensorVariable:
    """``smooth(x)``"""
    return _op_for(smooth.forward)(smooth.forward, backward=smooth.backward)(x, *smooth.constants)


@kernel
def _evaluate(
    lanes: Lanes,
    weighted: bool,
    class_probs: Floats,
    item_probs: Floats,
    weights: Floats,
    answers: Ints,
    *constants: Any,
) -> tuple[Floats, Floats, Floats]:
    """The pointwise values, and the gradients of their plain or weighted sum."""
    rows, cells, shape, n_categories, known, inverse, frequencies = constants[:7]
    n_strata = len(class_probs) // rows.shape[1]
    if answers.shape[1] != len(rows) or len(item_probs) != len(cells):
        raise ValueError("The answers and probabilities must have the model's items and cells.")
    if len(class_probs) % rows.shape[1] or n_strata != 1 and n_strata != len(answers):
        raise ValueError("class_probs must have the model's classes, once or for each respondent.")
    table = np.zeros(shape[0] * shape[1])
    for cell in range(len(cells)):
        table[cells[cell]] = item_probs[cell] if not 0 <= item_probs[cell] < FLOOR else FLOOR
    classes = np.maximum(class_probs, 1e-300)
    by_stratum = classes.reshape(n_strata, rows.shape[1])
    model = Parameters(rows.copy(), by_stratum, table.reshape(shape[0], shape[1]), lanes)
    pointwise = np.zeros(len(answers))
    if not weighted and _same(answers, known):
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
        frequency = weights.copy() if weighted else np.ones(len(ranks))
    if n_strata > 1:
        blocks = stratified(blocks, pattern)
    logliks, (class_counts, item_counts) = expected_counts(blocks, model, frequency)
    for n in range(len(pointwise)):
        pointwise[n] += logliks[pattern[n]]
    by_cell, counts = np.empty(len(cells)), item_counts.reshape(-1)
    for cell in range(len(cells)):
        by_cell[cell] = counts[cells[cell]] / table[cells[cell]]
    return pointwise, class_counts.reshape(-1) / classes, by_cell


@kernel
def _same(answers: Ints, known: Ints) -> bool:
    if answers.shape != known.shape:
        return False
    new, old, differs = np.ascontiguousarray(answers).reshape(-1), known.reshape(-1), False
    for i in range(len(old)):
        differs |= new[i] != old[i]
    return not differs


@kernel
def _cells(portions: Floats, cells: Ints, shape: Ints, *arrays: Ints) -> Floats:
    table = np.zeros((shape[0], shape[1]))
    if not fill_table(_restrictions(*arrays), portions.copy(), table, None):
        return np.full(len(cells), np.nan)
    return table.reshape(-1)[cells]


@kernel
def _portion_gradient(
    by_cell: Floats, portions: Floats, cells: Ints, shape: Ints, *arrays: Ints
) -> Floats:
    table = np.zeros(shape[0] * shape[1])
    for cell in range(len(cells)):
        table[cells[cell]] = by_cell[cell]
    return pull_back(_restrictions(*arrays), portions.copy(), table.reshape(shape[0], shape[1]))


@kernel
def _restrictions(
    parts: Ints, lower: Ints, steps: Ints, step_lower: Ints, step_rows: Ints
) -> Restrictions:
    """Writable copies, which have the types that the kernels were compiled for."""
    return Restrictions(
        parts.copy(), lower.copy(), steps.copy(), step_lower.copy(), step_rows.copy()
    )


class _FunctionOp(Op):
    """Calls ``function(*settings, *inputs)``, and gets vectors back.

    They vary with the first input, and ``backward`` gives that gradient. An Op without it is a
    gradient itself, and varies with two.
    """

    __props__ = ("key", "settings")

    def __init__(
        self,
        function: Callable[..., Any],
        settings: tuple[Any, ...] = (),
        backward: Callable[..., Any] | None = None,
        n_outputs: int = 1,
    ) -> None:
        self.function, self.settings, self.backward = function, settings, backward
        self.n_outputs = n_outputs
        # PyTensor's cache key ignores a function's code. Only the package's own has a digest.
        is_ours = function.__module__.startswith("polybayes.")
        version = source_digest(function.__module__) if is_ours else uuid.uuid4().hex
        self.key = function.__module__, function.__name__, version

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dvector() for _ in range(self.n_outputs)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        results = self.function(*self.settings, *inputs)
        for output, result in zip(
            outputs, results if self.n_outputs > 1 else [results], strict=True
        ):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i < (1 if self.backward else 2)] for i in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if self.backward is None:
            raise NotImplementedError(_NO_SECOND_DERIVATIVES)
        gradient = _op_for(self.backward)(self.backward)(cotangents[0], *inputs)
        return _with_constants([gradient], inputs)


class _KernelOp(_FunctionOp):
    """One whose function is compiled, and so can be part of a compiled graph."""


def _op_for(function: Callable[..., Any]) -> type[_FunctionOp]:
    return _KernelOp if is_jitted(function) else _FunctionOp


def _with_constants(gradients: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    return [*gradients, *(DisconnectedType()() for _ in inputs[len(gradients) :])]


class _LogLikelihood(_KernelOp):
    def infer_shape(self, *args: Any) -> list[Any]:
        classes, cells, _, answers = args[-1][:4]
        return [answers[:1], classes, cells]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i < 2, i < 3, i < 3] for i in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        weights, *of_gradients = cotangents
        if not all(isinstance(cotangent.type, DisconnectedType) for cotangent in of_gradients):
            raise NotImplementedError(_NO_SECOND_DERIVATIVES)
        # A sum weights all respondents alike, so the gradients that came with the values serve.
        if weights.owner and weights.owner.op == pt.second:
            common = weights.owner.inputs[1]
            if all(common.type.broadcastable):
                return _with_constants([common * g for g in outputs[1:]], inputs)
        weighted = _LogLikelihood(_evaluate, (self.settings[0], True), n_outputs=3)
        return _with_constants(weighted(*inputs[:2], weights, *inputs[3:])[1:], inputs)


@register_funcify_default_op_cache_key(_KernelOp)
def _funcify(op: _KernelOp, **_: Any) -> tuple[Callable[..., Any], int]:
    function, settings = op.function, op.settings

    @numba_njit
    def call(*inputs: Any) -> Any:
        return function(*(settings + inputs))

    return call, 1
