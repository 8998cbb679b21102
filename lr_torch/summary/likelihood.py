"""The figures that describe a fit as a whole."""

import math

import torch

from lr_torch.solvers.unpenalised.solve import LikelihoodFit


def likelihood_statistics(estimate: LikelihoodFit) -> dict[str, float]:
    """The null model has only the intercepts, or with none of those, equal probabilities."""
    totals = estimate.class_totals
    observations = float(totals.sum())
    shares = totals / observations if estimate.design.intercept else torch.full_like(totals, 1 / len(totals))
    log_likelihood, null = -estimate.loss * observations, float(totals @ shares.log())
    parameters = estimate.theta.numel()
    freedom = parameters - len(estimate.theta) * estimate.design.intercept
    gain = max(log_likelihood - null if estimate.firth_gain is None else estimate.firth_gain, 0.0)
    # The upper tail of chi-squared on f degrees of freedom at 2 x is Q(f / 2, x).
    tail = (
        torch.special.gammaincc(*torch.tensor([freedom / 2, gain], dtype=torch.float64)) if freedom else 1.0
    )
    return {
        "observations": observations,
        "parameters": parameters,
        "log_likelihood": log_likelihood,
        "null_log_likelihood": null,
        "deviance": -2 * log_likelihood,
        "null_deviance": -2 * null,
        "lr_chi2": 2 * gain,
        "lr_df": freedom,
        "lr_p": float(tail),
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": math.log(observations) * parameters - 2 * log_likelihood,
        "mcfadden_r2": 1 - log_likelihood / null,
    }
