"""Likelihood and empirical-likelihood inference for censored data, in JAX."""

import os

import jax

from likelihoods.curves.curve import Curve
from likelihoods.curves.estimators import censoring_distribution, kaplan_meier, nelson_aalen
from likelihoods.data.notation import parse
from likelihoods.data.observations import CensoredData, censored, risk_table
from likelihoods.data.tables import RiskTable
from likelihoods.status import ConvergenceError, Status, UnidentifiedError

# In float32, distinct times tie and a likelihood ratio loses all of its digits.
if "JAX_ENABLE_X64" not in os.environ:
    jax.config.update("jax_enable_x64", True)

__all__ = [
    "CensoredData",
    "ConvergenceError",
    "Curve",
    "RiskTable",
    "Status",
    "UnidentifiedError",
    "censored",
    "censoring_distribution",
    "kaplan_meier",
    "nelson_aalen",
    "parse",
    "risk_table",
]
