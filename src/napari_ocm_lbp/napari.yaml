name: napari-ocm-lbp
display_name: OCM LBP
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-ocm-lbp.workbench
      title: Classify tissue by texture (OCM LBP)
      python_name: napari_ocm_lbp.plugin.dock:Dock
    - id: napari-ocm-lbp.open
      title: Open OCM or NBI images
      python_name: napari_ocm_lbp.plugin.panels.open_widget:OpenWidget
    - id: napari-ocm-lbp.features
      title: Choose texture features
      python_name: napari_ocm_lbp.plugin.panels.features_widget:FeaturesWidget
    - id: napari-ocm-lbp.train
      title: Train a tissue classifier
      python_name: napari_ocm_lbp.plugin.panels.train_widget:TrainWidget
    - id: napari-ocm-lbp.get_reader
      title: Open a model, a study or an image
      python_name: napari_ocm_lbp.plugin.reader:get_reader
    - id: napari-ocm-lbp.ocm_sample
      title: Make a synthetic OCM specimen
      python_name: napari_ocm_lbp.plugin.samples:ocm_sample
    - id: napari-ocm-lbp.volume_sample
      title: Make a synthetic OCM volume
      python_name: napari_ocm_lbp.plugin.samples:volume_sample
    - id: napari-ocm-lbp.nbi_sample
      title: Make synthetic NBI frames
      python_name: napari_ocm_lbp.plugin.samples:nbi_sample
  widgets:
    - command: napari-ocm-lbp.workbench
      display_name: Workbench
    - command: napari-ocm-lbp.open
      display_name: Open
    - command: napari-ocm-lbp.features
      display_name: Features
    - command: napari-ocm-lbp.train
      display_name: Train
  menus:
    napari/layers/classify:
      - command: napari-ocm-lbp.workbench
  readers:
    # napari claims study.csv and those after *.mat too, but cannot read or place them by itself.
    - command: napari-ocm-lbp.get_reader
      accepts_directories: false
      filename_patterns:
        - "*.ocmlbp"
        - "study.csv"
        - "*.mat"
        - "*.h5"
        - "*.hdf5"
        - "*.npz"
        - "*.dcm"
        - "*.mp4"
        - "*.mov"
        - "*.avi"
        - "*.webm"
        - "*.mkv"
        - "*.mts"
        - "*.m2ts"
        - "*.mpg"
        - "*.wmv"
        - "*.nii"
        - "*.nii.gz"
        - "*.nrrd"
        - "labels.ome.tif"
        - "pixel-labels.ome.tif"
        - "unfamiliar.ome.tif"
        - "probabilities.ome.tif"
        - "tumor-probability.ome.tif"
        # npe2 takes a drive letter for a URL's scheme, and then matches the whole path.
        - '*[/\]study.csv'
        - '*[/\]labels.ome.tif'
        - '*[/\]pixel-labels.ome.tif'
        - '*[/\]unfamiliar.ome.tif'
        - '*[/\]probabilities.ome.tif'
        - '*[/\]tumor-probability.ome.tif'
  sample_data:
    - command: napari-ocm-lbp.ocm_sample
      key: ocm
      display_name: Synthetic OCM specimen
    - command: napari-ocm-lbp.volume_sample
      key: volume
      display_name: Synthetic OCM volume
    - command: napari-ocm-lbp.nbi_sample
      key: nbi
      display_name: Synthetic NBI frames
