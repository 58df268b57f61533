import itertools

import numpy as np
import pytest

import windvane as wv
from windvane.reproduce.maps import judge, walk
from windvane.structure import expectation, learn
from windvane.structure.dirichlet import Tally, pooling_gains
from windvane.structure.fits import Fit, Priors
from windvane.structure.sequences import read_sequences


def states(model):
    return len(model.factors[0])


@pytest.mark.parametrize("seed", range(3))
def test_expected_counts_are_those_of_every_path_listed(seed):
    rng, n = np.random.default_rng(seed), 3
    move, first, emit = (rng.uniform(0.2, 1, shape) for shape in ((2, n, n), n, (3, n)))
    outcomes, actions = [[0, 1, 2, 1], [2], [1, 0, 0]], [[0, 1, 1], [], [1, 0]]
    moves, firsts, symbols, log_likelihood = 0 * move, 0 * first, 0 * emit, 0.0
    for seen, taken in zip(outcomes, actions, strict=True):
        paths = [list(path) for path in itertools.product(range(n), repeat=len(seen))]
        chances = [
            first[p[0]] * emit[seen, p].prod() * move[taken, p[:-1], p[1:]].prod() for p in paths
        ]
        log_likelihood += np.log(sum(chances))
        for path, chance in zip(paths, chances / np.sum(chances), strict=True):
            firsts[path[0]] += chance
            np.add.at(symbols, (seen, path), chance)
            np.add.at(moves, tuple(np.array([taken, path[:-1], path[1:]], int)), chance)
    smoother = expectation.Smoother(read_sequences(outcomes, actions, None, None))
    found = smoother.expect(move, first, emit)
    assert found.log_likelihood == pytest.approx(log_likelihood)
    for ours, listed in zip(found, (moves, firsts, symbols), strict=False):
        np.testing.assert_allclose(ours, listed)


def test_hindsight_by_stretches_loses_no_step(monkeypatch):
    rng = np.random.default_rng(0)
    sequences = read_sequences(rng.integers(3, size=500), None, None, None)
    tables = [rng.uniform(0.2, 1, shape) for shape in ((1, 20, 20), 20, (3, 20))]
    whole = expectation.Smoother(sequences).expect(*tables)
    monkeypatch.setattr(expectation, "_ROOM", 0)
    cut = expectation.Smoother(sequences).expect(*tables)
    assert cut.log_likelihood == pytest.approx(whole.log_likelihood)
    assert cut.moves.sum() == pytest.approx(499)
    np.testing.assert_allclose(cut.moves, whole.moves, rtol=0.01)


@pytest.mark.parametrize("sharing", [0.0, 2.0])
def test_the_evidence_of_seen_states_is_the_product_of_predictions(sharing):
    moves = np.random.default_rng(0).poisson(0.8, (3, 4, 4)).astype(float)
    expected = np.log(24 / 4 / 2**4)  # numberings, the first state, and each state's outcome
    for action, state in np.ndindex(3, 4):
        weights = 1 / 4 + sharing * (moves[:action, state] > 0).sum(axis=0)
        counts = 0.7 * weights / weights.sum()
        for after in np.repeat(range(4), moves[action, state].astype(int)):
            expected += np.log(counts[after] / counts.sum())
            counts[after] += 1
    shows = [np.eye(2)[[0, 0, 1, 1]]]
    fit = Fit(moves, np.eye(4)[0], shows, Priors(0.7, 1.0, None, sharing), entropy=0.0)
    assert fit.evidence == pytest.approx(expected)


def test_the_gain_of_a_merge_is_its_change_in_evidence():
    counts = np.random.default_rng(0).poisson(1.5, (2, 6)).astype(float)
    gain = pooling_gains(counts, 0.5) - pooling_gains(counts.sum(axis=1, keepdims=True), 3.0)
    apart, pooled = (Tally(each).log_evidence(3.0) for each in (counts, counts.sum(axis=0)))
    assert gain[0, 1] == pytest.approx(pooled - apart)


@pytest.mark.parametrize(
    ("options", "gap"),
    [({}, 0.01), ({"noise": 0.1}, 0.05), ({"slip": 0.1}, 0.08), ({"empty": True}, 0.01)],
)
def test_a_room_is_mapped_exactly(options, gap):
    room = wv.worlds.AliasedRoom(4, 5, **options)
    walked = walk(room, 8000, 0)
    model = learn(walked.outcomes, walked.actions, like=room.model())
    found = judge(model, room, 1)
    assert found["exact"]
    assert found["gap"] < gap
    assert (model.A[0] > 0).all() == ("noise" in options)
    assert model.sizes.probability[20] > 0.9
    assert model.actions[0].labels == room.model().actions[0].labels


def test_the_judge_passes_only_the_true_map():
    room = wv.worlds.AliasedRoom(3, 4)
    truth = room.model()
    assert judge(truth, room, 0) == {
        "states": 12,
        "exact": True,
        "gap": 0,
        "arrive": 1,
        "length": 1,
    }
    wrong = truth.B[0]
    wrong[:, 5, 1] = np.eye(12)[9]
    found = judge(truth.replace(B=[0.99 * wrong + 0.01 / 12]), room, 0)
    assert not found["exact"]
    assert found["arrive"] < 1


@pytest.mark.parametrize(
    ("size", "steps"), [(1, 1), (1, 300), (2, 2), (2, 30), (3, 300), (8, 2000)]
)
@pytest.mark.parametrize("noisy", [None, False])
def test_random_outcomes_give_no_more_states_than_outcomes(size, steps, noisy):
    rng = np.random.default_rng(steps)
    outcomes = rng.choice(size, steps, p=rng.dirichlet(np.ones(size)))
    assert states(learn(outcomes, rng.integers(3, size=steps - 1), noisy=noisy)) <= size
    assert states(learn(outcomes, noisy=noisy)) <= size


def test_a_tune_needs_no_actions_and_survives_gaps():
    tune = [0, 1, 0, 2, 0, 0, 1] * 60
    assert states(learn(tune)) == 7
    assert states(learn([None if step % 11 == 3 else note for step, note in enumerate(tune)])) == 7


def test_short_sequences_of_several_modalities_teach_the_first_state_too():
    """A cue is followed by a blank screen, and then by the reward that it promised."""
    rng = np.random.default_rng(0)
    trials = [
        [[cue, 0], [2, 0], [2, 1 + cue]][: rng.integers(2, 4)] for cue in rng.integers(2, size=200)
    ]
    model = learn(trials)
    assert states(model) == 6
    for cue in 0, 1:
        agent = wv.Agent(model)
        agent.observe([cue, 0])
        agent.observe([2, 0])
        assert (model.A[1] @ model.B[0][:, :, 0] @ agent.beliefs[0])[1 + cue] > 0.99
    assert (model.A[0] @ model.D[0])[2] < 0.01


def test_many_noisy_features_are_explained_by_few_states():
    rng = np.random.default_rng(0)
    patterns, hidden = rng.integers(2, size=(3, 12)), np.cumsum(rng.random(1500) < 0.2) % 3
    model = learn(patterns[hidden] ^ (rng.random((1500, 12)) < 0.15), many=False)
    assert states(model) == 3
    np.testing.assert_allclose(np.diag(model.B[0][:, :, 0]), 0.8, atol=0.05)


def test_the_result_is_an_ordinary_model(tmp_path):
    model = learn([0, 1, 0, 2] * 30)
    assert "P(4 states): 0.9" in repr(model)
    assert model.sizes.probability.sum() == pytest.approx(1)
    wv.Agent(model).save(tmp_path / "agent.npz")
    np.testing.assert_array_equal(wv.Agent.load(tmp_path / "agent.npz").model.B[0], model.B[0])
    np.testing.assert_array_equal(learn([0, 1, 0, 2] * 30).B[0], model.B[0])


ROOM = wv.worlds.AliasedRoom(2, 2).model()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 0], [0, 0, 0]), {}, "3 outcomes, so it needs 2 actions, not 3"),
        (([[0, 1], [1, 0, 1]], [[0], [1]]), {}, "Sequence 1 has 3 outcomes"),
        (([[0, 1], [1, 0]], [[0]]), {}, "2 sequences of outcomes, but 1 of actions"),
        (([[[0, 1]], [[1]]],), {}, "has 1 modalities"),
        (([[0, 1], [1, 0]],), {}, "many=False"),
        (([0, 1],), {"many": True}, "list of lists"),
        (([],), {}, "no outcomes"),
        (([0, -1, 1],), {}, "-1 at step 1"),
        (([0, 0.5],), {}, "0.5 at step 1"),
        (([0, 10**9],), {}, "from 0 to 9,999"),
        ((["a", "b"],), {}, "factorize"),
        (([0, 1], [None]), {}, "lacks an action"),
        (([None, None],), {}, "Nothing was ever seen"),
        (([0, 4], [0]), {"like": ROOM}, "reach 4"),
        (([0, 1], [4]), {"like": ROOM}, "actions reach 4"),
        (([0, 1],), {"like": ROOM}, "Give those that were taken"),
        ((range(600),), {}, "at least 600 states, but max_states is 512"),
        (([0, 0, 0, 0, 1] * 50,), {"max_states": 3}, "max_states is 3"),
        (([0, 1],), {"max_states": 5000}, "at most 2,048"),
    ],
)
def test_bad_sequences_are_refused(arguments, options, message):
    with pytest.raises(wv.Error, match=message):
        learn(*arguments, **options)


def test_the_figure_puts_a_learned_map_where_the_true_one_is():
    room = wv.worlds.AliasedRoom(3, 4)
    walked = walk(room, 1500, 0)
    true, learned = wv.report.learned_map(learn(walked.outcomes, walked.actions), room.model()).axes
    assert learned.get_title() == "Learned: 12 states"
    assert len(learned.collections[0].get_segments()) == 2 * 17
    for ours, theirs in zip(learned.collections[1:], true.collections[1:], strict=True):
        gaps = np.linalg.norm(ours.get_offsets()[:, None] - theirs.get_offsets(), axis=2)
        assert (gaps.min(axis=1) < 0.1).all()
    assert wv.report.learned_map(learn([0])).axes[0].get_title() == "Learned: 1 state"
