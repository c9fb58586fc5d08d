"""The grammar, the energy and the search."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.onset_accuracy import STRUCTURES, recover, structure
from distmarker.errors import UserError
from distmarker.onset.data import Data
from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Base, Expression
from distmarker.onset.kernels.notation import parse, read, write
from distmarker.onset.learn import learn
from distmarker.onset.likelihoods.evidence import evidence_and_gradient
from distmarker.onset.sample import Sample
from distmarker.onset.search import moves
from distmarker.onset.search.candidate import Bench
from distmarker.onset.search.energy import converged, energy
from distmarker.onset.search.greedy import Searcher
from distmarker.onset.tasks import drive
from distmarker.settings.onset import KernelSearchSettings

NAMES = ["a", "Left-Inf Lat", 'volume (mm3), "raw"', "d"]


def sample(rows=70, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=rows)
    return Sample(x, (y - y.mean()) / y.std(), np.arange(rows))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("LIN + SE(a)", "se(A)+lin"),
        ("PER(a) * LIN(d)", "LIN(d) × PER(a)"),
        ("(LIN(a) + SE(d)) * PER(a)", "PER(a) * SE(d) + LIN(a) * PER(a)"),
        ("SE(a) * SE(d) * SE(a)", "SE(d, a)"),
        ("LIN(a) + LIN(a)", "LIN(a)"),
        ("SE_ISO(a)", "SE(a)"),
    ],
)
def test_equal_kernels_have_one_form(one, other):
    assert parse(one, NAMES).key == parse(other, NAMES).key
    assert write(parse(one, NAMES), NAMES) == write(parse(other, NAMES), NAMES)


def test_merging_a_product_keeps_its_values():
    x, left, right = sample().x, parse("SE(a, b)", "abc"), parse("SE(b, c)", "abc")
    merged = moves.multiply(left, right.terms[0].factors[0])
    expected = Covariance(left, x, x).matrix * Covariance(right, x, x).matrix / np.exp(right.terms[0].level)
    assert write(merged, "abc") == "SE(a, b, c)"
    np.testing.assert_allclose(Covariance(merged, x, x).matrix, expected, rtol=1e-9)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["LIN", "SE", "PER"]),
            st.sets(st.integers(0, 3), min_size=1),
            st.booleans(),
            st.booleans(),
        ),
        max_size=5,
    )
)
def test_a_kernel_reads_back_from_its_text_and_its_json(steps):
    expression = Expression()
    for family, features, shared, added in steps:
        expression = (moves.add if added else moves.multiply)(expression, Base.new(family, features, shared))
    assert parse(write(expression, NAMES), NAMES).key == expression.key
    stored = Expression.from_json(expression.to_json())
    assert stored.key == expression.key
    np.testing.assert_array_equal(stored.vector(), expression.vector())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SEE", "Did you mean 'SE'"),
        ("SE +", "expected a base kernel"),
        ("(SE", "a closing bracket"),
        ("SE LIN", r"expected \+ or \*"),
        ("*".join(["(SE + LIN)"] * 40), "multiplies out"),
    ],
)
def test_a_misspelt_kernel_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_children_start_from_their_parents_values():
    parent = parse("MAT32 + LIN(a)", "abc")
    parent = parent.at(parent.vector() + np.linspace(0.1, 0.8, len(parent.vector())))
    inherited = set(parent.terms[1].factors[0].values.ravel())
    for move, child in moves.ard_children(parent, 3):
        if move != "replace" or not {"LIN", "LOGISTIC"} & {
            base.family for base in child.bases() if len(base.features) == 3
        }:
            assert inherited <= set(child.vector()), write(child, "abc")


def test_the_earlier_branch_can_be_replaced():
    parent, rival = parse("SE(a)", "abc"), parse("MAT32(b)", "abc")
    for winner, expected in (
        ("SE(a) + PER(c)", "MAT32(b) + PER(c)"),
        ("SE(a) * PER(c)", "MAT32(b) * PER(c)"),
    ):
        ((move, child),) = moves.graft(parse(winner, "abc"), parent, rival)
        assert (move, write(child, "abc")) == ("replace branch", expected)


@given(
    st.floats(-1, 1),
    st.floats(-1e5, 1e5),
    st.floats(0, 1e5),
    st.floats(-1e5, 1e5),
    st.integers(5, 5000),
    st.floats(0, 1),
)
def test_a_lower_bic_never_lowers_the_energy(explained, bic, lower_by, mean_bic, units, weight):
    higher = energy(explained, bic - lower_by, mean_bic, units, weight)
    assert energy(explained, bic, mean_bic, units, weight) <= higher <= 1


def test_the_default_rule_goes_on_where_the_papers_stops():
    assert converged([0, 0.95], "paper", 500)
    assert converged([0, 0.5, 0.505], "paper", 500)
    assert not converged([0, 0.5, 0.52], "paper", 500)
    assert not converged([0, 0.99, 0.993, 0.996], "relative", 500)
    assert converged([0, 0.5, 0.501, 0.502], "relative", 500)


def data(scale=1.0, offset=0.0, seed=0):
    rows = sample(seed=seed)
    return Data(rows.x, np.empty((len(rows), 0)), scale * rows.y + offset, rows.groups, tuple("abc"))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_choice_depends_on_neither_units_nor_workers(seed):
    settings = KernelSearchSettings(max_layers=3)
    years = drive(learn(data(seed=seed), settings))
    days = drive(learn(data(365.25, -1e4, seed), settings))
    with ThreadPoolExecutor(3) as pool:
        shared = drive(learn(data(seed=seed), settings), pool.map)
    assert days.model.kernel == years.model.kernel
    assert days.tree.best.energy == pytest.approx(years.tree.best.energy, rel=1e-6)
    assert [node.scores for node in shared.tree.nodes] == [node.scores for node in years.tree.nodes]


def test_no_candidate_is_fitted_twice_even_by_two_searches():
    names = []

    def mapper(function, tasks):
        names.extend(task.name for task in tasks)
        return map(function, tasks)

    searcher = Searcher("", Bench(sample()), KernelSearchSettings(max_layers=3))
    trees = [drive(searcher.search(bic_only), mapper) for bic_only in (False, True)]
    assert len(names) == len(set(names))
    assert sum("fit" in name for name in names) == len(
        {node.expression.key for tree in trees for node in tree.nodes}
    )
    assert {"add", "multiply", "replace"} <= {node.move for node in trees[0].nodes}


def test_a_numerical_failure_is_recorded_and_the_search_goes_on():
    def fragile(expression, *arguments):
        if any(base.family == "SE" for base in expression.bases()):
            expression = expression.at(np.full_like(expression.vector(), np.nan))
        return evidence_and_gradient(expression, *arguments)

    tree = drive(Searcher("", Bench(sample(), evidence=fragile), KernelSearchSettings(max_layers=2)).search())
    assert {node.scores.get("failure") for node in tree.nodes} == {
        None,
        "the covariance is not positive definite",
    }
    assert tree.best.energy > 0.7


def test_a_spent_time_budget_starts_no_second_layer():
    tree = drive(Searcher("", Bench(sample()), KernelSearchSettings(), deadline=-np.inf).search())
    assert (tree.stopped, tree.nodes[-1].layer) == ("time budget", 1)


def test_a_search_on_a_subset_is_refitted_on_all_rows():
    learned = drive(learn(data(), KernelSearchSettings(search_rows=50, max_layers=1)))
    assert len(learned.model.members[0].posterior.sample) == 70
    assert learned.model.members[0].bic != pytest.approx(learned.tree.best.scores["bic"], abs=1)


@pytest.mark.parametrize("function", STRUCTURES, ids=lambda function: function.__name__)
def test_a_known_structure_is_recovered(function):
    assert structure(recover(function, 0).expression) == STRUCTURES[function]


@pytest.mark.parametrize("kind", ["no noise", "repeated rows", "two values"])
def test_awkward_data_still_gives_good_predictions(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 2))
    if kind == "repeated rows":
        x = np.tile(x[:20], (6, 1))
    elif kind == "two values":
        x = np.sign(x)
    y = x[:, 0] * x[:, 1] + x[:, 0]
    rows = Data(x, np.empty((120, 0)), y, np.arange(120), ("a", "b"))
    model = drive(learn(rows.take(np.arange(80)), KernelSearchSettings())).model
    forecast = model.forecast(x[80:], rows.confounders[80:])
    mean, sd = forecast.median, forecast.sd
    assert np.mean((mean - y[80:]) ** 2) < 0.1 * y.var()
    assert np.isfinite(sd).all() and (sd > 0).all()


@pytest.mark.parametrize(("rows", "shared"), [(50, True), (200, False)])
def test_features_share_parameters_only_in_a_small_cohort(rows, shared):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 6))
    y = x @ [1, 0.8, 0.6, 0.5, 0.4, 0.3] + rng.normal(size=rows)
    bench = Bench(Sample(x, (y - y.mean()) / y.std(), np.arange(rows)))
    tree = drive(Searcher("", bench, KernelSearchSettings(max_layers=1)).search())
    assert [base.shared for base in tree.best.expression.bases()] == [shared]
