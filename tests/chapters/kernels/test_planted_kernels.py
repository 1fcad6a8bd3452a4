"""Kernels that are built to have a known spectrum."""

from functools import partial

import numpy as np

from companion.chapters.kernels.spectra import line_spectrum, planted_kernel

J = np.arange(1.0, 9)


def test_the_planted_kernel_s_eigenvalues():
    spectrum = line_spectrum(partial(planted_kernel, decay=3, terms=20), 400)
    np.testing.assert_allclose(spectrum.eigenvalues[:8], J**-3, rtol=1e-6)
