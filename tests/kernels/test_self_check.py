"""A fast route is checked against autograd, and autograd against a finite change."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from companion import empirical_ntk, layerwise_ntk, noise_operator
from companion._kernels import gradients, taps, tiles
from tests.models import Wired, assert_close, kernel_of, plain_kernel, route


def two_layers(wiring):
    return Wired(wiring, a=nn.Linear(4, 4), b=nn.Linear(4, 2)).double()


def samples(n=5):
    return torch.randn(n, 4, dtype=torch.float64)


@pytest.mark.parametrize("slopes", [1, 5])
@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_prelu(n, slopes):
    model = nn.Sequential(nn.Linear(4, 5), nn.PReLU(slopes), nn.Linear(5, 2))
    x = samples(n)
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))


def maps_to_tokens():
    """Here torch 2.13's own backward pass is wrong on a batch of one."""
    return Wired(
        lambda m, x: (m.norm(m.conv(x)).flatten(2).mT * m.gain).sum(1),
        conv=nn.Conv2d(3, 3, 1),
        norm=nn.BatchNorm2d(3),
        gain=nn.Parameter(torch.randn(4, 3)),
    )


@pytest.mark.parametrize("n", [1, 3])
def test_normalised_maps_that_become_tokens(n):
    model, x = maps_to_tokens(), torch.randn(3, 3, 2, 2)
    assert_close(empirical_ntk(model, x[:n]), plain_kernel(model, x)[:n, :n])


def test_a_backward_pass_that_is_wrong_on_one_sample_alone_is_noticed():
    def wiring(m, x):
        h = m.a(x)
        if len(x) == 1 and h.requires_grad:
            h.register_hook(lambda gradient: gradient.flip(1))
        return m.b(h)

    with pytest.raises(ValueError, match="autograd does not see"):
        empirical_ntk(two_layers(wiring), samples())


@pytest.mark.parametrize(("wrong_on", "taken"), [(5, "one by one"), (None, "plain")])
def test_a_route_that_is_wrong_is_dropped_with_its_reason(
    wrong_on, taken, monkeypatch, caplog
):
    real = taps._linear
    monkeypatch.setattr(
        taps,
        "_linear",
        lambda h, delta: real(1.0001 * h if wrong_on in (None, len(h)) else h, delta),
    )
    model, x = two_layers(lambda m, x: m.b(m.a(x).tanh())), samples()
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))
    assert route(caplog) == taken
    assert "Route 'batched' is dropped: Disagreement: it is off by" in caplog.text


def test_a_route_that_is_wrong_only_between_samples_is_dropped(monkeypatch, caplog):
    real = gradients.batched

    def last_sample_negated(model, batch, directions):
        found = real(model, batch, directions)
        for part in found.values():
            part.forward[-1] *= -1
        return found

    monkeypatch.setattr(gradients, "batched", last_sample_negated)
    model, x = nn.Linear(4, 2, bias=False).double(), samples()
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))
    assert "Route 'batched' is dropped: Disagreement" in caplog.text


def test_samples_may_take_different_paths(caplog):
    def wiring(m, x):
        rows = [
            m.b(m.a(m.a(r))) if r[0] > 1 else m.b(r) if r[0] > 0 else r[:2] for r in x
        ]
        return torch.stack(rows)

    model, x = two_layers(wiring), samples(6)
    x[:, 0] = torch.tensor([-1, 2, 0.5, -1, 2, 0.5])
    rows = [model(row[None])[0] + 0 * model.b.bias for row in x]
    assert_close(empirical_ntk(model, x), kernel_of(torch.stack(rows), model))
    assert route(caplog) == "batched"


def test_a_number_read_from_the_data_takes_a_pass_for_each_sample(caplog):
    def wiring(m, x):
        return torch.stack([m.b(m.a(r)) * r[0].item() for r in x])

    model, x = two_layers(wiring), samples()
    assert_close(empirical_ntk(model, x), kernel_of(model(x), model))
    assert route(caplog) == "one by one"
    assert "Route 'batched' is dropped: RuntimeError: vmap" in caplog.text


def test_a_small_share_is_checked_on_its_own_scale(monkeypatch, caplog):
    real = taps._linear
    monkeypatch.setattr(
        taps, "_linear", lambda h, d: real(2 * h if d.shape[-1] == 4 else h, d)
    )
    model, x = two_layers(lambda m, x: m.b(x + 1e-6 * m.a(x))), samples()
    share = layerwise_ntk(model, x)["a"]
    model.b.requires_grad_(False)
    assert_close(share, plain_kernel(model, x))
    assert route(caplog) == "plain"


def test_every_pass_over_the_outputs_is_checked(monkeypatch, caplog):
    real = gradients.batched
    monkeypatch.setattr(tiles, "outputs_at_once", lambda *_: 1)
    monkeypatch.setattr(
        gradients, "batched", lambda m, x, v: real(m, x, v * v.new_tensor([1, 2]))
    )
    model, x = two_layers(lambda m, x: m.b(m.a(x))), samples()
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))
    assert route(caplog) == "one by one"


def test_a_checkpoint_is_computed_again_as_it_was():
    def wiring(m, x):
        return m.b(checkpoint(lambda h: m.a(h) @ torch.eye(4), x, use_reentrant=False))

    model, x = two_layers(wiring).float(), samples().float()
    assert_close(empirical_ntk(model, x), kernel_of(model(x), model), 1e-6)


@pytest.mark.parametrize("view", [lambda w: w[:, :2], lambda w: w.T[1:3].T])
def test_a_kept_view_of_a_weight(view):
    model, x = two_layers(lambda m, x: m.a(x).tanh() @ m.back), samples()
    model.back = view(model.a.weight)
    assert_close(empirical_ntk(model, x), kernel_of(model(x), model))


def without_gradients(layer, x):
    with torch.no_grad():
        return layer(x)


def keeping(value):
    model = two_layers(lambda m, x: m.b(m.a(x) @ m.kept))
    model.kept = value(model.a.weight)
    return model


HIDDEN = {
    "use_reentrant=True": [
        lambda m, x: m.b(checkpoint(m.a, x, use_reentrant=True)),
        lambda m, x: checkpoint(m.b, m.a(x), use_reentrant=True),
    ],
    r"changes with a\.\w+ .*no_grad": [
        lambda m, x: without_gradients(lambda h: m.b(m.a(h)), x),
        lambda m, x: m.b(without_gradients(m.a, x)),
        lambda m, x: m.b(m.a(x) + without_gradients(m.a, x)),
        lambda m, x: m.b(m.a(x) + 1e-3 * x @ m.a.weight.data),
        lambda m, x: m.b(m.a(x) * m.a.bias[0].item()),
        lambda m, x: m.b(m.a(x)).detach(),
    ],
}


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("cause", "wiring"), [(c, w) for c, wirings in HIDDEN.items() for w in wirings]
)
def test_a_path_that_autograd_misses_is_refused(cause, wiring, dtype):
    with pytest.raises(ValueError, match=cause):
        empirical_ntk(two_layers(wiring), samples(), dtype=dtype)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (lambda w: 2 * w, "before the call"),
        (torch.Tensor.detach, "changes with a.weight"),
    ],
)
def test_a_tensor_made_from_a_weight_beforehand_is_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        noise_operator(keeping(value), samples(), samples(80))


def test_a_frozen_part_may_run_without_gradients():
    model, x = two_layers(lambda m, x: m.b(without_gradients(m.a, x))), samples()
    model.a.requires_grad_(False)
    assert_close(empirical_ntk(model, x), kernel_of(model(x), model))


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: -2 * gradient)


def masked(m, x):
    m.a.weight.data *= torch.eye(4)
    return m.b(m.a(x))


@pytest.mark.parametrize(
    ("wiring", "cause"),
    [
        (lambda m, x: m.b(m.a(x).detach()), "detach"),
        (lambda m, x: m.b((h := m.a(x)) + (h.round() - h).detach()), "detach"),
        (lambda m, x: m.b(Reversed.apply(m.a(x))), "ReversedBackward"),
        (masked, "rewrites a.weight"),
    ],
)
def test_a_gradient_that_the_model_chooses_is_used_with_a_warning(wiring, cause):
    model, x = two_layers(wiring), samples()
    with pytest.warns(UserWarning, match=cause):
        assert_close(empirical_ntk(model, x), plain_kernel(model, x))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [0, 1e-8, 1, 1e6])
@pytest.mark.parametrize(
    "step",
    [
        F.relu,
        torch.abs,
        torch.sign,
        lambda h: h + 1e9,
        lambda h: h - h.amax(1)[:, None],
    ],
)
def test_kinks_and_scales_raise_no_false_alarm(step, scale):
    model, x = two_layers(lambda m, x: m.b(step(m.a(x)))), samples()
    x[0] = 0
    model.a.weight.data *= scale
    model.a.bias.data *= 0
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("wrap", [lambda model: model, torch.jit.script])
def test_a_padding_row_is_no_missed_path(wrap):
    model, ids = nn.Embedding(4, 2, padding_idx=1), torch.tensor([[0, 1], [1, 2]])
    assert empirical_ntk(wrap(model), ids).tolist() == [[2, 0], [0, 2]]


class Merging(nn.Linear):
    """A low-rank adapter that folds itself into the weight in eval mode."""

    def __init__(self):
        super().__init__(4, 2)
        self.weight.requires_grad_(False)
        self.up, self.down = (nn.Parameter(torch.randn(s)) for s in [(2, 1), (1, 4)])
        self.merged = False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += (-1 if mode else 1) * self.up.data @ self.down.data
            self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + (0 if self.merged else x @ (self.up @ self.down).T)


@pytest.mark.parametrize("training", [True, False])
def test_an_adapter_that_merges_in_eval_mode_keeps_its_gradients(training):
    model, x = nn.Sequential(nn.Dropout(), Merging()), samples().float()
    expected = kernel_of(model[1](x), model)
    before = copy.deepcopy(model.train(training).state_dict())
    assert_close(empirical_ntk(model, x), expected, 1e-6)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert model[1].merged != training


def test_a_merged_adapter_is_blamed_only_for_its_own_weights():
    model = Wired(lambda m, x: m.a(x), a=nn.Linear(4, 2), a2=nn.Linear(4, 2))
    model.a.merged, x = True, samples()
    assert_close(empirical_ntk(model, x), plain_kernel(model, x))
    model.a2.merged = True
    with pytest.raises(ValueError, match="adapter 'a2' is merged"):
        empirical_ntk(model, x)


def test_an_eval_that_only_reads_the_device_costs_no_further_run():
    class Curious(nn.Linear):
        def train(self, mode=True):
            assert self.weight.device.type == "cpu"
            return super().train(mode)

    class Tally:
        runs = 0

    def count(*_):
        Tally.runs += 1

    def runs(model):
        Tally.runs = 0
        model.register_forward_hook(count)
        empirical_ntk(model, samples())
        return Tally.runs

    assert runs(Curious(4, 2)) == runs(nn.Linear(4, 2)) > 0


def test_a_models_own_eval_is_obeyed():
    class Scaled(nn.Linear):
        def train(self, mode=True):
            self.gain = 1 if mode else 3
            return super().train(mode)

        def forward(self, x):
            return self.gain * super().forward(x)

    assert np.array_equal(empirical_ntk(Scaled(1, 1), [[1.0]]), [[18]])
