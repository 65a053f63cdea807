"""Formulas and categories as columns, by formulaic."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from likelihoods.arrays import check_size
from likelihoods.data.columns import RowError, column
from likelihoods.data.labels import declared_order
from likelihoods.regression.rowwise import Probe, probes
from likelihoods.status import refuse_traced

_DECLARED = ("categor", "enum")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Formula:
    levels: dict[str, list[Any] | None]
    """For each column that it uses, the categories in order, or `None` for numbers."""
    aliases: dict[str, str]
    """What formulaic calls each of them."""
    specification: Any
    probes: tuple[Probe, ...] = field(default=(), compare=False)
    digest: int | None = None
    """Of the fitted rows, if there are probes. Every term can be worked out again for all of those together."""

    @classmethod
    def fitted(cls, text: str | None, frame: dict[str, Any]) -> tuple[np.ndarray, tuple[str, ...], Self]:
        """The columns, their names and the formula. With no `text`, it is the sum of all of `frame`."""
        import formulaic

        # A name such as 1 or a.b means something else in a formula.
        aliases = {name: name if text else f"v{index}" for index, name in enumerate(frame)}
        try:
            parsed = formulaic.ModelSpec.from_spec(
                text or "+".join(aliases.values()), na_action="ignore", output="sparse"
            )
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            raise ValueError(f"formula cannot be read: {error}") from None
        if not isinstance(parsed, formulaic.ModelSpec) or next(iter(parsed.formula), None) != "1":
            raise ValueError(
                'formula must be a right-hand side that keeps its intercept, such as "age + C(stage)": '
                "the outcome is in the data, and the model decides on the intercept"
            )
        if len(parsed.formula) == 1:
            raise ValueError("formula names no covariate: for a model with none, give neither it nor covariates")
        used = [name for name in frame if not text or _mentions(text, name)]
        formula = cls({name: _levels(frame[name]) for name in used}, aliases, parsed)
        bare = {re.sub(r"^[IQ]\(\W?|\W?\)$", "", each.expr) for term in parsed.formula for each in term.factors}
        for name, levels in formula.levels.items():
            if levels and aliases[name] in bare:
                _refuse_stray_words(name, frame[name], levels)
        matrix = formula._matrix(table := formula._table(frame))
        names = [re.sub(r"(?<=\d)\.0\]", "]", name) for name in matrix.model_spec.column_names[1:]]
        if not text:
            names = [re.sub(r"^v(\d+)", lambda found: used[int(found[1])], name) for name in names]
        columns = _dense(matrix)
        kept = tuple(probes(matrix.model_spec, table, columns))
        digest = _digest(table) if kept else None
        return columns, tuple(names), cls(formula.levels, aliases, matrix.model_spec, kept, digest)

    def __call__(self, frame: dict[str, Any]) -> np.ndarray:
        table = self._table(frame)
        if self._whole_column_term is not None and _digest(table) != self.digest:
            raise ValueError(
                f"cannot predict for new rows, since the term {self._whole_column_term} depends on the other rows: "
                "use `center(x)` or `scale(x)`, which remember the fit's values, or write the number in the formula, "
                "or make the term a column of its own"
            )
        return _dense(self._matrix(table))

    @cached_property
    def _whole_column_term(self) -> Any:
        with _evaluating():
            return next((probe.term for probe in self.probes if not probe.repeats(self.specification)), None)

    def _table(self, frame: dict[str, Any]) -> Any:
        import pandas as pd

        check_present(list(self.levels), frame)
        return pd.DataFrame({self.aliases[name]: _checked(name, frame[name], own) for name, own in self.levels.items()})

    def _matrix(self, table: Any) -> Any:
        import pandas as pd

        with _evaluating():
            materializer = self.specification.get_materializer(table)
            matrix = materializer.get_model_matrix(self.specification)
        for text, factor in materializer.factor_cache.items():
            # A missing category would get a row of zeros, which is the reference level's.
            if factor.metadata.kind.value == "categorical" and (gaps := pd.isna(factor.values.__wrapped__)).any():
                raise RowError(f"the term {text}", int(gaps.argmax()), "is missing", "give every row a category")
        return matrix


@contextmanager
def _evaluating() -> Iterator[None]:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(action="error", category=DataMismatchWarning), np.errstate(all="ignore"):
            yield
    except DataMismatchWarning as error:
        raise ValueError(f"covariates have a category that the fit has not: {re.findall('{.*}', str(error))}") from None
    except FormulaicError as error:
        raise ValueError(f"the covariates do not fit the formula: {error}") from None


def _digest(table: Any) -> int:
    import pandas as pd

    return int(pd.util.hash_pandas_object(table).to_numpy().sum())


def _refuse_stray_words(name: str, values: Any, levels: list[Any]) -> None:
    """One word such as "unknown" makes any reader give a column of numbers as text, but it is not categories."""
    words = [level for level in levels if isinstance(level, str) and not _NUMBER.fullmatch(level)]
    if 0 < len(words) <= len(levels) / 2 and not _kind(values).startswith(_DECLARED):
        row, word = next((row, each) for row, each in enumerate(values) if isinstance(each, str) and each in words)
        remedy = f"the others are numbers, so correct it, or if they are all categories, write C({name}) in a formula"
        raise RowError(f"covariate {name!r}", row, f"is {word!r}, which is not a number,", remedy)


def check_present(names: list[str] | tuple[str, ...], frame: dict[str, Any]) -> None:
    if missing := [name for name in names if name not in frame]:
        raise ValueError(f"covariates lack the column {missing[0]!r}, which the fit has")


def is_category(values: Any) -> bool:
    """Whether a column is declared to be one, or holds text."""
    if (kind := _kind(values)).startswith((*_DECLARED, "float", "int", "uint", "bool")):
        return kind.startswith(_DECLARED)
    return any(isinstance(each, str) for each in values)


def _kind(values: Any) -> str:
    return str(getattr(values, "dtype", "")).lower()


def _mentions(text: str, name: str) -> bool:
    """formulaic's own list of variables leaves out names with a dot, and those inside some transforms."""
    bare = rf"(?<![\w.]){re.escape(name)}(?![\w(])"
    return f"`{name}`" in text or (not name.isdigit() and re.search(bare, text) is not None)


def _levels(values: Any) -> list[Any] | None:
    """The categories that occur, in their declared order or else sorted."""
    import pandas as pd

    if not is_category(values):
        return None
    seen = set(pd.Series(list(values), dtype=object).dropna())
    if (declared := declared_order(values)) is not None:
        return [level for level in declared if level in seen]
    return sorted(seen, key=str)


def _checked(name: str, values: Any, levels: list[Any] | None) -> Any:
    """A column as floats, in which no product overflows, or as categories."""
    import pandas as pd

    argument = f"covariate {name!r}"
    refuse_traced(f"{argument}, in a formula or beside a category,", values)
    given = pd.Series(column(argument, values).astype(float) if levels is None else list(values))
    if (missing := given.isna()).any():
        raise RowError(argument, int(missing.argmax()), "is missing", "fill it in or drop the row")
    if levels is None:
        return given
    check_size(f"a column for each value of {name!r}", len(given), len(levels))
    if (unseen := ~given.isin(levels)).any():
        row = int(unseen.argmax())
        raise RowError(argument, row, f"is {list(values)[row]!r}", f"give one of the fit's categories, {levels}")
    return pd.Categorical(given, levels)


def _dense(matrix: Any) -> np.ndarray:
    check_size("the covariates, with a column for each category,", *matrix.shape)
    return matrix.toarray().T[1:].astype(float, copy=False)
