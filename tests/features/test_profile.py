from dataclasses import replace

import pytest

import napari_ocm_lbp as ocm
from napari_ocm_lbp.errors import Notice
from napari_ocm_lbp.samples.store import collect_samples
from napari_ocm_lbp.study.settings import Settings
from tests.frames import mucosa, study_of


def with_sizes(folder, sizes):
    study = study_of(folder, [("normal", mucosa("normal", k)[:60, :60]) for k in range(len(sizes))])
    rows = tuple(replace(r, pixel_size_um=s) for r, s in zip(study.rows, sizes, strict=True))
    return replace(study, rows=rows, settings=Settings(features="ish"))


def test_a_pixel_size_that_most_images_lack_is_not_known(tmp_path):
    with pytest.warns(Notice, match="Most images have no pixel size"):
        assert collect_samples(with_sizes(tmp_path, [2, None, None])).profile.spacing_um is None
    assert collect_samples(with_sizes(tmp_path, [2, 2, None])).profile.spacing_um == (2, 2)


def test_the_few_sizes_that_are_stated_must_still_agree(tmp_path):
    with pytest.raises(ocm.InputError, match="its pixels are 4 um"):
        collect_samples(with_sizes(tmp_path, [2, 4, None, None, None]))
