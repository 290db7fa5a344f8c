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
  - install.md
  - Tutorials:
      - OCM specimens: ocm.md
      - Margins and volumes: volumes.md
      - NBI frames and video: nbi.md
      - Scripting: scripting.md
  - Reference:
      - workbench.md
      - verdicts.md
      - validation.md
      - batch.md
      - command-line.md
      - api.md
  - Your files:
      - studies.md
      - annotations.md
      - images.md
      - limits.md
  - How it works:
      - method.md
      - maps.md
      - classifiers.md
      - endoscopy.md
      - network.md
      - benchmarks.md
      - contributing.md
