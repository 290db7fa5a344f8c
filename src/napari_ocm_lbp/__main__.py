"""``python -m napari_ocm_lbp`` is ``ocm-lbp``."""

import sys

from napari_ocm_lbp.cli.main import main

sys.exit(main())
