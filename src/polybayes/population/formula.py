"""Formulas of covariates, through formulaic.

formulaic runs a formula's terms as Python. So each is first held against a short list of what
it may contain, and a formula from a saved file can do nothing but arithmetic on its columns.
"""

import ast
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import InputError, listing

FUNCTIONS = ("C", "I", "center", "scale", "log", "exp", "sqrt", "np.log", "np.exp", "np.sqrt")
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_MOST_CHARACTERS, _MOST_PRODUCTS = 5000, 10


def parsed(formula: str) -> Any:
    """A checked formula with an intercept. Nothing in it has been run."""
    from formulaic import SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if not isinstance(formula, str):
        raise InputError(f"A formula is text, such as 'female + books', not {formula!r}.")
    text = formula.strip().removeprefix("~")
    bare = re.sub(r"`[^`]*`|I\([^()]*\)", "x", text)
    # Parsing multiplies the terms out, which must not take for ever.
    powers = sum(map(int, re.findall(r"\)\s*(?:\*\*|\^)[\s(]*(\d+)", bare)))
    products = max(term.count("*") for term in bare.split("+")) + bare.count("):(")
    if len(text) > _MOST_CHARACTERS or products + bare.count(")*") > _MOST_PRODUCTS or powers > 4:
        raise InputError("The formula has too many terms; keep to a few interactions.")
    if re.search("[~|]", bare):
        raise InputError("A formula lists only covariates, with no '~' or '|': 'female + books'.")
    try:
        terms = SimpleFormula(list(DefaultFormulaParser().get_terms(text).root))
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"The formula '{formula}' cannot be read: {reason}.") from None
    if not any(term.degree == 0 for term in terms):
        raise InputError("A formula keeps its intercept, which is the classes' baseline.")
    if not variables(terms):
        raise InputError("The formula names no covariate.")
    return terms


def variables(terms: Any) -> dict[str, bool]:
    """The columns that a formula uses, and whether it marks each as categorical with ``C``."""
    found: dict[str, bool] = {}
    for factor in (factor for term in terms for factor in term.factors):
        kind, text = factor.eval_method.value, factor.expr
        if kind == "lookup":
            found.setdefault(text, False)
        elif kind != "literal":
            for name, is_marked in _names_in(text):
                found[name] = found.get(name, False) or is_marked
    return found


def _names_in(text: str) -> list[tuple[str, bool]]:
    quoted = dict(enumerate(re.findall(r"`([^`]*)`", text)))
    refusal = InputError(
        f"The formula's term '{text}' is not allowed; a term may use columns, numbers, arithmetic "
        f"and {listing(FUNCTIONS[:7], 9)}. Make any other covariate a column of its own."
    )
    numbers = iter(quoted)
    plain = re.sub(r"`[^`]*`", lambda _: f"_quoted_{next(numbers)}", text)
    spelt = {f"_quoted_{number}": name for number, name in quoted.items()}

    def names(node: ast.expr) -> list[tuple[str, bool]]:
        """Every operation must involve a column, so that none is on Python's endless integers."""
        match node:
            case ast.Name(id=name):
                return [(spelt.get(name, name), False)]
            case ast.Constant(value=int() | float()):
                return []
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return names(operand)
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name(id=name)], keywords=[]):
                return [(spelt.get(name, name), True)]
            case ast.Call(func=func, args=[argument], keywords=[]):
                found = names(argument) if ast.unparse(func) in FUNCTIONS[1:] else []
            case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _OPERATORS):
                found = names(left) + names(right)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                found = names(left) + names(right) if isinstance(op, _COMPARISONS) else []
            case _:
                found = []
        if not found:
            raise refusal
        return found

    # Backticks inside a string would be paired otherwise here than by formulaic.
    if re.search("['\"#\\\\\n]", text):
        raise refusal
    try:
        return names(ast.parse(plain, mode="eval").body)
    except SyntaxError, ValueError, RecursionError:
        raise refusal from None


def model_matrix(
    terms: Any, table: pd.DataFrame, state: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Row x term without the intercept, and what ``center`` and ``scale`` have learned."""
    from formulaic import ModelSpec
    from formulaic.errors import FormulaicError

    spec = ModelSpec(formula=terms, transform_state=dict(state), na_action="ignore")
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            matrix = spec.get_model_matrix(table, context={"sqrt": np.sqrt})
        values = pd.DataFrame(np.asarray(matrix, float), columns=list(matrix.columns))
    except (FormulaicError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"The formula does not suit the background: {reason}.") from None
    learned = {
        term: {name: None if value is None else float(value) for name, value in own.items()}
        for term, own in matrix.model_spec.transform_state.items()
    }
    return values.iloc[:, 1:], learned
