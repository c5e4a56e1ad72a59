# conda env create -f environment.yml && conda activate musicrepro
# The numerical libraries come from conda-forge; pip adds the others and this package.
name: musicrepro
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - make
  - cvxpy>=1.8
  - matplotlib-base>=3.10.5
  - numba>=0.63
  - numpy>=2.3.2
  - scikit-learn>=1.8
  - scipy>=1.16.1
  - pip
  - pip:
      - --editable .[dev,lab]
variables:
  MUSICREPRO_CONDA: "1"  # tells the Makefile to use this environment
