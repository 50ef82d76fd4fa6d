# The same dependencies as pyproject.toml; tests/test_packaging.py keeps the two in step.
name: reidlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - click>=8.2
  - filelock>=3.16
  - h5py>=3.11
  - ipykernel>=6.17.1
  - ipython>=7.34
  - ipywidgets>=7.7.1
  - jinja2>=3.1
  - joblib>=1.4
  - jupyter_client>=7.4.9
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - nbclient>=0.10
  - nbconvert-core>=7.16.5
  - nbformat>=5.10
  - nbval==0.11.0
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=11.0
  - platformdirs>=4.2
  - pooch>=1.8
  - psutil>=5.9.5
  - py-opencv[version=">=4.13",build="headless*"]
  - pyyaml>=6.0.1
  - pyzmq>=26.2
  - scikit-learn>=1.6
  - scipy>=1.14
  - seaborn>=0.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - traitlets>=5.7.1
  # Development
  - distributed>=2024.8
  - hatchling>=1.27
  - mypy>=1.13
  - pytest>=8.3
  - pytest-xdist>=3.6
  - ruff>=0.8
  - scikit-image>=0.24
  # The site
  - myst-nb>=1.3
  - sphinx>=8.2
  - sphinx-book-theme>=1.1
  - pip
  - pip:
      - -e .
