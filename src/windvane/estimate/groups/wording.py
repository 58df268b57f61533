"""A group model as a paragraph for a paper's methods."""

from importlib import metadata

from windvane.estimate.formula import EVERY, Question
from windvane.estimate.groups.diagnostics import LIMITS, MAX_R_HAT, MIN_ESS
from windvane.estimate.groups.leaving_out import MAX_K
from windvane.estimate.groups.population import GUESSING_PRIOR, TAIL_FREEDOM, Population
from windvane.estimate.groups.sampling.sampler import CHAINS


def methods(
    name: str, population: Population, question: Question, draws: int, converged: bool
) -> str:
    """The equations, priors, sampling and checks, with their sources."""
    space, design, options = population.model._space, population.design, population.options
    effect, spread = (
        options.widths(kind, space.names, space.prior.spread) for kind in ("effect", "spread")
    )
    each = []
    for k, parameter in enumerate(space.names):
        formula = question.formulas.get(parameter, question.formulas.get(EVERY, "1"))
        priors = [f"intercept Normal({space.prior.mean[k]:z.2f}, {space.prior.spread[k]:g})"]
        if design.has_term[1:, k].any():
            priors.append(f"effects Normal(0, {effect[k]:g})")
        priors.append(f"SDs HalfNormal({spread[k]:g})" if population.varies[k] else "no deviations")
        each.append(
            f"{parameter} ~ {formula} ({space.low[k]:g} to {space.high[k]:g}; {', '.join(priors)})"
        )
    family = (
        f"Student's t with {TAIL_FREEDOM} degrees of freedom" if options.heavy_tails else "normal"
    )
    r_hat, ess = LIMITS["correlations"]
    sentences = [
        f"We fitted the model {name} to {len(population.trials)} participants in one Bayesian "
        f"hierarchy, with windvane {metadata.version('windvane')}. Each parameter x, between its "
        "bounds l and h, was modelled as logit((x − l) / (h − l)) = X b + u, where X holds the "
        "terms of its formula, b the effects and u a participant's deviation.",
        f"The formulas, bounds and priors were: {'; '.join(each)}.",
        f"Deviations were multivariate {family}, with an LKJ({options.prior('correlation'):g}) "
        "prior on their correlations (Lewandowski, Kurowicka and Joe, 2009).",
        "Categories were treatment-coded, and quantities standardised." * (len(design.terms) > 1),
        f"Participants also had independent slopes for {', '.join(design.sources[1:])}."
        * (len(design.sources) > 1),
        f"Each of {', '.join(design.levels)} had its own SDs, whose logarithms had "
        f"Normal(0, {options.prior('ratio'):g}) offsets." * bool(design.levels),
        f"Each level of {', '.join(design.clusters)} had a normal random intercept."
        * bool(design.clusters),
        "A participant could instead respond at random, with a Normal({:g}, {:g}) prior on the log "
        "odds of that.".format(*GUESSING_PRIOR)
        * options.mixture,
        "We sampled the exact posterior by pseudo-marginal Markov chains (Andrieu and Roberts, "
        "2009), with Hamiltonian proposals.",
        f"We kept {draws:,} draws from each of {CHAINS} Markov chains, which "
        f"{'met' if converged else 'did NOT meet'} our criteria: R-hat at most {MAX_R_HAT} and "
        f"bulk and tail effective sizes of at least {MIN_ESS} for every effect and SD, and "
        f"{r_hat} and {ess} for correlations (Vehtari et al., 2021).",
        "An effect was called credible if its 95% interval excluded 0 once widened to hold "
        f"simultaneously over {', '.join(options.tests) or 'all the effects'}. Sensitivity to the "
        "priors was assessed by power scaling (Kallioinen et al., 2023)." * (len(design.terms) > 1),
        "Predictive accuracy was estimated by leaving out one participant at a time, with "
        f"Pareto-smoothed importance sampling and refits where k exceeded {MAX_K} (Vehtari, Gelman "
        "and Gabry, 2017).",
    ]
    return " ".join(filter(None, sentences))
