"""The nonparametric model of independent samples, in each form and under each censoring scheme."""
