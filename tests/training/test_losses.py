import math

import pytest
import torch
from tiny_models import small_cnn

import feint
from feint.core.torch_runtime import channels_last
from feint.models.registry import load_model
from feint.models.torch_model import Outputs
from feint.training.engine.optimizer import MuonAndAdam, Opponent, OptimizerSettings
from feint.training.generator import enhance, losses
from feint.training.generator.ensemble import Ensemble, EnsembleSettings, Source
from feint.training.generator.network import Network, NetworkSettings
from feint.training.generator.prototypes import Prototypes


def outputs(probabilities=(0.5, 0.5), features=(0.0,), layers=()):
    features = torch.tensor([features])
    return Outputs(features, torch.tensor([probabilities]).log(), features, [torch.tensor([row]) for row in layers])


CLEAN = outputs((0.7, 0.2, 0.1), (1.0, 2.0), [(1.0, 0.0), (1.0, 1.0)])


@pytest.mark.parametrize(
    ("loss", "adversarial", "expected"),
    [
        (losses.Prediction(), outputs((0.6, 0.1, 0.3)), 0.6 - 0.3),
        (losses.Prediction(), outputs((0.1, 0.7, 0.2)), 0.2 - 0.7),
        (losses.Probability(), outputs((0.1, 0.7, 0.2)), 0.1),
        (losses.Feature(), outputs(features=(0.0, 5.0)), 1 - (1 + 3) / 2),
        (losses.Guided(), outputs(features=(0.0, 5.0)), 2 / 1.5),
        (losses.Pixel(), outputs(features=(0.0, 5.0)), 2),
        (losses.Sink(label=2), outputs((0.5, 0.25, 0.25)), math.log(4)),
        (losses.Margin(rank=2), outputs((0.6, 0.1, 0.3)), math.log(1 + 0.6 / 0.3)),
        (losses.MidLayer(), outputs(layers=[(0.0, 3.0), (2.0, 2.0)]), (0 + 1) / 2),
    ],
)
def test_values_worked_out_by_hand(loss, adversarial, expected):
    assert loss(CLEAN, adversarial).item() == pytest.approx(expected, abs=1e-6)


def ensemble(gamma):
    models = [load_model(feint.UserModel(small_cnn(seed), size=32), torch.device("cpu")) for seed in (0, 1)]
    settings = EnsembleSettings(models=[Source(name="a"), Source(name="b", weight=0.5)], gamma=gamma)
    return Ensemble(settings, {"prediction": losses.Prediction()}, models, None)


def test_one_model_at_a_time_gives_the_gradient_of_the_weighted_sum():
    pair, (clean, adversarial) = ensemble(None), torch.rand(2, 3, 3, 32, 32, generator=torch.manual_seed(0))
    gradient, _ = pair.gradient((0, 1), clean, adversarial)
    adversarial.requires_grad_()
    first, second = (losses.Prediction()(model(clean), model(adversarial)).mean() for model in pair.models)
    torch.testing.assert_close(
        gradient, torch.autograd.grad(first + 0.5 * second, adversarial)[0], atol=1e-9, rtol=1e-4
    )


def test_a_loss_below_gamma_gives_no_gradient():
    gradient, values = ensemble(0.9).gradient((0, 1), *torch.rand(2, 3, 3, 32, 32))
    assert values.tolist() == pytest.approx([0.9, 0.9]) and not gradient.any()


class Linear(torch.nn.Module):
    """Its logits are the logarithms of the first pixel, so that the pixel is its probabilities."""

    def __init__(self, order):
        super().__init__()
        self.order = order

    def forward(self, images):
        return images[:, self.order, 0, 0].clamp(min=1e-9).log()


def test_equations_5_and_6_worked_out_by_hand():
    models = [load_model(feint.UserModel(Linear(order), size=1), torch.device("cpu")) for order in ([0, 1, 2], [0, 1])]
    settings = EnsembleSettings(models=[Source(name="a"), Source(name="b", weight=0.5)], gamma=-0.9)
    pair = Ensemble(settings, {"prediction": losses.Prediction()}, models, None)
    clean = torch.tensor([[0.7, 0.2, 0.1]] * 2).view(2, 3, 1, 1)
    adversarial = torch.tensor([[0.6, 0.3, 0.1], [0.01, 0.98, 0.01]]).view(2, 3, 1, 1)
    gradient, values = pair.gradient((0, 1), clean, adversarial)
    # The first image is not fooled: 0.6 − 0.3, and (0.6 − 0.3) / 0.9. The second is past γ on both models.
    assert values.tolist() == pytest.approx([(0.3 - 0.9) / 2, (1 / 3 - 0.9) / 2])
    # The derivatives of (r − g) / (r + g + b) and of (r − g) / (r + g), halved by the mean over two images.
    first, second = torch.tensor([0.7, -1.3, -0.3]), torch.tensor([0.6, -1.2, 0]) / 0.81
    torch.testing.assert_close(gradient.view(2, 3), torch.stack([(first + 0.5 * second) / 2, torch.zeros(3)]))


def test_ten_models_hold_no_more_activations_than_one():
    class Saved:
        alive = most = 0

        def __init__(self, tensor):
            self.tensor = tensor.detach()
            Saved.alive += tensor.nbytes
            Saved.most = max(Saved.most, Saved.alive)

        def __del__(self):
            Saved.alive -= self.tensor.nbytes

    models = [load_model(feint.UserModel(small_cnn(seed), size=32), torch.device("cpu")) for seed in range(10)]
    settings = EnsembleSettings(models=[Source(name=str(seed)) for seed in range(10)])
    ten = Ensemble(settings, {"feature": losses.Feature()}, models, None)
    peaks = []
    for count in (1, 10):
        with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
            ten.gradient(tuple(range(count)), *torch.rand(2, 4, 3, 32, 32))
        peaks.append(Saved.most)
    assert peaks[0] == peaks[1] > 0


def test_the_filter_takes_the_place_of_the_noise_on_some_images():
    torch.manual_seed(0)
    grey = torch.full((200, 3, 4, 4), 0.5)
    module = enhance.Enhance(noise=enhance.Noise(), filter=enhance.Filter(run="unused", probability=0.25))
    _, result = module(grey, grey, torch.zeros_like)
    filtered = (result == 0).flatten(1).all(1)
    assert 30 < filtered.sum() < 70 and result[~filtered].std() > 1 / 255


def test_an_opponent_climbs_where_the_optimiser_descends():
    moves = []
    for kind, extra in ((MuonAndAdam, ()), (Opponent, (1.0,))):
        torch.manual_seed(0)
        network = channels_last(Network(NetworkSettings(widths=[4, 8], blocks=[0, 1]), [16]), torch.device("cpu"))
        optimizer = kind(network, OptimizerSettings(weight_decay=0.0), *extra)
        before = network.draw.bias.detach().clone()
        network.draw.bias.sum().backward()
        optimizer.step(0.01)
        moves.append((network.draw.bias - before).mean().item())
    assert moves == pytest.approx([-0.01, 0.01], rel=1e-3)


def test_turns_are_spread_over_the_round():
    models = [Source(name="a"), Source(name="b", turns=2)]
    assert EnsembleSettings(models=models, take_turns=True).rounds() == [(1,), (0,), (1,)]
    assert EnsembleSettings(models=models).rounds() == [(0, 1)]


def test_noise_goes_up_to_beta_and_spares_the_clean_image():
    torch.manual_seed(0)
    grey = torch.full((200, 3, 16, 16), 0.5)
    clean, noisy = enhance.Noise(beta=6)(grey, grey)
    sigmas = 255 * noisy.std((1, 2, 3))
    assert clean is grey and sigmas.min() < 0.5 and 5.5 < sigmas.max() < 6.5


def test_detail_hides_a_tint_and_keeps_a_texture():
    grey, stripes = torch.full((1, 3, 32, 32), 0.5), 0.05 * (-1) ** torch.arange(32)
    torch.testing.assert_close(enhance.Detail()(grey, grey + 0.1 + stripes)[1], grey + stripes)


def test_warp_moves_both_images_alike():
    images = torch.rand(4, 3, 32, 32)
    clean, adversarial = enhance.Warp(roll=0.5, stretch=0.2)(images, images.clone())
    assert torch.equal(clean, adversarial) and not torch.allclose(clean, images)
    still = enhance.Warp(min_zoom=1, max_zoom=1, rotation=0, shift=0)
    torch.testing.assert_close(still(images, images)[0], images)


def test_prototypes_recognise_the_teachers_classes():
    embeddings = torch.eye(3).repeat(4, 1) + 0.1 * torch.rand(12, 3)
    head = Prototypes(embeddings, torch.eye(3).repeat(4, 1) * 0.7 + 0.1)
    assert head(torch.eye(3)[:, None]).argmax(1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("loss", [losses.Sink(), losses.Sink(label=1), losses.Margin()])
def test_the_sink_and_the_margin_lead_away_from_every_one_of_a_few_classes(loss, classes):
    logits = (3 * torch.eye(classes)).requires_grad_()
    loss.of_logits(logits, torch.arange(classes)[:, None]).sum().backward()
    assert (logits.grad.diagonal() > 0.1).all()
