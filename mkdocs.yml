site_name: polybayes
strict: true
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
  - Preparing data: data.md
  - Methods:
      - Cognitive diagnosis (GPDM): gpdm.md
      - Knowledge structures (PoLIM): polim.md
      - Monotonicity: monotonicity.md
      - Questionnaire scales: scales.md
  - Working with fits:
      - Checking a fit: checks.md
      - Posteriors: posteriors.md
      - Working in ArviZ: arviz.md
      - Your own PyMC model: pymc.md
      - Maximum likelihood: maximum-likelihood.md
      - Scoring and saving: saving.md
      - Reading the report: report.md
      - Command line: command-line.md
  - Background:
      - Reference implementations: reference.md
      - Validation: validation.md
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
