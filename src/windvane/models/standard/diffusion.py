"""The drift diffusion model of a choice and its time (Ratcliff, 1978).

Evidence starts at the share `bias` of the `boundary`, and moves by `drift` a second, with unit
noise. To reach the boundary is option 1, and to reach 0 is option 0. `delay` is added to the time.
The share `stray` of responses comes at random, so that one anticipation cannot decide a fit.
"""

from windvane.models import Parameter, Rival


def diffusion(trial, drift, boundary, delay, bias, stray=0.02):
    trial.diffuse(drift, boundary, delay, bias, stray)


model = Rival(
    diffusion,
    {
        "drift": Parameter(-10, 10, 0, 0.4),
        "boundary": Parameter(0.1, 10, 1.5, 0.7),
        "delay": Parameter(0, 2, 0.2, 0.8),
        "bias": Parameter(0.02, 0.98, 0.5, 0.5),
    },
    ranges={"stray": (0, 0.5)},
)
