import numpy as np
import pytest

from pifa.cascade.cascade import Cascade
from pifa.cascade.hog import UNIT
from pifa.training.features.boosting import Boosting, grid_zones
from pifa.training.features.problem import Problem
from pifa.training.features.ridge import Ridge


def problem(shape_model, rng, target, count=3000, folds=3):
    features = rng.integers(0, 256, (count, 68), np.uint8)
    estimate = Cascade(shape_model, ()).start(np.tile([0.0, 0, 9, 9], (count, 1)))
    targets = target(features - 128.0)
    return Problem(
        features, targets, np.ones(count), np.arange(count) % folds, estimate, np.arange(68)
    )


def test_ridge_is_the_closed_form_of_equation_9(shape_model, rng):
    matrix = rng.normal(size=(68, 4))
    task = problem(shape_model, rng, lambda x: x @ matrix + 50, folds=1)
    mapping, fitted = Ridge(strength=120)(task, rng)
    x, mean = (task.features - task.features.mean(axis=0)) / UNIT, task.targets.mean(axis=0)
    wanted = x @ np.linalg.solve(x.T @ x + 120 * np.eye(68), x.T @ task.targets) + mean
    np.testing.assert_allclose(fitted, wanted, atol=0.005 * wanted.std())
    assert np.std(mapping(task.features, task.estimate) - wanted) < 0.06 * wanted.std()


@pytest.mark.parametrize("settings", [{"ferns": 8}, {"ferns": 8, "voters": 9, "rate": 0.4}])
def test_ferns_find_the_differences_that_matter(shape_model, rng, settings):
    task = problem(shape_model, rng, lambda x: np.sign(x[:, [27, 27]] - x[:, [28, 22]]), folds=1)
    zones = (
        np.zeros(68, int)
        if "rate" not in settings
        else grid_zones(shape_model.mean[:68], np.arange(68))
    )
    mapping, fitted = Boosting(zones, **settings)(task, rng)
    assert np.mean((fitted - task.targets) ** 2) < 0.3
    assert np.abs(mapping(task.features, task.estimate) - fitted).mean() < 0.06


def test_held_out_values_do_not_flatter(shape_model, rng):
    """Noise cannot be learned, and the next layer must not be told that it was."""
    noise = lambda x: rng.normal(size=(len(x), 6))  # noqa: E731
    zones = grid_zones(shape_model.mean[:68], np.arange(68))
    for learner in Ridge(strength=0.01), Boosting(zones, 20, 9, 0.5, smoothing=1):
        task = problem(shape_model, rng, noise, count=300)
        mapping, held_out = learner(task, rng)
        assert np.std(task.targets - held_out) > 0.97
        assert np.std(task.targets - mapping(task.features, task.estimate)) < 0.92
