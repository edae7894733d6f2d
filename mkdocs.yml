site_name: wgan-pipeline
site_dir: build/site
theme: {name: readthedocs, highlightjs: false}
hooks: [scripts/site_files.py]
strict: true
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
not_in_nav: pipeline/
nav:
  - README.md
  - Start:
      - docs/tutorial.md
      - docs/install.md
      - docs/glossary.md
  - Guides:
      - docs/data.md
      - docs/training.md
      - docs/gate.md
      - docs/other-models.md
      - docs/samples.md
      - docs/scheduling.md
      - docs/serving.md
      - docs/kubeflow.md
  - Reference:
      - docs/commands.md
      - docs/configuration.md
      - docs/api.md
      - docs/components.md
      - docs/metrics.md
      - docs/files.md
  - Background:
      - docs/method.md
      - docs/speed.md
      - docs/benchmarks.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
