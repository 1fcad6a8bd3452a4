"""The numbers that a model gives for one sample, which the kernel differentiates."""

from typing import Any

import torch
from torch import Tensor

from companion._common import checked
from companion._models import conventions
from companion._models.batches import Batch
from companion._models.precision import Intercept, call
from companion._models.twin import Twin


class Outputs:
    """A twin as a function from inputs to one flat tensor.

    Attributes:
        weights: The twin's trainable parameters, by name.
        gradient_bytes: The size of one whole gradient.
    """

    def __init__(self, twin: Twin) -> None:
        self.twin = twin
        self.weights = {
            name: weight
            for name, weight in twin.module.named_parameters()
            if weight.requires_grad
        }
        self.gradient_bytes = sum(weight.nbytes for weight in self.weights.values())

    def of(self, inputs: Any, intercept: Intercept = call) -> Tensor:
        """Run the model. Its outputs at padded positions are set to zero."""
        real = self._real(inputs)
        return self._flat(self.twin.run(inputs, intercept), real)

    def _real(self, inputs: Any) -> Tensor | None:
        return conventions.real_outputs(self.twin.module, self.twin.named(inputs))

    def _flat(self, output: Any, real: Tensor | None) -> Tensor:
        output = conventions.logits(output)
        if isinstance(output, tuple | list) and len(output) == 1:
            output = output[0]
        if not (isinstance(output, Tensor) and output.is_floating_point()):
            kind = getattr(output, "dtype", type(output).__name__)
            raise TypeError(
                "model must return one tensor of real numbers, or an output with "
                f"logits, got {kind}; wrap it in a module that picks the output"
            )
        if real is not None and output.ndim > 2 and output.shape[:2] == real.shape:
            output = output.flatten(2).masked_fill(~real[..., None], 0)
        flat: Tensor = output.to(self.twin.dtype).reshape(-1)
        return flat

    def values(self, batch: Batch) -> Tensor:
        """The outputs of a batch, with no graph."""
        return self.of(self.twin.inputs(batch)).detach()

    def count(self, batch: Batch, name: str) -> int:
        """Count a sample's outputs, and check that they depend on that sample alone."""
        few = batch.spread(3)
        output = self.twin.fit(few)
        try:
            if output is None:
                together = self.values(few)
            else:
                real = self._real(self.twin.inputs(few))
                together, output = self._flat(output, real).detach(), None
            alone = list(map(self.values, few.split(1)))
            if len(few) == 1:
                together = self.values(few.trial(2))
                alone *= 2
        except Exception as error:
            error.add_note(
                f"The model was run on rows of {name}, together and one at a time."
            )
            raise
        apart = torch.cat(alone)
        checked.real_array(apart, f"the model's output on {name}")
        if not len(apart):
            raise ValueError(f"model must give an output on {name}, got none")
        slack = torch.finfo(apart.dtype).eps ** (1 / 3)
        if together.shape != apart.shape or (
            (together - apart).abs().max() > slack * apart.abs().max() + slack**2.5
        ):
            raise ValueError(
                f"model must treat each row of {name} on its own, but a row's output "
                "changes with its batch or from call to call; look for "
                "batch_first=False, batch norm without running statistics, or "
                "randomness in eval mode"
            )
        return len(alone[0])
