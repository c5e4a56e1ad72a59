import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.decomposition import PCA

from musicrepro.compute.cache import get_cache_directory
from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.errors import InputError
from musicrepro.report.similarity_tables import comparison_table
from musicrepro.similarity import (
    BASELINE,
    BEST_UNTRAINED,
    DMLR,
    MLR,
    PAPER_METHODS,
    RDNN,
    UNTRAINED,
    Cosine,
    DiagonalSVM,
    Euclidean,
    Method,
    Projection,
    Study,
    Votes,
    break_cycles,
    evaluate,
    learn_distance,
    learning_curves,
)
from musicrepro.similarity.diagnostics.memory import MemoryBaseline
from musicrepro.similarity.methods import make_paper_methods
from musicrepro.similarity.neighbor_baseline import NeighborBaseline


@pytest.fixture(scope="module")
def edition(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    write_examples(directory)
    return own_edition(directory / "votes.csv", directory / "features.csv")


@pytest.fixture(scope="module")
def study(edition):
    study = edition.study()
    return replace(study, folds=replace(study.folds, n_splits=4, n_repeats=2), n_sizes=4)


class Spy:
    seen = []  # noqa: RUF012

    def fit(self, points):
        self.seen.append({row.tobytes() for row in points})

    def predict(self, points):
        return np.ones(len(points))


def test_predictions_match_numpy_distances(study):
    result = evaluate(study, BASELINE)
    anchor, nearer, farther = study.X[study.constraints.triplets[result.predictions.constraint]].swapaxes(
        0, 1
    )
    expected = np.linalg.norm(anchor - nearer, axis=1) < np.linalg.norm(anchor - farther, axis=1)
    assert result.predictions.satisfied.tolist() == expected.tolist()
    assert len(expected) == 2 * len(study.constraints)


def test_grid_selection_finds_useful_C(study):
    result = evaluate(study, Method(DMLR(), grid={"C": [1e-6, 1.0]}))
    assert result.chosen == [{"C": 1.0}] * 8
    assert result.scores.test.mean() > evaluate(study, BASELINE).scores.test.mean() + 3


def test_curve_training_sets_are_nested_and_exclude_test_rows(study):
    Spy.seen.clear()
    one_repeat = replace(study, folds=replace(study.folds, n_repeats=1))
    curve = learning_curves(one_repeat, {"spy": Method(Spy())})["spy"]
    assert curve["size"].min() == 13
    for split, (_, test) in enumerate(one_repeat.splits()):
        sets = [Spy.seen[row] for row in np.flatnonzero(curve.split == split)]
        assert sets[0] < sets[1] < sets[2] < sets[3]
        assert not sets[3] & {row.tobytes() for row in study.X[study.constraints.triplets[test]]}


def test_original_C_is_converted_and_capped(study):
    train = study.constraints[np.arange(10)]
    assert Method(DMLR(), original_C=100).fit(study.X, train, {}).C == 2 * 5 * 100 / 10
    assert 1000 / train.weights.sum() == Method(DMLR(), "net", 100).fit(study.X, train, {}).C
    assert Method(MLR(), original_C=1e12).fit(study.X, train, {}).C == 1e4


def test_projection_matches_pca_of_training_items():
    X = np.random.default_rng(0).random((30, 6))
    items = np.arange(20)
    expected = PCA(3).fit(X[items]).transform(X)
    assert pdist(Projection(3).apply(X, items)) == pytest.approx(pdist(expected))
    assert pdist(Projection(52).apply(X, items)) == pytest.approx(pdist(X))
    assert np.ptp(Projection(3, rescale=True).apply(X, items)[items], axis=0) == pytest.approx(1)


@pytest.mark.parametrize(("unit", "expected"), [("items", [1, -1, 1, 0]), ("pairs", [1, -1, 0, 0])])
def test_memory_predicts_from_training_win_rates(unit, expected):
    model = MemoryBaseline(unit).fit(np.array([[0, 1, 2], [3, 1, 2], [0, 2, 3]])[..., None])
    assert (
        model.predict(np.array([[0, 1, 2], [0, 2, 1], [7, 1, 2], [0, 8, 9]])[..., None]).tolist() == expected
    )


def test_with_features_requires_every_item(edition, study):
    features = edition.similarity().features
    assert np.array_equal(study.with_features(features[::-1]).X, study.X)
    with pytest.raises(InputError, match="clip-00"):
        study.with_features(features[1:])


def test_untrained_baselines_match_scipy(edition, study):
    data = edition.similarity()
    train, test = study.splits()[0]
    scaled = data.features.loc[study.constraints.items]
    triplets = study.constraints.triplets
    centred = scaled - scaled.iloc[np.unique(break_cycles(study.constraints[train]).triplets)].mean()
    distances = {
        "Euclidean, as given": pdist(data.raw.loc[study.constraints.items]),
        "Euclidean, scaled": pdist(scaled),
        "Cosine": pdist(scaled, "cosine"),
        "Centred cosine": pdist(centred, "cosine"),
    }
    anchor, nearer, farther = triplets[test].T
    for name, method in UNTRAINED.items():
        matrix = squareform(distances[name])
        expected = 100 * np.mean(matrix[anchor, nearer] < matrix[anchor, farther])
        assert evaluate(study, method).scores.test[0] == pytest.approx(expected), name


def test_best_untrained_selects_raw_features_when_scaling_amplifies_noise():
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(rng.random((40, 9)) * [100, *[1] * 8])
    triads = np.array([rng.choice(40, 3, replace=False) for _ in range(200)])
    relevant = raw[0].to_numpy()[triads]
    farther = np.abs(relevant - relevant[:, :1]).argmax(axis=1)
    votes = Votes.from_ids("anchored", triads, np.eye(3, dtype=int)[farther])
    given = Study.of(votes, raw, n_folds=3, n_repeats=1)
    for study in (given, given.with_features(raw / raw.max(), raw)):
        best = evaluate(study, BEST_UNTRAINED)
        assert best.chosen == [{"method": "Euclidean, as given"}] * 3
        assert best.scores.test.mean() > 97
        assert evaluate(study, UNTRAINED["Euclidean, scaled"]).scores.test.mean() < 75


class ConstantPredictor:
    def fit(self, points):
        return self

    def predict(self, points):
        return np.ones(len(points))


class Memorizer:
    def fit(self, points):
        self.triplets = {row.tobytes() for row in points}

    def predict(self, points):
        return [row.tobytes() in self.triplets for row in points]


class FirstFeature(ConstantPredictor):
    def predict(self, points):
        return abs(points[:, 0, 0] - points[:, 1, 0]) < abs(points[:, 0, 0] - points[:, 2, 0])


def test_ties_count_half_whether_or_not_a_learner_reports_them(study):
    coarse = study.with_features(pd.DataFrame(study.X[:, :1].round(), study.constraints.items))
    reported = evaluate(coarse, Euclidean()).scores
    inferred = evaluate(coarse, FirstFeature()).scores
    assert reported.ties.mean() > 30
    assert reported.test_tossed.to_numpy() == pytest.approx(reported.test + reported.ties / 2)
    pd.testing.assert_frame_equal(reported.drop(columns="seconds"), inferred.drop(columns="seconds"))
    assert evaluate(study, ConstantPredictor()).scores[["test", "test_tossed"]].mean().tolist() == [0, 50]


class TriadRecorder(ConstantPredictor):
    """Records the triads that it is trained on, as votes or as constraints."""

    calls = []  # noqa: RUF012

    def __init__(self):
        self.groups = None

    def fit(self, points, counts=None, kind=None):
        self.calls.append(({frozenset(item.tobytes() for item in row) for row in points}, self.groups))


@pytest.mark.parametrize("size", [1, 13, 60])
def test_every_method_sees_the_same_questions(study, size):
    assert study.constraints.votes.kind == "odd_one_out"
    seen = []
    for weights in ("none", "raw"):
        TriadRecorder.calls.clear()
        sizes = evaluate(study, Method(TriadRecorder(), weights), size=size).scores.n_train
        assert sizes.between(size - 2, max(size, 3)).all()
        seen.append(list(TriadRecorder.calls))
    assert seen[0] == seen[1]
    assert seen[0][0][1] == tuple(column.split(".")[0] for column in study.columns)


def test_original_C_rejects_explicit_C(study):
    edited = make_paper_methods()["DMLR"]
    edited.learner.C = 5.0
    for method in (
        edited,
        replace(PAPER_METHODS["DMLR"], grid={"C": [1.0]}),
        Method(DMLR(C=5.0), original_C=1),
    ):
        with pytest.raises(InputError, match=r"original_C = .* are both set"):
            evaluate(study, method)


def test_original_C_accepts_unpickled_learner(study):
    method = Method(pickle.loads(pickle.dumps(DMLR())), original_C=100)
    assert evaluate(study, method).predictions.equals(evaluate(study, PAPER_METHODS["DMLR"]).predictions)


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_paper_learner_fits_outside_its_method(study, name):
    points = study.X[study.constraints.triplets]
    assert clone(PAPER_METHODS[name].learner).fit(points).score(points) > 0.6


def test_name_and_color_do_not_change_cache_key(study):
    cache_directory = get_cache_directory()
    evaluate(study, Method(DMLR(C=0.5), name="first", color="red"))
    file_count = len(list(cache_directory.rglob("*")))
    evaluate(study, Method(DMLR(C=0.5), name="second"))
    assert len(list(cache_directory.rglob("*"))) == file_count
    evaluate(study, Method(DMLR(C=0.25), name="second"))
    assert len(list(cache_directory.rglob("*"))) > file_count


def test_selection_among_trained_candidates_uses_inner_folds(study):
    memorizer = Method(Memorizer(), name="memorizer")
    method = Method(Euclidean(), candidates=[memorizer, Method(DMLR(), name="DMLR")])
    assert evaluate(study, method).chosen == [{"method": "DMLR"}] * 8
    assert evaluate(study, replace(method, inner_fold_count=None)).chosen == [{"method": "memorizer"}] * 8


def test_selection_margin_keeps_first_candidate_unless_clearly_beaten(study):
    candidates = [Method(ConstantPredictor(), name="chance"), Method(DMLR(), name="DMLR")]
    for margin, expected in ((1, "DMLR"), (100, "chance")):
        method = Method(Euclidean(), candidates=candidates, selection_margin=margin)
        assert method.for_training(study, study.constraints)[1] == {"method": expected}


@pytest.mark.parametrize(
    "name",
    ["train", "train_weighted", "test", "test_weighted", "ties", "test_tossed", "test_weighted_tossed"],
)
def test_get_scores_matches_fold_scores(study, name):
    coarse = study.with_features(pd.DataFrame(study.X[:, :2].round(), study.constraints.items))
    result = evaluate(coarse, BASELINE)
    assert result.get_scores(name).by_fold == pytest.approx(result.scores[name].to_numpy())


@pytest.mark.parametrize(
    ("call", "argument_name"),
    [
        (lambda study: Projection(-1), "components"),
        (lambda study: Projection(2.5), "components"),
        (lambda study: evaluate(study, BASELINE, size=-5), "size"),
        (lambda study: evaluate(study, MLR), "learner"),
        (lambda study: evaluate(study, BASELINE, projection=3), "projection"),
        (lambda study: Method(MLR(), weights="votes"), "weights"),
        (lambda study: Method(MLR(), weights="raw"), "weights"),
        (lambda study: Method(SimpleNamespace(fit=len, predict=len), grid={"C": [1]}), "grid"),
        (lambda study: Study.of("votes.csv", study.X), "votes"),
        (lambda study: learn_distance("votes.csv", study.X), "votes"),
        (lambda study: Method(MLR(), candidates=[Method(MLR())]), "candidates"),
        (lambda study: Method(MLR(), inner_fold_count=1), "inner_fold_count"),
        (lambda study: evaluate(study, Method(MLR(), feature_groups=("absent",))), "feature_groups"),
        (lambda study: evaluate(study, BASELINE).get_scores("seconds"), "score"),
        (lambda study: Method(MLR(), original_C=0), "original_C"),
        (lambda study: Method(Euclidean(), original_C=1), "original_C"),
        (lambda study: replace(study.folds, n_repeats=0), "n_repeats"),
        (lambda study: replace(study.folds, n_splits=1), "n_splits"),
        (lambda study: replace(study, n_sizes=0), "n_sizes"),
        (lambda study: replace(study, mlr_curve_repeats=0), "mlr_curve_repeats"),
    ],
)
def test_invalid_argument_is_named(study, call, argument_name):
    with pytest.raises(InputError, match=f"^{argument_name} "):
        call(study)


def test_comparison_table_requires_same_folds(study):
    result = evaluate(study, BASELINE)
    fewer = evaluate(study, Method(DMLR()), size=13)
    expected = (fewer.scores.test - result.scores.test).mean()
    assert comparison_table({"few": fewer}, result).loc["few", "gain"].value == pytest.approx(expected)
    transductive = study.transductive()
    mirrored = replace(transductive.constraints, triplets=transductive.constraints.triplets[:, [0, 2, 1]])
    for first, second in ((study, transductive), (transductive, replace(transductive, constraints=mirrored))):
        with pytest.raises(InputError, match="different folds"):
            comparison_table({"one": evaluate(first, BASELINE)}, evaluate(second, BASELINE))


def test_best_untrained_mostly_keeps_scaled_euclidean_on_noise():
    choices = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        triads = np.arange(300).reshape(-1, 3)
        votes = Votes.from_ids("odd_one_out", triads, np.eye(3, dtype=int)[rng.integers(3, size=100)])
        study = Study.of(votes, pd.DataFrame(rng.random((300, 4))))
        choices.append(BEST_UNTRAINED.for_training(study, study.constraints)[1]["method"])
    assert choices.count("Euclidean, scaled") >= 12


def test_best_untrained_selects_the_relevant_feature_group():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        rng.random((60, 8)), columns=["signal.0", *(f"noise.{index}" for index in range(7))]
    )
    triads = np.array([rng.choice(60, 3, replace=False) for _ in range(900)])
    signal = features["signal.0"].to_numpy()[triads]
    votes = Votes.from_ids(
        "anchored", triads, np.eye(3, dtype=int)[np.abs(signal - signal[:, :1]).argmax(axis=1)]
    )
    result = evaluate(Study.of(votes, features, n_folds=3, n_repeats=1), BEST_UNTRAINED)
    assert [choice["feature_groups"] for choice in result.chosen] == [("signal",)] * 3
    assert result.scores.test.tolist() == [100] * 3


@pytest.mark.parametrize("learner", [DMLR, MLR, DiagonalSVM, RDNN, Cosine, NeighborBaseline])
def test_subclass_receives_array_and_scores_as_its_parent(study, learner):
    class Subclass(learner):
        def fit(self, X):
            return super().fit(X * 1)

    actual = evaluate(study.limit_repeats(1), Subclass()).predictions
    pd.testing.assert_frame_equal(actual, evaluate(study.limit_repeats(1), learner()).predictions)


@pytest.mark.parametrize(
    ("grid", "expected_values"),
    [
        ({"C": [1e-6, 1e3, 1e4]}, [1e-6, 1e3]),
        ({"C": [1e4, 1e3, 1e-6]}, [1e4, 1e3, 1e-6]),
        ({"C": [1e3, 1e4], "nonnegative": [True, False]}, [1e3, 1e3, 1e4, 1e4]),
    ],
)
def test_selection_skips_only_larger_C_after_zero_loss(study, monkeypatch, grid, expected_values):
    fitted_values = []
    fit = DiagonalSVM._fit

    def record_fit(model, *arguments):
        fitted_values.append(model.C)
        fit(model, *arguments)

    monkeypatch.setattr(DiagonalSVM, "_fit", record_fit)
    points = study.X[study.constraints.triplets]
    separable = study.constraints[Euclidean().fit(points).decision_function(points) > 0.1]
    Method(DiagonalSVM(), grid=grid, inner_fold_count=None).select(study.X, separable, study.folds)
    assert fitted_values == expected_values
