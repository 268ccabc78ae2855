import numpy as np
import pytest
import torch

from pifa.cascade.cascade import Cascade
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.imaging.picture import Picture
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.data.occluders import cover
from pifa.training.networks import int8
from pifa.training.networks.convnet import Conv, ConvNet
from pifa.training.networks.layer import SavedLayer, train_layer
from pifa.training.networks.layer_batches import LayerBatches, LayerPlan
from pifa.training.networks.layer_loss import nearest_rotations
from pifa.training.networks.loop import Schedule, optimize
from pifa.training.networks.muon import orthogonalize

CONVS = Conv(16, 4, 4, 0), Conv(32, stride=2), Conv(64, 4, padding=0)
PLAN = LayerPlan(
    CONVS, 32, 1.3, from_box=True, shift=0.05, scale=0.05, roll=10, outputs=tuple(LAYER_OUTPUTS)
)


@pytest.fixture
def faces(aligner, shape_model, portrait, astronaut):
    """Two photos, upright and on their side, model-labelled by the shipped model."""
    images, states = [], []
    for image in (portrait, astronaut):
        state = aligner.model.cascade.align(Picture.of(image), aligner(image)[0].box[None]).state
        images += [image, np.rot90(image).copy()]
        states += [state, state.rolled(-90).shifted((0, image.shape[1] - 1))]
    state, unknown = FaceState.concatenate(states), np.full((4, 68), np.nan)
    return Faces(
        images=images,
        projection=state.projection,
        shapes=shape_model.shapes(state.coefficients),
        contour_points=np.dstack([unknown] * 2),
        turned=unknown,
        covered=unknown,
        boxes=unknown[:, :4],
        photos=np.arange(4),
    )


def error(shape_model, layers, faces):
    cascade, errors = Cascade(shape_model, layers), []
    for image, points in zip(faces.images, faces.points, strict=True):
        box = tight_boxes(points[None])
        (found,) = cascade.align(Picture.of(image), box).state.points(shape_model)
        errors.append(np.linalg.norm(found - points, axis=1).mean() / box_sides(box)[0])
    return np.mean(errors)


def test_a_layer_overfits_a_tiny_set(aligner, shape_model, faces):
    batches = LayerBatches(PLAN, faces, aligner.model.scheme.mirror, [])
    untrained = train_layer(batches, shape_model, Schedule(1, batch=16))
    trained = train_layer(batches, shape_model, Schedule(600, batch=16, rate=0.01))
    assert error(shape_model, (untrained,), faces) > 0.15
    assert error(shape_model, (trained,), faces) < 0.04


def test_training_goes_on_from_the_shipped_archive(aligner, shape_model, faces):
    coarse, fine = aligner.model.cascade.regressors
    faces = faces.take([0, 2])
    faces.projection.translation[:, 1] += 0.07 * box_sides(
        tight_boxes(faces.points)
    )  # a new convention
    plan = PLAN._replace(convs=(), size=fine.size, zoom=fine.zoom, from_box=False)
    earlier = Cascade(shape_model, (coarse,))
    batches = LayerBatches(plan, faces, aligner.model.scheme.mirror, [], earlier=earlier)
    restored = train_layer(
        batches, shape_model, Schedule(0, batch=8), start=SavedLayer(fine, shape_model)
    )
    tuned = train_layer(
        batches,
        shape_model,
        Schedule(120, batch=8, rate=0.001),
        start=SavedLayer(fine, shape_model),
    )
    assert error(shape_model, (coarse, restored), faces) == pytest.approx(0.07, abs=0.005)
    assert error(shape_model, (coarse, tuned), faces) < 0.04


def test_a_saved_layer_can_gain_outputs_and_keeps_the_others(aligner, shape_model, faces):
    coarse, _ = aligner.model.cascade.regressors
    plan = PLAN._replace(convs=(), size=coarse.size, outputs=("turned", *STATE_AND_SCORE))
    batches = LayerBatches(plan, faces, aligner.model.scheme.mirror, [])
    grown = train_layer(batches, shape_model, Schedule(0, 8), start=SavedLayer(coarse, shape_model))
    picture, box = Picture.of(faces.images[0]), tight_boxes(faces.points[:1])
    old, new = (Cascade(shape_model, (layer,)).align(picture, box) for layer in (coarse, grown))
    np.testing.assert_allclose(new.state.points(shape_model), old.state.points(shape_model), atol=2)
    np.testing.assert_allclose(new.details["turned"], np.full((1, 68), -2), atol=1e-4)


def test_augmented_labels_stay_on_the_picture(aligner, faces, rng):
    """Mirrored or not, a spot on the nose's tip stays under its label to a fraction of a pixel."""
    rows, columns = np.indices((600, 512))
    x, y = faces.points[0, 30]
    spot = 250 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 128)
    marked = faces.take([0])._replace(images=[np.dstack([spot.astype(np.uint8)] * 3)])
    batch = LayerBatches(PLAN, marked, aligner.model.scheme.mirror, []).draw(200, rng)
    wanted = (batch.labels.points[:, 30] + 0.5) * PLAN.size - 0.5
    weights = batch.crops[..., 1] > 220
    found = np.einsum("nyx,ayx->na", weights, np.indices((32, 32))[::-1])
    misses = found / np.maximum(weights.sum((1, 2)), 1)[:, None] - wanted
    assert np.median(np.abs(misses), axis=0).max() < 0.25


def test_an_occluder_tells_just_the_points_that_it_covers(rng):
    points, agreements = rng.uniform(-0.45, 0.45, (68, 2)), []
    columns, rows = ((points.T + 0.5) * 96).astype(int)
    for _ in range(60):
        crop = np.full((96, 96, 3), 100, np.uint8)
        hidden = cover(crop, points, [rng.integers(150, 256, (50, 50, 3), np.uint8)], rng)
        agreements.append((hidden == (crop[rows, columns] != 100).any(axis=1), hidden))
    agree, hidden = np.concatenate(agreements, axis=1)
    assert agree[hidden].mean() > 0.8 and agree[~hidden].mean() > 0.97 and hidden.mean() > 0.05


def test_int8_computes_what_the_float_network_does(rng):
    torch.manual_seed(0)
    scaling = (rng.normal(size=6), np.full(6, 50))
    pixels = rng.integers(0, 256, (64, 32, 32, 3), np.uint8)
    network = ConvNet(CONVS, *scaling)
    for _ in range(30):
        network(pixels)
    graph = int8.export(network, pixels)
    wanted = network(pixels).detach().numpy()
    grown = (
        CONVS[0]._replace(channels=24),
        Conv(24),
        Conv(40, stride=2),
        CONVS[2],
        Conv(80, 1, 1, 0),
    )
    for found in (
        int8.restore(graph, pixels, *scaling, grown)(pixels).detach().numpy(),
        Network(graph)(pixels),
        int8.restore(graph, pixels, *scaling)(pixels).detach().numpy(),
    ):
        assert np.abs(found - wanted).mean() < 0.05 * wanted.std(axis=0).mean()


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def run(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network, steps = ConvNet(CONVS, np.zeros(2), np.ones(2)), []

        def loss(rng):
            steps.append(1)
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            return (network(rng.integers(0, 256, (4, 32, 32, 3), np.uint8)) - 1).square().mean()

        optimize(network, loss, Schedule(10, report_every=4), checkpoint)
        return network.head.weight, len(steps)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run.pt", stop_at=7)
    weights, steps = run(tmp_path / "run.pt")
    assert steps == 6 and torch.equal(weights, run(None)[0])


def test_training_and_inference_recompose_alike(rng):
    axes = rng.normal(size=(5, 2, 3))
    scales, rotations = nearest_rotations(torch.tensor(axes))
    wanted = Projection.from_axes(axes, np.zeros((5, 2)))
    np.testing.assert_allclose(scales, wanted.scale)
    np.testing.assert_allclose(rotations, wanted.rotation)


def test_muon_steps_are_nearly_orthogonal(rng):
    strengths = torch.linalg.svdvals(orthogonalize(torch.tensor(rng.normal(size=(90, 20))).float()))
    assert strengths.min() > 0.6 and strengths.max() < 1.25
