from dataclasses import replace

import numpy as np
import pytest
import torch

from pifa.cascade.cascade import Cascade
from pifa.geometry.state import FaceState, Projection
from pifa.geometry.windows import box_sides, tight_boxes
from pifa.imaging.contrast import GREY, standardize
from pifa.imaging.picture import Picture
from pifa.outputs import LAYER_OUTPUTS, STATE_AND_SCORE
from pifa.storage.network import Network
from pifa.training.data.faces import Faces
from pifa.training.data.guessing import guess
from pifa.training.networks import int8
from pifa.training.networks.close_up import train_close_up
from pifa.training.networks.convnet import PIXEL_SCALE, Conv, ConvNet, Scaling, Taps
from pifa.training.networks.dice import Dice
from pifa.training.networks.face_table import Examples, FaceTable
from pifa.training.networks.head_model import nearest_rotations
from pifa.training.networks.layer import LayerPlan, train_layer
from pifa.training.networks.layer_batches import LayerBatches, View
from pifa.training.networks.layer_loss import layer_loss
from pifa.training.networks.layer_network import LayerNetwork, SavedLayer
from pifa.training.networks.lighting import standardized
from pifa.training.networks.loop import Run, Schedule, optimize
from pifa.training.networks.muon import orthogonalize
from pifa.training.networks.occluders import cover

CPU = torch.device("cpu")
CONVS = Conv(16, 4, 4, 0), Conv(32, stride=2), Conv(64, 4, padding=0)
VIEW = View(32, 1.3, shift=0.05, scale=0.05, roll=10)
PLAN = LayerPlan(VIEW, CONVS, Taps(0, 1, 8), tuple(LAYER_OUTPUTS))


@pytest.fixture
def faces(aligner, shape_model, portrait, astronaut):
    """Two photos, upright and on their side, model-labelled by the shipped model."""
    images, states = [], []
    for image in (portrait, astronaut):
        state = aligner.model.cascade.align(Picture.of(image), aligner(image)[0].box[None]).state
        images += [image, np.rot90(image).copy()]
        states += [state, state.rolled(-90).shifted((0, image.shape[1] - 1))]
    state = FaceState.concatenate(states)
    return Faces.unlabelled(images, state.projection, shape_model.shapes(state.coefficients), 68)


@pytest.fixture
def examples(aligner, faces):
    return Examples(faces, aligner.model.scheme.mirror, [])


@pytest.fixture
def fine(aligner, shape_model):
    return SavedLayer(aligner.model.cascade.regressors[1], shape_model)


def plan_of(saved):
    return PLAN._replace(view=VIEW._replace(size=saved.layer.size, zoom=saved.layer.zoom))


def run(steps, batch=8, rate=0.003):
    return Run(Schedule(steps, batch, rate))


def as_tensor(pixels):
    return torch.tensor(pixels).permute(0, 3, 1, 2).float()


def error(shape_model, layers, faces):
    cascade, errors = Cascade(shape_model, layers), []
    for image, points in zip(faces.images, faces.points, strict=True):
        box = tight_boxes(points[None])
        (found,) = cascade.align(Picture.of(image), box).state.points(shape_model)
        errors.append(np.linalg.norm(found - points, axis=1).mean() / box_sides(box)[0])
    return np.mean(errors)


def test_a_layer_overfits_a_tiny_set(shape_model, examples):
    faces = examples.faces.take([0, 2])
    faces.projection.rotation[:] = faces.projection.rolled([25, -25]).rotation
    plan = PLAN._replace(view=VIEW._replace(from_box=True), taps=None, outputs=STATE_AND_SCORE)
    examples = examples._replace(faces=faces, mirror=None)
    untrained = train_layer(plan, examples, shape_model, run(1, 16))
    trained = train_layer(plan, examples, shape_model, run(250, 16, 0.01))
    assert error(shape_model, (untrained,), faces) > 0.1
    assert error(shape_model, (trained,), faces) < 0.04


def test_training_goes_on_from_the_shipped_archive(aligner, shape_model, examples, fine):
    coarse, faces = aligner.model.cascade.regressors[0], examples.faces.take([0, 2])
    # This is a new convention.
    faces.projection.translation[:, 1] += 0.07 * box_sides(tight_boxes(faces.points))
    restored, tuned = (
        train_layer(plan_of(fine), examples._replace(faces=faces), shape_model, each, start=fine)
        for each in (run(0), run(80, rate=0.001))
    )
    assert error(shape_model, (coarse, restored), faces) == pytest.approx(0.07, abs=0.005)
    assert error(shape_model, (coarse, tuned), faces) < 0.04


def test_a_saved_layer_can_gain_outputs_and_keeps_the_others(aligner, shape_model, examples):
    coarse = SavedLayer(aligner.model.cascade.regressors[0], shape_model)
    plan = plan_of(coarse)._replace(outputs=("turned", *STATE_AND_SCORE))
    grown = train_layer(plan, examples, shape_model, run(0), start=coarse)
    picture, box = Picture.of(examples.faces.images[0]), tight_boxes(examples.faces.points[:1])
    old, new = (
        Cascade(shape_model, (replace(layer, reach=None),)).align(picture, box)
        for layer in (coarse.layer, grown)
    )
    np.testing.assert_allclose(new.state.points(shape_model), old.state.points(shape_model), atol=2)
    np.testing.assert_allclose(new.details["turned"], np.full((1, 68), -2), atol=1e-4)


def test_the_local_heads_kernel_computes_what_its_module_does(shape_model, examples, fine):
    layer, batches = fine.layer, plan_of(fine).batches(examples, shape_model)
    network = LayerNetwork.restored(
        fine, layer.outputs, shape_model, batches.draw(64, Dice(CPU, 0)).crops
    )
    crops = batches.plain(Dice(CPU, 0)).crops
    with torch.no_grad():
        first, wanted = (look.values for look in network.eval()(crops))
    pixels = (255 * crops.permute(0, 2, 3, 1)).round().byte().contiguous().numpy()
    standardize(pixels)
    found = layer._look(np.tile([0.0, 0, 1, 0], (len(pixels), 1)), pixels, shape_model).details
    for name in "move", "irises", "covered", "blendshapes":
        correction = (wanted[name] - first[name]).abs().mean()
        assert (
            np.abs(found[name] - wanted[name].numpy()).mean()
            < 0.35 * correction + 0.03 * wanted[name].abs().mean()
        )


def test_a_close_up_learns_what_its_layer_misses(aligner, shape_model, examples, fine):
    faces = examples.faces.take([0, 2])
    faces = guess(aligner.model.cascade, faces.images, tight_boxes(faces.points)).faces
    faces.contour_points[:, 17:27, 1] -= 0.02 * box_sides(faces.boxes)[:, None]  # higher brows
    close_up = train_close_up(fine.layer, 96, examples._replace(faces=faces), shape_model, run(40))
    layers = aligner.model.cascade.regressors[0], replace(fine.layer, close_up=close_up)
    found = guess(Cascade(shape_model, layers), faces.images, faces.boxes).faces.contour_points
    misses = (found - faces.contour_points)[:, 17:27, 1].mean(axis=1) / box_sides(faces.boxes)
    assert np.abs(misses).max() < 0.008


def test_augmented_labels_stay_on_the_picture(shape_model, examples):
    """Mirrored or bent, a spot on the nose's tip stays under its label to a fraction of a pixel."""
    rows, columns = np.indices((600, 512))
    x, y = examples.faces.points[0, 30]
    spot = 250 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 256)
    marked = examples.faces.take([0])._replace(images=[np.dstack([spot.astype(np.uint8)] * 3)])
    black = [np.zeros((40, 40, 3), np.uint8)]
    batches = PLAN.batches(examples._replace(faces=marked, non_faces=black), shape_model)
    crops, labels = batches.unlit(200, Dice(CPU, 0))
    weights = crops[:, 1].numpy()
    found = np.einsum("nyx,ayx->na", weights, np.indices((32, 32))[::-1])
    misses = found / (weights.sum((1, 2))[:, None] + 1e-6) + 0.5
    misses -= (labels.points[:, 30].numpy() + 0.5) * VIEW.size
    assert np.quantile(np.abs(misses), 0.65, axis=0).max() < 0.1
    posed = labels.shapes @ labels.rotation[:, :2].mT
    centred = [(p - p.mean(1, keepdim=True)).flatten(1) for p in (posed, labels.points)]
    assert torch.cosine_similarity(*centred).min() > 0.99


def test_a_step_needs_nothing_from_the_cpu_once_it_is_on_another_device(
    shape_model, examples, fine
):
    """A tensor on "meta" has no values, so whatever would wait for a GPU fails here."""
    meta, plan, dice = torch.device("meta"), plan_of(fine), Dice(CPU, 0)
    crops = plan.batches(examples, shape_model).draw(8, dice).crops
    network = LayerNetwork.restored(fine, fine.layer.outputs, shape_model, crops).to(meta).train()
    dice.device = meta
    table = FaceTable(examples, shape_model, plan.view.face_side, meta)
    crops, labels = LayerBatches(table, plan.view).draw(8, dice)
    layer_loss(network(crops), labels, network.head_model, plan.view.zoom).backward()
    assert all(parameter.grad.device == meta for parameter in network.parameters())


def test_an_occluder_tells_just_the_points_that_it_covers(shape_model):
    dice, crops = Dice(CPU, 0), torch.full((100, 3, 96, 96), 0.4)
    points = torch.tensor(shape_model.mean[:68, :2] / 160).float()
    covered = cover(crops, points.expand(100, -1, -1), dice.uniform((0.6, 1), *crops.shape), dice)
    columns, rows = ((points.T + 0.5) * 96).long()
    hidden = covered.hidden > 0
    agree = (hidden == (covered.crops[:, :, rows, columns] != 0.4).any(1)).float()
    assert agree[hidden].mean() > 0.97 and agree[~hidden].mean() > 0.95
    assert hidden.float().mean() > 0.05


def test_training_and_inference_standardize_alike(astronaut):
    pixels = astronaut[None, :80, :80] // 2
    found = standardized(as_tensor(pixels) / 255) / PIXEL_SCALE + GREY
    standardize(pixels)
    np.testing.assert_allclose(found, as_tensor(pixels), atol=0.6)


def test_int8_computes_what_the_float_network_does(rng):
    torch.manual_seed(0)
    scaling = Scaling(rng.normal(size=6), np.full(6, 50))
    pixels = rng.integers(0, 256, (64, 32, 32, 3), np.uint8)
    network, scaled = ConvNet(CONVS, scaling), (as_tensor(pixels) - GREY) * PIXEL_SCALE
    for _ in range(30):
        network(scaled)
    graph = int8.export(network, scaled)
    wanted = network(scaled).values.detach().numpy()
    grown = Conv(24, 4, 4, 0), Conv(24), Conv(40, stride=2), CONVS[2], Conv(80, 1, 1, 0)
    for found in (
        int8.restore(graph, scaled, scaling, grown)(scaled).values.detach().numpy(),
        Network(graph)(pixels),
        int8.restore(graph, scaled, scaling)(scaled).values.detach().numpy(),
    ):
        assert np.abs(found - wanted).mean() < 0.06 * wanted.std(axis=0).mean()


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def train(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network, steps = ConvNet(CONVS, Scaling(np.zeros(2), np.ones(2))), []

        def loss(dice):
            steps.append(1)
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            return (network(dice.normal(1, 4, 3, 32, 32)).values - 1).square().mean()

        optimize(network, loss, Run(Schedule(10, report_every=4), checkpoint))
        return network.head.weight, len(steps)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "run.pt", stop_at=7)
    weights, steps = train(tmp_path / "run.pt")
    assert steps == 6 and torch.equal(weights, train(None)[0])


def test_training_and_inference_recompose_alike(rng):
    axes = rng.normal(size=(5, 2, 3))
    scales, rotations = nearest_rotations(torch.tensor(axes))
    wanted = Projection.from_axes(axes, np.zeros((5, 2)))
    np.testing.assert_allclose(scales, wanted.scale)
    np.testing.assert_allclose(rotations, wanted.rotation)


def test_muon_steps_are_nearly_orthogonal(rng):
    strengths = torch.linalg.svdvals(orthogonalize(torch.tensor(rng.normal(size=(90, 20))).float()))
    assert strengths.min() > 0.6 and strengths.max() < 1.25
