"""The tolerances that decide convergence and round-off. Each is relative, unless it says otherwise."""

# Round-off

NOISE = 1e-15
"""The error of a few operations, below which a line search cannot see a gain."""
ROUND_OFF = 1e-13
"""The error of a long sum, against the size of its terms. A hypothesis this near the edge of its range is on it."""
RANK = 1e-12
"""What is left of a row that cancels, such as a redundant constraint. It is a little above `ROUND_OFF`."""
NEGLIGIBLE = 1e-9
"""A share of the largest of its kind, such as a multiplier's, that a converged solve cannot tell from zero."""
VANISHING = 1e-60
"""This many standard errors are zero, and the inverse infinite. Its fourth power does not yet underflow."""
HALF_DIGITS = 1e-8
"""What is left of a difference that has lost half of its digits."""
RESIDUAL_FLOOR = 1e-4
"""The least size that a constraint's terms count as, against the largest, whose round-off reaches them all."""

# Convergence

FEASIBILITY = 1e-10
"""The residual at which a constraint is met, against the terms that it adds up."""
OPTIMALITY = 1e-9
"""The violation of the KKT conditions, or the duality gap, at which a point is the maximum."""
LAST_STEP_LINEAR = 3e-5
"""A Newton step this small is the last, since it leaves an error of its square, which is within `OPTIMALITY`."""
LAST_STEP_CURVED = 1e-7
"""The same under curved constraints, whose steps are solved only to `INEXACT_STEP`."""
LAST_STEP_FACE = 1e-6
"""The same where the KKT conditions are checked next, which takes a margin below `OPTIMALITY`."""
STATIONARY = 1e-8
"""A Newton step this small changes the information too little to be worth finding it again."""
STALLED = 1e-6
"""Steps this small that no longer shrink are round-off."""
FLAT = 1e-14
"""A step that would gain less than this share of a log likelihood is the last, however long it is."""
PERTURBATION = 1e-5
"""A change in a constraint's value whose square is within `FEASIBILITY`."""
SAME_STATISTIC = 1e-6
"""Two local maxima whose statistics are this close, absolutely, are equally good."""
OPTIMISER_RESIDUAL, OPTIMISER_TARGET = 1e-8, 1e-10
"""The largest gradient that is accepted from jaxopt, and the one that it aims for, since it may stop short."""
TURNBULL_NOISE = 1e-11
"""The error of an interval-censored log likelihood, whose terms are differences of long sums."""
INSIGNIFICANT = 1e-3
"""A share of a standard error that is no reason to doubt where a search ended."""
SHORTEST_STEP = 1e-20
"""The share of a step at which the line search gives up."""
ZERO_CROSSING = 1e-7
"""How near a failure-time estimate is to a zero crossing of its scores, for parameters on a scale of one."""
ROUGH_GAIN = 2e-3
"""With jumps, a change in the statistic of this share of one plus itself is not worth a descent."""
REGION_EDGE = 1e-4
"""How nearly a region's side is found on which some mass is zero. It takes bisection, and the solves are slow."""
RUNAWAY_STEP = 1e-4
"""Steps that gain nothing are round-off if they are shorter than this, and otherwise on their way to infinity."""
GAIN_TO_BOUND = 1e-7
"""An entry on its way to zero is as good as there once the log likelihood has less than this to gain from it."""

# Finite differences

DIFFERENCE = 2.0**-15
"""The most that one step changes a user's NumPy function. It balances truncation against round-off."""
DIFFERENCE_ERROR = 1e-6
"""A change in that function that cannot be told from the error of such a difference."""
KINK = 2.0**-26
"""A second difference above this has a kink within its step, since a smooth one is about `DIFFERENCE` squared."""

# Linear solves

INEXACT_STEP = 1e-6
"""The error of conjugate gradients in a Newton step, which the next step corrects."""
ITERATIVE_SOLVE = 1e-10
"""Their error in a variance or any other solve that nothing corrects."""
RESOLVED = 1e-10
"""Their absolute error, in standard errors, at which a step to a maximum is exact, however small the gradient."""
DERIVATIVE_SOLVE = 1e-12
"""Their error in an implicit derivative, which may be differentiated again."""
RIDGE = 1e-14
"""What is added to a covariance's diagonal, so that round-off does not fail its Cholesky factorisation."""
DAMPING = 1e-9
"""The proximal term of an entry with a bound, as a share of its slope there. The likelihood may be linear in it."""

# Data and curves

TIE_TOLERANCE = 1e-10
"""Times that agree to this relative difference are one time."""
QUANTILE_LEVEL = 1e-10
"""A survival this close to a quantile's level has reached it."""
SIMPLEX_TOTAL = 1e-6
"""How far from one the shares that a user gives may add up."""
BAND_STEP = 1e-12
"""A band's limit that changes by less than this has not moved."""

# Null distributions

CONE_ANGLE = 1e-6
"""A direction this close to a span or a cone is in it: a covariance keeps only half of an angle's digits."""
LEAST_MIXING_WEIGHT = 1e-60
"""A number of degrees of freedom that is this much less likely than none is left out."""

# Priors and posteriors

MARGINAL_GAIN = 1e-6
"""An absolute change in the log marginal likelihood that is too small to count."""
UNDERFLOW = 1e-280
"""A survival below this counts as zero."""
PRIOR_ERROR = 1e-9
"""How far a prior's survival function may rise, or leave [0, 1]."""
SMALLEST_JUMP = 1e-6
"""A smaller fall across tied times is taken to be continuous."""
DENSITY_ERROR = 1e-4
"""The largest relative error of a density that is found by differences."""
GRID_TAIL = 1e-30
"""A posterior's grid ends where the mean survival has fallen by this factor since the last landmark."""

# Regression

COLLINEAR = 1e-11
"""A column is collinear when the earlier ones explain all but this share of its variance."""
NO_INFORMATION = 1e-26
"""A standardised covariate with no more information than this for each event is constant in every risk set."""
CANCELLATION = 1e-5
"""An information that is a smaller share than this of the raw second moment has lost too many digits."""
NARROW_WINDOW = 1e-5
"""A window over which log f changes by less than this has the chance f times its width, to a relative 1e-11."""
