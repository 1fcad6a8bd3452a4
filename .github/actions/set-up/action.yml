name: set-up
description: Make .venv with the CPU build of torch, and install Chromium.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    - shell: bash
      run: |
        python -m venv .venv
        .venv/bin/pip install --constraint constraints.txt --no-deps \
          --index-url https://download.pytorch.org/whl/cpu torch torchvision
        make .venv/.ready
        .venv/bin/playwright install --with-deps chromium
