import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import windvane as wv

EYE = np.eye(2)


def test_an_unnormalised_column_is_named_with_its_sum_and_a_hint():
    with pytest.raises(wv.Error, match=r"B\[0\]\[:, 0, 0\] sums to 1.1.*transposed") as caught:
        wv.Model(A=[EYE], B=[[[0.7, 0.3], [0.4, 0.6]]])
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("wrap", [np.array, wv.Counts])
@pytest.mark.parametrize("column", [[0, 0], [1.2, -0.2], [np.nan, 1], [np.inf, 1]])
def test_impossible_columns_are_refused(column, wrap):
    with pytest.raises(wv.Error, match=r"A\[0\]\[:, 1\]"):
        wv.Model(A=[wrap(np.column_stack([[1, 0], column]))], B=[EYE])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"A": EYE}, "list with one item per modality"),
        ({"A": [np.eye(3)]}, r"A\[0\] has shape \(3, 3\)"),
        ({"A": [[[1, 0], [0]]]}, "rectangular"),
        ({"A": [[["a", "b"]]]}, "real numbers"),
        ({"B": [np.ones((2, 3, 2)) / 2]}, r"B\[0\] has shape"),
        ({"C": [[0, 0, 0]]}, "C.0 has shape"),
        ({"C": [np.zeros((2, 3))], "moves": 4}, "3 times"),
        ({"C": [[0, -np.inf]]}, "finite"),
        ({"D": [[0.5, 0.5], [1]]}, "one per factor"),
        ({"E": np.ones((3, 2)) / 3}, "E has shape"),
        ({"A_dependencies": [[1]]}, "from 0 to 0"),
        ({"states": {"s": ["a", "a"]}}, "twice"),
        ({"states": {"s": ["a"]}}, "1 labels"),
        ({"A": [wv.Counts([[1, 2], [1, 1]], tie=[0, 0])]}, "tied"),
        ({"A": [wv.Counts(EYE, support=np.ones(3))]}, "support"),
    ],
)
def test_bad_models_are_refused(arguments, message):
    with pytest.raises(wv.Error, match=message):
        wv.Model(**{"A": [EYE], "B": [EYE], **arguments})


def test_counts_become_probabilities_by_their_mean_with_the_floor_on_the_support():
    assert_allclose(wv.Model(A=[EYE], B=[EYE], D=[wv.Counts([3, 5])]).D[0], [3 / 8, 5 / 8])
    counts = wv.Counts([[2, 0], [0, 2]], support=[[1, 0], [1, 1]], floor=1)
    assert_allclose(wv.Model(A=[counts], B=[EYE]).A[0], [[0.75, 0], [0.25, 1]])


def test_sparse_tables_equal_dense_ones():
    B = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2)).transpose(2, 0, 1)
    for given in sparse.coo_array(B), [sparse.csr_array(B[:, :, u]) for u in range(2)]:
        assert_allclose(wv.Model(A=[sparse.eye_array(3)], B=[given]).B[0], B)


def test_functions_and_rules_by_label_give_the_arrays():
    labels = {
        "states": {"light": ["off", "on"], "fuse": ["whole", "blown"]},
        "outcomes": {"see": ["dark", "bright"]},
        "actions": {"light": ["leave", "press"]},
        "C": {"see": {"bright": 2}},
        "D": {"light": "off"},
    }
    by_function = wv.Model.from_labels(
        A={
            "see": lambda fuse, light: (
                {"bright": 0.9, "dark": 0.1} if (light, fuse) == ("on", "whole") else "dark"
            )
        },
        B={"light": lambda action: "on" if action == "press" else None},
        **labels,
    )
    lit = {"when": {"light": "on", "fuse": "whole"}, "then": {"bright": 0.9, "dark": 0.1}}
    by_rule = wv.Model.from_labels(
        A={"see": [{"then": "dark"}, lit]},
        B={"light": [{"when": {"action": "press"}, "then": "on"}]},
        **labels,
    )
    for model in by_function, by_rule:
        assert_allclose(model.A[0][1], [[0, 0], [0.9, 0]])
        assert_allclose(model.B[0], np.stack([EYE, [[0, 0], [1, 1]]], axis=-1))
        assert_allclose(model.B[1][:, :, 0], EYE)
        assert_allclose([*model.C, *model.D], [[0, 2], [1, 0], [0.5, 0.5]])


def test_a_model_keeps_its_own_copy_of_the_arrays():
    counts = np.ones((2, 2))
    model = wv.Model(A=[EYE], B=[wv.Counts(counts)])
    counts[0, 0] = 100
    assert_allclose(model.replace(moves=2).B[0], 0.5)
