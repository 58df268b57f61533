"""`Agent.set`, and assignments to agents and models."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, pymdp_case

import windvane as wv
from windvane._jit import Read, part
from windvane._jit.compiler import watching_compiler
from windvane.core import Decision
from windvane.inference import SPM, Exact, MeanField, Variational
from windvane.planning import Backward, Policies, Sophisticated

AGENTS = [
    (p, s) for p in (Policies(2), Backward(2), Sophisticated(2)) for s in (Exact(), MeanField())
]
AGENTS += [(Policies(2), SPM()), (Policies(2), Variational())]


def arms(C=(0.0, 1.0)):
    return wv.Model(A=[np.eye(2)], B=[np.eye(2)[:, None, :].repeat(2, axis=1)], C=[np.array(C)])


def chance(agent):
    agent.observe([0])
    return agent.plan().probabilities[1]


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize(("planner", "scheme"), AGENTS, ids=repr)
def test_a_changed_agent_plans_as_one_that_was_made_so(planner, scheme, observed):
    model, C = wv.worlds.TMaze().model(), [[0, 1, 0, 0.5], [0, 1, -2], None]
    made = wv.Agent(model.replace(C=C), planner, inference=scheme, precision=3, lapse=0.1)
    agent = wv.Agent(model, planner, inference=scheme)
    made.observe([0, 0, 0])
    expected = made.plan()
    with watching_compiler(pytest.fail):
        if observed:
            agent.observe([0, 0, 0])
            agent.plan()
        agent.set({"precision": 3, "lapse": 0.1}, C=C)
        if not observed:
            agent.observe([0, 0, 0])
        assert_allclose(agent.plan().expected_free_energy, expected.expected_free_energy)
        assert_allclose(agent.plan().action_probabilities, expected.action_probabilities)


def test_c_d_and_beliefs_can_be_set_by_label():
    agent = wv.Agent(wv.worlds.TMaze().model())
    agent.set(C={"feedback": {"reward": 2}}, D={"place": "cue"})
    assert_allclose(agent.model.C[1], [0, 2, 0])
    assert_allclose(agent.model.D[0], [0, 0, 0, 1])
    agent.set(beliefs={"context": {"right": 0.75, "left": 0.25}})
    assert_allclose(agent.beliefs[1], [0.25, 0.75])
    with pytest.raises(wv.Error, match="Did you mean 'reward'"):
        agent.set(C={"feedback": {"rewards": 2}})


@pytest.mark.parametrize("case", [1, 2])
def test_changing_c_and_d_matches_pymdp(case):
    inputs, outputs = pymdp_case(f"pymdp_features/changing_c_and_d_{case}")
    parents = {key: inputs[key] for key in ("A_dependencies", "B_dependencies")}
    planner = Policies(policies=inputs["policies"], replan=True)
    model = wv.Model(inputs["A"], inputs["B"], **parents)
    agent = wv.Agent(model, planner, inference=MeanField(), precision=inputs["gamma"])
    for t, outcomes in enumerate(inputs["observations"]):
        if t:
            agent.end_trial() if inputs["actions"][t - 1, 0] < 0 else agent.act(
                inputs["actions"][t - 1]
            )
        agent.set(C=[c[t] for c in inputs["C"]], D=[d[t] for d in inputs["D"]])
        agent.observe(outcomes)
        assert_allclose(np.hstack(agent.beliefs), np.hstack(outputs["posterior"])[t], atol=1e-9)
        assert_allclose(agent.plan().expected_free_energy, -outputs["neg_efe"][t], atol=1e-9)
        assert_allclose(agent.plan().probabilities, outputs["policy_posterior"][t], atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_new_transitions_and_beliefs_filter_as_enumeration_does(seed):
    small = Small.random(seed, sparse=False)
    rng = np.random.default_rng(seed)
    other = Small(small.a, [rng.random(b.shape) for b in small.b], *list(vars(small).values())[2:6])
    outcomes, actions = small.sample(2, seed)
    agent = small.live(wv.Agent(small.model()), outcomes[:2], actions[:1])
    sizes, marginal = [len(b) for b in small.b], rng.dirichlet(np.ones(len(small.b[0])))
    agent.set(B=[wv.Counts(b) for b in other.b], beliefs={"0": marginal})
    rest = small.belief(outcomes[:2], actions[:1]).reshape(sizes).sum(axis=0)
    agent.act(small.actions[actions[1]])
    agent.observe(small.outcomes[outcomes[2]])
    belief = (
        other.move[actions[1]] @ np.multiply.outer(marginal, rest).ravel() * small.emit[outcomes[2]]
    )
    assert_allclose(np.hstack(agent.beliefs), np.hstack(small.marginals(belief / belief.sum())))
    assert_allclose(agent.smoothed[0].sum(axis=1), 1)


def learner(rule):
    model = wv.Model(A=[wv.Counts([[1.0], [1.0]]), wv.Counts([[1.0], [1.0]])], B=[[[1.0]]])
    agent = wv.Agent(model, memory={"A.0": rule})
    for _ in range(3):
        agent.observe([0, 1])
        agent.end_trial()
    return agent


@pytest.mark.parametrize("rule", [wv.memory.Accumulate(), wv.memory.Window(8)], ids=repr)
def test_a_new_prior_keeps_what_was_learned_and_new_counts_replace_it(rule, tmp_path):
    agent = learner(rule)
    agent.set({"A.0.1": 5})
    assert np.ravel(agent.counts["A"]).tolist() == [4, 5, 1, 4]
    agent.set(A={"0": wv.Counts([[2.0], [7.0]])})
    agent.save(tmp_path / "agent")
    for each in agent, wv.Agent.load(tmp_path / "agent"):
        each.observe([0, 1])
        each.end_trial()
        assert np.ravel(each.counts["A"]).tolist() == [3, 7, 1, 5]


def test_a_change_reaches_simulation_and_copies():
    world = wv.worlds.ArrayWorld([arms()])
    agent = wv.Agent(arms(), parameters={"C.0.1": 9})
    agent.set({"lapse": 0.5}, C=[[3, 0]])
    runs = [wv.simulate(a, world, 50).trials for a in (agent, wv.Agent(arms((3, 0)), lapse=0.5))]
    assert runs[0].equals(runs[1])
    assert chance(copy.deepcopy(agent)) == chance(wv.Agent(arms((3, 0))))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"precison": 1}}, "Did you mean 'precision'"),
        ({"parameters": {"lapse": 2}}, "at most 1"),
        ({"A": [np.eye(2)[:, :1]] * 2}, "A.0 is learned, so set it as"),
        ({"D": [wv.Counts([1])]}, "is not learned"),
        ({"C": [[1, 2, 3], None]}, "has shape"),
        ({"beliefs": [[0.5]]}, "sum to 1"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(change, message):
    agent = learner(wv.memory.Accumulate())
    with pytest.raises(wv.Error, match=message):
        agent.set(**change)
    assert np.ravel(agent.counts["A"]).tolist() == [4, 1, 1, 4]
    assert agent.lapse == 0


@pytest.mark.parametrize("scheme", [SPM(), Variational()], ids=repr)
def test_message_passing_takes_beliefs_only_as_a_prior(scheme):
    model = arms().replace(A=[np.full((2, 2), 0.5)], moves=1).learning("D")
    agent = wv.Agent(model, inference=scheme)
    agent.set(beliefs=[[0.9, 0.1]])
    agent.observe([0])
    assert agent.beliefs[0][0] == pytest.approx(0.9, abs=0.02)
    with pytest.raises(wv.Error, match=type(scheme).__name__):
        agent.set(beliefs=[[0.5, 0.5]])


def test_assigning_takes_effect_or_names_the_way():
    agent = wv.Agent(arms())
    agent.precision, agent.C = 5.0, [np.array([2.0, 1.0])]
    assert chance(agent) == chance(wv.Agent(arms((2, 1)), precision=5))
    assert (agent.precision, agent.C[0].tolist()) == (5, [2, 1])
    for name in "planner", "memory", "model", "inference", "counts":
        with pytest.raises(wv.Error, match="agent.set"):
            setattr(agent, name, [])
    for name in "C", "E", "moves":
        with pytest.raises(wv.Error, match=f"replace.{name}="):
            setattr(agent.model, name, 1)


def test_a_programs_own_attributes_are_left_alone():
    agent = wv.Agent(model := arms())
    agent.name, model.note = "first", "mine"
    agent.observe([0])
    assert (agent.name, model.note) == ("first", "mine")


@pytest.mark.parametrize(
    "edit",
    ["model.C[0][0] = 5", "model.C[0] = [5, 1]", "model.C[0] += 1", "model.B[0][:, 0].fill(2)"],
)
def test_an_edit_that_would_be_lost_is_refused(edit):
    exec(edit, {"model": (model := arms())})
    with pytest.raises(wv.Error, match="is a copy"):
        wv.Agent(model)


def test_an_edited_copy_makes_another_model_and_leaves_the_first():
    model, expected = arms(), chance(wv.Agent(arms((5, 1))))
    for remake in model.replace, lambda C: wv.Model(model.A, model.B, [C[0]]):
        C = model.C
        C[0][0] = 5
        assert chance(wv.Agent(remake(C=C))) == expected
        del C
        assert chance(wv.Agent(model)) == chance(wv.Agent(arms()))
    held = model.C[0]
    held[0] = 5
    with pytest.warns(wv.ModelWarning, match="is a copy"):
        wv.Agent(model)


def test_a_part_cannot_write_a_state_that_is_not_its_own():
    def scalar(_: Read[Decision], decision: Decision) -> None:
        decision.belief.surprise = 0.0

    def array(_: Read[Decision], decision: Decision) -> None:
        decision.belief.tables.counts[0] = 0.0

    for function in scalar, array:
        with pytest.raises(Exception, match=r"read ?only"):
            part(function).bind(Decision())
