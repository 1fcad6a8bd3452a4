import numpy as np
import pytest
import torch

from companion import xor

ANGLES, SIGNS = np.array([0.4, 2.0, -1.0, 2.9]), np.array([1.0, 1.0, -1.0, -1.0])


def test_the_reduced_flow_follows_the_potentials_slope():
    step = 1e-5
    above, below = (xor.angular_potential(ANGLES + h, 0.3) for h in (step, -step))
    moved = xor.angular_flow(ANGLES, SIGNS, 0.3, [0, step])
    np.testing.assert_allclose(
        (moved[1] - moved[0]) / step, SIGNS * (above - below) / (2 * step), rtol=1e-4
    )


@pytest.mark.parametrize("tau", [0.01, 0.3, 3.0])
@pytest.mark.parametrize(("eta", "epsilon"), [(0.1, 0.1), (1e-3, 1.0), (0.9, 1e-3)])
def test_alignment_time_matches_the_flow(eta, epsilon, tau):
    time = xor.alignment_time(eta, epsilon, tau)
    angle = xor.angular_flow([np.arccos(eta)], [1], tau, [time])[0, 0]
    assert 2 * np.sin(angle / 2) == pytest.approx(epsilon, rel=1e-6)


def test_a_stiff_flow_stops_with_advice(monkeypatch):
    monkeypatch.setattr("companion._common.numerics._MOST_EVALUATIONS", 2_000)
    assert xor.angular_flow([1.0], [1], 0.3, [20]) == pytest.approx(0, abs=0.01)
    with pytest.raises(RuntimeError, match="more noise"):
        xor.angular_flow([1.0], [1], 1e-8, [20])


def test_a_neuron_that_starts_close_needs_no_time():
    assert xor.alignment_time(0.99, 0.5, 0.3) == 0


@pytest.mark.parametrize("tau", [0.05, 0.3, 2.0])
def test_the_full_flow_from_a_tiny_start_is_the_reduced_flow(tau):
    full = xor.population_flow(ANGLES, SIGNS, tau, [1, 2], scale=1e-8)
    reduced = xor.angular_flow(ANGLES, SIGNS, tau, [1, 2])
    np.testing.assert_allclose(full.angles, reduced, atol=1e-7)


def test_the_full_flow_from_a_large_start_follows_autograd_on_samples():
    tau, scale, step = 0.4, 1.5, 1e-5
    flow = xor.population_flow(ANGLES, SIGNS, tau, [0, step], scale=scale)
    rates = np.diff([flow.angles, np.log(flow.lengths)], axis=1)[:, 0] / step

    def sampled(seed):
        data = xor.sample(10_000, 2, tau, seed=seed)
        plane = torch.tensor(data.x @ xor.signal_directions()[::2].T)
        angles = torch.tensor(ANGLES, requires_grad=True)
        lengths = torch.full((4,), scale, dtype=torch.float64, requires_grad=True)
        hidden = (plane @ (lengths * torch.stack([angles.cos(), angles.sin()]))).relu()
        margins = torch.tensor(data.clean) * (hidden @ torch.tensor(scale * SIGNS))
        torch.nn.functional.softplus(-margins).mean().backward()
        return -angles.grad.numpy() / scale**2, -lengths.grad.numpy() / scale

    estimates = np.array([sampled(seed) for seed in range(20)])
    error = estimates.std(axis=0, ddof=1) / np.sqrt(20)
    assert np.all(np.abs(estimates.mean(axis=0) - rates) < 6 * error)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: xor.angular_flow([1], [0], 0.3, [1]), "signs must be"),
        (lambda: xor.angular_flow([1, 2], [1], 0.3, [1]), "one length"),
        (lambda: xor.angular_flow([1], [1], 0.3, [2, 1]), "times"),
        (lambda: xor.angular_flow([1], [1], 0, [1]), "tau must be positive"),
        (lambda: xor.alignment_time(1, 0.1, 0.3), "eta must be below 1"),
        (lambda: xor.alignment_time(0.1, 2, 0.3), "epsilon must be below 2"),
        (lambda: xor.population_flow([1], [1], 1e-3, [1], scale=1), "tau must be at"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
