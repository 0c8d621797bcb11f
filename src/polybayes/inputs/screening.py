"""Checks on what undeclared columns and codes mean."""

from polybayes.inputs.codes import Code, Column, numbers


def mirror_scale(item: str, columns: dict[str, Column], reverse: list[str]) -> tuple[Code, ...]:
    codes = numbers({code for column in columns.values() for code in column.tally})
    return tuple(range(int(codes[0]), int(codes[-1]) + 1))
