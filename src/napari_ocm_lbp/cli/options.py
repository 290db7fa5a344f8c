"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_METHOD, _READING, _COMPUTING, _VALIDATION = "Method", "Reading images", "Computing", "Validation"


def _option(panel: str, text: str, metavar: str | None = None, least: int | None = None) -> object:
    return Option(help=text, metavar=metavar, min=least, rich_help_panel=panel, show_default=False)


StudyPath = Annotated[
    Path, Argument(metavar="STUDY", help="A study's folder, or its study.csv.", show_default=False)
]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write.", show_default=False)]

Features = Annotated[
    str | None,
    _option(_METHOD, "Presets and operators joined with +, such as mlbp+ish.", "TEXT"),
]
Network = Annotated[
    str | None,
    _option(_METHOD, "For the features deep: a name on the Hugging Face hub, or a folder.", "NAME"),
]
Classifier = Annotated[
    str | None,
    _option(_METHOD, "auto, lda, mlp, svm, knn, bayes, c45, logistic or forest.", "NAME"),
]
FeatureSets = Annotated[
    list[str] | None,
    _option(_METHOD, "A feature set. Repeat the option, or put commas between sets.", "TEXT"),
]
Classifiers = Annotated[
    list[str] | None,
    Option(
        "--classifier",
        "--classifiers",
        metavar="NAME",
        help="A classifier. Repeat the option, or put commas between names.",
        rich_help_panel=_METHOD,
    ),
]
Table = Annotated[
    str | None, _option(_METHOD, "A table of the papers: wan1, wan4, wan6 or riaz2.", "NAME")
]
Block = Annotated[int | None, _option(_METHOD, "The side of a window.", "PIXELS", 1)]
Stride = Annotated[int | None, _option(_METHOD, "The step between windows.", "PIXELS", 1)]
Detail = Annotated[
    Literal["fine", "blocks"] | None,
    _option(_METHOD, "Small cells with smooth borders, or the papers' blocks.", "fine|blocks"),
]
Smoothing = Annotated[
    float | None, _option(_METHOD, "Of a fine map. By default it is chosen for you.", "0..4")
]
Select = Annotated[
    int | None, _option(_METHOD, "Keep the K columns with the most information gain.", "K", 1)
]
Sensitivity = Annotated[
    float | None,
    _option(_METHOD, "Set the threshold to find this share of malignant specimens.", "0..1"),
]
Seed = Annotated[int | None, _option(_METHOD, "Of all random draws.", "N", 0)]
Threshold = Annotated[
    float | None,
    _option(_METHOD, "The score from which an image is malignant, not the model's own.", "0..1"),
]

Split = Annotated[
    str,
    Option(
        metavar="specimen|random",
        help="Hold out specimens, or samples at random as in the papers, which flatters.",
        rich_help_panel=_VALIDATION,
    ),
]
Folds = Annotated[
    int, Option(metavar="N", min=2, help="Parts held out in turn.", rich_help_panel=_VALIDATION)
]
Rounds = Annotated[
    int, Option(metavar="N", min=1, help="Repeats with other folds.", rich_help_panel=_VALIDATION)
]
HoldOut = Annotated[
    str | None, _option(_VALIDATION, "Hold out each value of this column, such as site.", "COLUMN")
]
TestBlock = Annotated[int | None, _option(_VALIDATION, "Test at another block.", "PIXELS", 1)]
TestStride = Annotated[int | None, _option(_VALIDATION, "Test at another stride.", "PIXELS", 1)]
SavedModel = Annotated[
    Path | None, _option(_VALIDATION, "Test this saved model, and train nothing.", "MODEL.ocmlbp")
]

Dataset = Annotated[str | None, _option(_READING, "The array, in a file of several.", "NAME")]
Channel = Annotated[str | None, _option(_READING, "A name, or a number from 0.", "NAME")]
Plane = Annotated[int | None, _option(_READING, "Only this slice or frame, from 0.", "N", 0)]
PixelSize = Annotated[
    str | None,
    _option(_READING, "In micrometers, or height x width. It overrides the file's.", "UM"),
]
ZStep = Annotated[float | None, _option(_READING, "Between slices, in micrometers.", "UM")]
Reslice = Annotated[
    str | None, _option(_READING, "Cut stacks from the top (en face) or the left.", "top|left")
]
Tiles = Annotated[
    str | None, _option(_READING, "How a folder's tiles lie, such as '3x4 snake 10%'.", "GRID")
]
Resample = Annotated[
    bool,
    Option(
        "--resample",
        help="Bring images of another pixel size to the model's.",
        rich_help_panel=_READING,
    ),
]

Threads = Annotated[int | None, _option(_COMPUTING, "By default, one for each core.", "N", 1)]
Scheduler = Annotated[
    str | None, _option(_COMPUTING, "Count on a Dask cluster: tcp://HOST:PORT.", "ADDRESS")
]
