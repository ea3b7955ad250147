# The jobs' environment under `--sdm conda`. A test keeps it in step with pyproject.toml.
channels:
  - conda-forge # no `nodefaults`: conda 26.7 takes that word for a channel, and fails
dependencies:
  - python>=3.11
  - filelock>=3.13
  - h5py>=3.11
  - jinja2>=3.1.6
  - markupsafe>=2.1.2
  - matplotlib-base>=3.8.4
  - numpy>=2.4.5
  - pandas>=2.3.3
  - pillow>=10.1
  - psutil>=5.9.4
  - pytorch>=2.11
  - pyyaml>=6.0.3
  - safetensors>=0.4
  - scipy>=1.15
  - statsmodels>=0.14.6
  - tensorboard>=2.18
  - tqdm>=4.66
