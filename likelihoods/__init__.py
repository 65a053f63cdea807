"""Likelihood and empirical-likelihood inference for censored data, in JAX."""

import os

import jax

from likelihoods.aft.estimators import buckley_james, case_weighted, rank_regression
from likelihoods.aft.results import AcceleratedFit
from likelihoods.bands.band import Band, el_band
from likelihoods.bands.comparisons import CurveTest, el_integral_test, el_supremum_test
from likelihoods.bands.logrank import LogRankTest, logrank_test
from likelihoods.bands.pointwise import SurvivalIntervals, el_pointwise
from likelihoods.bayes.discrete import beta_posterior
from likelihoods.bayes.empirical import PriorFit, empirical_bayes
from likelihoods.bayes.functionals import FunctionalDraws, posterior_of
from likelihoods.bayes.gamma import gamma_posterior
from likelihoods.bayes.limits import CredibleLimits
from likelihoods.bayes.posterior import BetaParameters, Posterior
from likelihoods.bayes.reweighting import Reweighted, reweighted_posterior
from likelihoods.bayes.stacy import beta_stacy_posterior, dirichlet_posterior
from likelihoods.curves.conversions import (
    hazard_to_mass,
    hazard_to_survival,
    mass_to_hazard,
    mass_to_survival,
    step_curve,
    survival_to_hazard,
    survival_to_mass,
)
from likelihoods.curves.curve import Curve
from likelihoods.curves.estimators import aalen_johansen, censoring_distribution, kaplan_meier, nelson_aalen
from likelihoods.curves.subsurvival import (
    SubSurvival,
    empirical_subsurvival,
    joint_to_subsurvival,
    subsurvival_to_joint,
)
from likelihoods.data.causes import CompetingData, competing_risks
from likelihoods.data.foreign import from_frame, from_scipy, from_sksurv
from likelihoods.data.intervals import IntervalData, interval_censored
from likelihoods.data.notation import parse
from likelihoods.data.observations import CensoredData, censored, risk_table
from likelihoods.data.tables import RiskTable
from likelihoods.estimating.estimates import Estimate, el_estimate
from likelihoods.files.reading import read, read_table
from likelihoods.forms.continuous import continuous_loglik
from likelihoods.forms.hazards import binomial_loglik, poisson_loglik
from likelihoods.forms.information import observed_information
from likelihoods.forms.masses import f_form_loglik, joint_loglik, subsurvival_loglik
from likelihoods.forms.partial import partial_loglik
from likelihoods.forms.stationarity import Stationarity, check_stationarity
from likelihoods.functionals.base import Functional, Hypothesis
from likelihoods.functionals.comparisons import difference, equal, ratio
from likelihoods.functionals.hazards import cumulative_hazard_at, hazard_integral, log_survival_integral
from likelihoods.functionals.incidences import incidence_at, time_lost
from likelihoods.functionals.integrals import mean, mean_residual_life, restricted_mean, survival_at
from likelihoods.functionals.ordering import stochastically_larger
from likelihoods.functionals.outliving import outliving
from likelihoods.functionals.parameters import coefficient, parameter
from likelihoods.functionals.quantiles import median_residual_life, quantile, roc_point
from likelihoods.functionals.smooth import functional
from likelihoods.inference.calibration import Bootstrap, bootstrap
from likelihoods.inference.fits import maximize
from likelihoods.inference.influence import influence
from likelihoods.inference.intervals import el_interval
from likelihoods.inference.profiles import Profile, el_profile
from likelihoods.inference.regions import Region, el_region
from likelihoods.inference.results import Interval, RatioTest, TestResult
from likelihoods.inference.tests import el_test
from likelihoods.inference.wald import WaldInterval, wald_interval
from likelihoods.models.domains import positive, probability, simplex
from likelihoods.models.protocol import Maximum, Model
from likelihoods.models.user import model
from likelihoods.plots.coefficients import plot_coefficients
from likelihoods.plots.constrained import plot_constrained
from likelihoods.plots.convergence import plot_convergence
from likelihoods.plots.posterior import plot_posterior
from likelihoods.plots.profiles import plot_profile, plot_region
from likelihoods.plots.survival import plot_survival
from likelihoods.regression.cox import CoxFit, cox
from likelihoods.regression.own_hazard import own_hazard
from likelihoods.regression.parametric import ParametricFit, parametric
from likelihoods.regression.piecewise import piecewise_exponential
from likelihoods.regression.subjects import Subject, subject
from likelihoods.simulation.draws import (
    draw_censored,
    draw_competing_risks,
    draw_doubly_censored,
    draw_interval_censored,
)
from likelihoods.simulation.results import Rate, Simulation
from likelihoods.simulation.study import simulate
from likelihoods.solvers.fit import Fit
from likelihoods.solvers.objectives import Objective, objective
from likelihoods.status import ConvergenceError, Status, UnidentifiedError

# In float32, distinct times tie and a likelihood ratio loses all of its digits.
if "JAX_ENABLE_X64" not in os.environ:
    jax.config.update("jax_enable_x64", True)

__all__ = [
    "AcceleratedFit",
    "Band",
    "BetaParameters",
    "Bootstrap",
    "CensoredData",
    "CompetingData",
    "ConvergenceError",
    "CoxFit",
    "CredibleLimits",
    "Curve",
    "CurveTest",
    "Estimate",
    "Fit",
    "Functional",
    "FunctionalDraws",
    "Hypothesis",
    "Interval",
    "IntervalData",
    "LogRankTest",
    "Maximum",
    "Model",
    "Objective",
    "ParametricFit",
    "Posterior",
    "PriorFit",
    "Profile",
    "Rate",
    "RatioTest",
    "Region",
    "Reweighted",
    "RiskTable",
    "Simulation",
    "Stationarity",
    "Status",
    "SubSurvival",
    "Subject",
    "SurvivalIntervals",
    "TestResult",
    "UnidentifiedError",
    "WaldInterval",
    "aalen_johansen",
    "beta_posterior",
    "beta_stacy_posterior",
    "binomial_loglik",
    "bootstrap",
    "buckley_james",
    "case_weighted",
    "censored",
    "censoring_distribution",
    "check_stationarity",
    "coefficient",
    "competing_risks",
    "continuous_loglik",
    "cox",
    "cumulative_hazard_at",
    "difference",
    "dirichlet_posterior",
    "draw_censored",
    "draw_competing_risks",
    "draw_doubly_censored",
    "draw_interval_censored",
    "el_band",
    "el_estimate",
    "el_integral_test",
    "el_interval",
    "el_pointwise",
    "el_profile",
    "el_region",
    "el_supremum_test",
    "el_test",
    "empirical_bayes",
    "empirical_subsurvival",
    "equal",
    "f_form_loglik",
    "from_frame",
    "from_scipy",
    "from_sksurv",
    "functional",
    "gamma_posterior",
    "hazard_integral",
    "hazard_to_mass",
    "hazard_to_survival",
    "incidence_at",
    "influence",
    "interval_censored",
    "joint_loglik",
    "joint_to_subsurvival",
    "kaplan_meier",
    "log_survival_integral",
    "logrank_test",
    "mass_to_hazard",
    "mass_to_survival",
    "maximize",
    "mean",
    "mean_residual_life",
    "median_residual_life",
    "model",
    "nelson_aalen",
    "objective",
    "observed_information",
    "outliving",
    "own_hazard",
    "parameter",
    "parametric",
    "parse",
    "partial_loglik",
    "piecewise_exponential",
    "plot_coefficients",
    "plot_constrained",
    "plot_convergence",
    "plot_posterior",
    "plot_profile",
    "plot_region",
    "plot_survival",
    "poisson_loglik",
    "positive",
    "posterior_of",
    "probability",
    "quantile",
    "rank_regression",
    "ratio",
    "read",
    "read_table",
    "restricted_mean",
    "reweighted_posterior",
    "risk_table",
    "roc_point",
    "simplex",
    "simulate",
    "step_curve",
    "stochastically_larger",
    "subject",
    "subsurvival_loglik",
    "subsurvival_to_joint",
    "survival_at",
    "survival_to_hazard",
    "survival_to_mass",
    "time_lost",
    "wald_interval",
]
