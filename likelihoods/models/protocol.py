"""The one protocol that every fit, test and interval is written against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from likelihoods.arrays import Array, Flag, Number, UserFunction
from likelihoods.curves.curve import Curve
from likelihoods.data.sample import Source
from likelihoods.functionals.base import Constraint, Functional
from likelihoods.functionals.quantiles import Quantile
from likelihoods.models.problem import Problem
from likelihoods.parameterisations import Likelihood
from likelihoods.remedies import worded
from likelihoods.solvers.fit import Fit
from likelihoods.status import Status, StatusCode

if TYPE_CHECKING:
    from likelihoods.models.nonparametric.quantile_profile import QuantileProfile


class Maximum(NamedTuple):
    """A model's likelihood, which knows its unconstrained maximiser, and how that was found."""

    likelihood: Likelihood
    steps: Number = 0
    status: StatusCode = Status.OK


class Limit(NamedTuple):
    """A null distribution of the statistic for one constraint, other than chi-square."""

    tail: Callable[[Array], Array]
    cutoff: Callable[[Number], Array]
    """From a confidence level."""


class Model(Source, ABC):
    """A log likelihood and its parameters: what every fit, test and interval takes.

    `model` makes one from a function, a regression's fit is one, and a sample stands for its nonparametric one.
    A subclass needs only `maximum`. The other methods have defaults, which it overrides where it knows more.
    """

    scheme: ClassVar[str] = "a model's"
    instead: ClassVar[str] = "use `maximize`, `el_test`, `el_interval`, `wald_interval`, `el_profile` or `el_region`"

    @abstractmethod
    def maximum(self) -> Maximum:
        """Its likelihood, with the unconstrained maximiser."""

    # What a call asks of it.

    @property
    def sample_count(self) -> int:
        """The number of curves that its functionals take."""
        return 1

    def listed(self, sources: Sequence[Source]) -> "Model":
        """The one model of a call's `sources`, among which it is."""
        if len(sources) > 1:
            raise ValueError("a model cannot be listed with other models or samples: add the log likelihoods in one")
        return self

    def specified(self, functionals: Sequence[Functional], form: str | None, support: Any, *values: Any) -> "Model":
        """The model with a call's options. The call's other `values` tell whether it is traced."""
        own = "poisson" if self.is_poisson else "f"
        if form not in (None, own):
            has = "only the Poisson form" if self.is_poisson else "its own likelihood"
            raise ValueError(f"this model has {has}, not form={form!r}")
        if not (support is None or (isinstance(support, str) and support == "events")):
            raise ValueError("this model decides where its curves have mass: leave out `support`")
        return self

    def penalised(self, penalty: UserFunction) -> "Model":
        """The model whose log likelihood is this one's less `penalty`."""
        raise ValueError('a penalty needs a `model` of your own, or a sample and solver="lbfgs"')

    def refuse(self, caller: str) -> NoReturn:
        raise ValueError(worded(f"{caller} does not take {self.scheme} data: ", self.instead))

    # How it is solved.

    def estimated_curves(self, functionals: Sequence[Functional]) -> tuple[tuple[Curve, ...], StatusCode]:
        """What `functionals` see at the unconstrained maximum, and its status."""
        likelihood, _, status = _checked_maximum(self)
        return likelihood.curves(likelihood.maximum), status

    def problem(self, functionals: Sequence[Functional]) -> Problem:
        """Its likelihood, with `functionals` as equations in the same vector."""
        return Problem.of(functionals, *_checked_maximum(self))

    def problems(self, functionals: Sequence[Functional]) -> Iterator[Problem]:
        """Any cheaper problems, whose answer stands if it `suffices`, and then `problem`."""
        yield self.problem(functionals)

    def unconstrained_fit(self) -> Fit | None:
        """What `maximize` returns with no constraint, if the model has a quicker way to it."""
        return None

    def profiles_quantiles(self, sample: int) -> bool:
        """Whether that sample has a `quantile_profile`. Without one, a quantile's interval takes a bisection."""
        return False

    def quantile_profile(self, sample: int, quantile: Quantile, provisional: bool) -> "QuantileProfile":
        """The statistic for every value of a quantile at once."""
        self.refuse("a comparison of quantiles")

    # What its statistics mean.

    @property
    def is_poisson(self) -> bool:
        """Whether its curves have S = exp(−H), so that a hypothesis on survival is one on the hazard."""
        return False

    @property
    def has_boundary(self) -> bool:
        """Whether a hypothesis that holds a parameter on its bound changes the statistic's limit."""
        return True

    @property
    def has_covariance(self) -> bool:
        """Whether the inverse of its information is the estimate's covariance."""
        return True

    def limit(self, constraints: Sequence[Constraint], caller: str, calibration: object) -> Limit | None:
        """The null distribution for `constraints`, unless Wilks's theorem holds. If it is unknown, that is refused."""
        return None

    def require_evidence(self, functionals: Sequence[Functional]) -> StatusCode:
        """Refuse inference about `functionals` if the data say less of them than the likelihood suggests."""
        return Status.OK

    # Its rows, for the bootstrap and for influence.

    def row_weights(self, caller: str) -> list[Array]:
        """The weight of each row, for each of its independent samples."""
        self.refuse(caller)

    def reweighted(self, weights: Sequence[Array]) -> "Model":
        """The same model with those `row_weights`."""
        self.refuse("the bootstrap")

    def reweighted_curves(self, weights: Sequence[Array], functional: Functional) -> tuple[Curve, ...]:
        """The `estimated_curves`, with their derivative in `weights`, which equal its own."""
        return self.reweighted(weights).estimated_curves([functional])[0]

    def influence(self, functional: Functional) -> list[Array] | None:
        """That derivative of `functional`, if it has a closed form."""
        return None

    def resampled(self, counts: Sequence[Array]) -> "Model":
        """`reweighted` by how often each row is drawn."""
        return self.reweighted(counts)

    def without_derivatives(self) -> "Model":
        return self

    def resampled_constraints(
        self, constraints: list[Constraint], asked: Sequence[Functional]
    ) -> tuple[list[Constraint], Flag]:
        """What resamples test for `constraints` on what was `asked`, and whether the data are too sparse for them."""
        return constraints, np.False_


def _checked_maximum(model: Model) -> Maximum:
    if not isinstance(found := model.maximum(), Maximum):
        raise ValueError(
            f"{type(model).__name__}.maximum must return a `Maximum`, as `model(...).maximum()` does, "
            f"not a {type(found).__name__}"
        )
    return found
