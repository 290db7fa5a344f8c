site_name: napari-ocm-lbp
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - OCM specimens: ocm.md
      - Margins and volumes: volumes.md
      - NBI frames and video: nbi.md
      - scripting.md
  - Reference:
      - workbench.md
      - command-line.md
      - batch.md
      - validation.md
      - network.md
      - api.md
  - Files:
      - studies.md
      - images.md
      - limits.md
  - Background:
      - method.md
      - maps.md
      - classifiers.md
      - benchmarks.md
      - contributing.md
