import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from napari_ocm_lbp.features.describing import describe
from napari_ocm_lbp.features.transformer import TextureFeatures


def test_a_grid_search_over_a_pipeline_finds_the_features_that_see_direction():
    noise = np.random.default_rng(0).normal(size=(24, 40, 40))
    labels = np.arange(24) % 2
    images = [
        gaussian_filter(each, (0.5, 2) if k else (2, 0.5))
        for each, k in zip(noise, labels, strict=True)
    ]
    pipeline = make_pipeline(TextureFeatures(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"texturefeatures__features": ["lbp(8,1)", "ish"]}, cv=3)
    assert search.fit(images, labels).best_params_ == {"texturefeatures__features": "ish"}
    assert search.score(np.array(images), labels) == 1


def test_rows_are_the_images_descriptions_and_columns_have_names():
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, shape, np.uint8) for shape in [(40, 50), (60, 45, 3)]]
    table = TextureFeatures("blbp").set_output(transform="pandas").transform(images)
    np.testing.assert_array_equal(table, [describe(image, "blbp") for image in images])
    assert table.columns[10] == "rblbp(8,3,3)[0]"
