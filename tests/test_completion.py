"""The BiGAMP solver and `complete_matrix`."""

import numpy as np
import pytest

import fastlr
from fastlr import CompletionConfig, kernels
from tests import slow_bigamp as slow


def problem(shape=(120, 90), rank=4, share=0.4, noise=0.0, spread=1, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((shape[0], rank)) * np.geomspace(1, 1 / spread, rank)
    truth = a @ rng.standard_normal((rank, shape[1]))
    values = truth + noise**0.5 * rng.standard_normal(shape)
    return truth, np.where(rng.random(shape) < share, values, np.nan)


def error(estimate, truth):
    return 20 * np.log10(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize(("shape", "rank"), [((36, 70), 3), ((131, 17), 5), ((65, 256), 18)])
def test_passes_equal_the_slow_version(shape, rank, pooled):
    _, values = problem(shape, rank, 0.8, 0.1, spread=2)
    observed = np.isfinite(values)
    solver = kernels.BigampSolver(values, observed, rank, np.random.default_rng(0))
    y = np.nan_to_num(values) / solver.unit
    a, x = slow.start(y, 0, rank)
    solver.restart(a, x, 0.05)
    solver.run(kernels.Schedule(12, first_step=0.3, min_step=0.3, max_step=0.3, pooled=pooled))
    expected = slow.bigamp(y, observed, a, x, 0.05, 12, 0.3, pooled)
    for found, wanted in zip(solver.factors, expected, strict=True):
        assert error(found, wanted) < -80


@pytest.mark.parametrize("spread", [1, 50])
@pytest.mark.parametrize(("rank", "rule"), [(4, "grow"), (None, "grow"), (None, "contract")])
def test_recovers_an_exact_matrix(rank, rule, spread):
    truth, values = problem(spread=spread)
    found = fastlr.complete_matrix(
        values, rank=rank, rng=0, config=CompletionConfig(rank_rule=rule)
    )
    assert (found.rank, found.converged) == (4, True)
    assert error(found.matrix, truth) < -80
    assert np.allclose(found.a @ found.x, found.matrix)


@pytest.mark.parametrize("seed", range(4))
def test_learns_the_rank_and_the_noise(seed):
    truth, values = problem(noise=0.04, seed=seed)
    found = fastlr.complete_matrix(values, rng=seed)
    assert (found.rank, found.converged) == (4, True)
    assert found.noise_variance == pytest.approx(0.04, rel=0.15)
    freedom = 4 * (120 + 90 - 4) / np.isfinite(values).sum()
    assert np.mean((found.matrix - truth) ** 2) < 1.6 * 0.04 * freedom  # near the oracle's error


def test_known_variances_are_kept():
    truth, values = problem(noise=0.01)
    config = CompletionConfig(noise_variance=0.01, x_variance=0.25, a_variance=4, pooled=True)
    found = fastlr.complete_matrix(values, rank=4, rng=0, config=config)
    assert found.noise_variance == pytest.approx(0.01)
    assert np.mean(found.a**2) == pytest.approx(4, rel=0.3)
    assert np.mean(found.x**2) == pytest.approx(0.25, rel=0.3)
    assert np.ptp(found.a_variance) == np.ptp(found.x_variance) == 0
    assert error(found.matrix, truth) < -28


def test_threads_give_the_same_bits():
    _, values = problem((300, 50), noise=0.01)
    one, two = (fastlr.complete_matrix(values, rng=1, workers=n).matrix for n in (1, 2))
    assert np.array_equal(one, two)


def test_every_way_to_mark_missing_entries_agrees():
    _, values = problem()
    observed = np.isfinite(values)
    junk = np.where(observed, values, 1e9)
    expected = fastlr.complete_matrix(values, rng=0).matrix
    for arguments in (
        (junk, observed),
        (np.asfortranarray(junk).astype(">f8"), observed.astype(int)),
        (np.ma.array(junk, mask=~observed),),
    ):
        assert np.array_equal(fastlr.complete_matrix(*arguments, rng=0).matrix, expected)


@pytest.mark.parametrize("unit", [1e-200, 1e-30, 1e30, 1e200])
def test_any_units(unit):
    truth, values = problem()
    assert error(fastlr.complete_matrix(values * unit, rng=0).matrix / unit, truth) < -80


@pytest.mark.parametrize("rank", [None, 1])
@pytest.mark.parametrize("values", [[[3]], np.zeros((5, 7)), np.ones((1, 9)), np.full((4, 3), 2.5)])
def test_degenerate_matrices(values, rank):
    assert np.allclose(fastlr.complete_matrix(values, rank=rank, rng=0).matrix, values, atol=1e-3)


@pytest.mark.parametrize("rank", [None, 1])
@pytest.mark.parametrize("side", [2, 3, 4, 6])
def test_a_small_table_is_completed(side, rank):
    table = np.outer(*[np.arange(1.0, side + 1)] * 2)
    table[-1, -1] = np.nan
    found = fastlr.complete_matrix(table, rank=rank, rng=0)
    assert found.matrix[-1, -1] == pytest.approx(side**2, rel=1e-3)


def test_too_high_a_rank_does_no_harm():
    truth, values = problem(rank=2, noise=0.01)
    found = fastlr.complete_matrix(values, rank=8, rng=0)
    assert found.a.shape == (120, 8)
    assert error(found.matrix, truth) < -28


def test_a_run_that_is_cut_short_says_so():
    config = CompletionConfig(max_passes=2, em_rounds=1)
    assert not fastlr.complete_matrix(problem()[1], rank=4, config=config).converged


@pytest.mark.filterwarnings("ignore:the observed entries do not determine")
@pytest.mark.parametrize("seed", range(30))
def test_any_shape_and_config_gives_a_finite_result(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(rng.integers(1, 80, 2)) * 10.0 ** rng.integers(-30, 30)
    observed = rng.random(values.shape) < rng.random()
    observed[0, 0] = True
    choices = {
        "noise_variance": [None, 0, 1], "x_variance": [None, 1e-9, 1e9], "a_variance": [1e-3, 1],
        "pooled": [False, True], "max_passes": [1, 40], "min_passes": [0, 50], "tolerance": [0, 1],
        "step": [1e-6, 1], "min_step": [0, 0.5], "max_step": [0.5, 1], "adaptive": [False, True],
        "em_rounds": [0, 3], "rank_rule": ["grow", "contract"], "max_rank": [1, 7, 256],
    }  # fmt: skip
    config = CompletionConfig(**{k: v[rng.integers(len(v))] for k, v in choices.items()})
    assert np.isfinite(
        fastlr.complete_matrix(values, observed, rng=rng, config=config).matrix
    ).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": np.ones(3)}, "matrix"),
        ({"values": np.ones((3, 3), complex)}, "complex"),
        ({"values": np.full((3, 3), np.nan)}, "no entry"),
        ({"values": np.broadcast_to(0.0, (10**5, 10**5))}, "limit"),
        ({"observed": np.ones((3, 2), bool)}, "shape"),
        ({"observed": np.full((3, 3), 0.5)}, "True or 1"),
        ({"rank": 4}, "from 1 to 3"),
        ({"rank": 1.5}, "integer"),
        ({"config": {}}, "CompletionConfig"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastlr.complete_matrix(**{"values": np.ones((3, 3))} | arguments)


@pytest.mark.parametrize("rank", [None, 4])
def test_empty_lines_are_zeros_and_leave_the_rest_alone(rank):
    truth, values = problem()
    padded = np.full((500, 400), np.nan)
    padded[100:340:2, :90] = values
    with pytest.warns(UserWarning, match=r"380 row\(s\) and 310 column\(s\)"):
        found = fastlr.complete_matrix(padded, rank=rank, rng=0)
    assert (found.rank, found.converged) == (4, True)
    assert error(found.matrix[100:340:2, :90], truth) < -80
    assert not found.matrix[:100].any()


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("factor", [30, 1e4])
@pytest.mark.parametrize("lines", [np.s_[0], np.s_[:, 5], np.s_[::10]], ids=str)
def test_lines_in_other_units_are_recovered(lines, factor, noise):
    truth, values = problem(noise=noise)
    units = np.ones(truth.shape)
    units[lines] = factor
    found = fastlr.complete_matrix(values * units, rng=0)
    assert found.converged
    assert error(found.matrix / units, truth) < (-27 if noise else -80)
    assert np.allclose(found.a @ found.x, found.matrix)


def test_strong_rows_among_rows_of_mere_noise_keep_their_weight():
    truth, values = problem((200, 90), share=0.6, noise=0.01)
    values[70:] -= truth[70:]
    assert error(fastlr.complete_matrix(values, rng=0).matrix[:70], truth[:70]) < -27


@pytest.mark.parametrize(
    ("hidden", "reason"),
    [
        ([np.s_[:60, 45:], np.s_[60:, :45]], "blocks"),
        ([np.s_[7, 2:]], "fewer observed entries than the rank"),
    ],
)
def test_what_the_pattern_cannot_determine_is_said(hidden, reason):
    _, values = problem(share=1)
    for part in hidden:
        values[part] = np.nan
    with pytest.warns(UserWarning, match=reason):
        assert not fastlr.complete_matrix(values, rng=0).converged


def test_too_few_entries_for_the_true_rank_are_no_success():
    with pytest.warns(UserWarning, match="do not determine"):
        assert not fastlr.complete_matrix(problem(rank=20, share=0.15)[1], rng=0).converged
