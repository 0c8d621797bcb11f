site_name: polybayes
strict: true
exclude_docs: "*.py*"
theme:
  name: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            extensions: [docs/see_also.py]
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - toc: {permalink: true}
extra_css: [site.css]
extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.min.js
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Getting started: index.md
  - Which model?: which-model.md
  - Preparing data: data.md
  - Analysing:
      - Cognitive diagnosis (GPDM): gpdm.md
      - Knowledge structures (PoLIM): polim.md
      - Learning a Q-matrix or structure: learning.md
      - Groups, covariates and surveys: samples.md
      - Questionnaire scales: scales.md
      - Monotonicity: monotonicity.md
  - Checking and reporting:
      - Checking a fit: checks.md
      - Reading the report: report.md
      - Scoring and saving: saving.md
      - Command line: command-line.md
  - Going further:
      - Posteriors: posteriors.md
      - Maximum likelihood: maximum-likelihood.md
      - Working in ArviZ: arviz.md
      - Your own PyMC model: pymc.md
  - Background:
      - Glossary: glossary.md
      - Reference implementations: reference.md
      - Validation: validation.md
      - The monotonicity study: monotonicity-study.md
      - Performance: performance.md
      - Moving from R: moving-from-r.md
      - Architecture: architecture.md
  - API reference:
      - Overview: api.md
      - Data: api/data.md
      - Models: api/models.md
      - Results of both models: api/results.md
      - Cognitive diagnosis: api/gpdm.md
      - Knowledge structures: api/polim.md
      - Monotonicity and scales: api/scales.md
      - Simulation: api/simulation.md
  - Changelog: changelog.md
