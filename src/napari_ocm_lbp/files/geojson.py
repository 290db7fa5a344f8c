"""Regions as GeoJSON, the way QuPath reads and writes it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import shapely
from PIL import ImageColor
from shapely.geometry import mapping, shape

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError, check_version, reading_from
from napari_ocm_lbp.files.annotation import Region, area_of
from napari_ocm_lbp.files.writing import write_text

FORMAT_VERSION = 1

_VERSION_KEY = "ocm_lbp_version"


def write_regions(path: Path, regions: Iterable[Region], colors: Mapping[str, str]) -> None:
    """Write ``regions`` with their class, confidence and holes. ``colors`` is by class name."""
    features = [_feature(region, colors) for region in regions]
    collection = {"type": "FeatureCollection", _VERSION_KEY: FORMAT_VERSION, "features": features}
    write_text(path, json.dumps(collection, allow_nan=False))


def _feature(region: Region, colors: Mapping[str, str]) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "annotation"}
    if region.name is not None:
        properties["name"] = region.name
    if region.label is not None:
        color = ImageColor.getrgb(colors.get(region.label, "#b4b4b4"))[:3]
        properties["classification"] = {"name": region.label, "color": color}
    if region.confidence is not None:
        properties["measurements"] = {"confidence": float(region.confidence)}
    # QuPath refuses an outline that crosses itself, as a freehand one often does.
    geometry = area_of(region.geometry) or shapely.Polygon()
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties}


def read_geojson(path: Path, plane: int | None = None) -> tuple[Region, ...]:
    """The areas in a file; points and lines are passed over.

    In a file from elsewhere in which no area has a class, their names are their classes. With
    ``plane``, those that were drawn on another slice of the stack are left out.
    """
    with reading_from(path):
        limits.check(path.stat().st_size, limits.REGION_FILE_BYTES, "bytes")
        data = json.loads(path.read_bytes())
        is_ours = isinstance(data, dict) and _VERSION_KEY in data
        if is_ours:
            check_version(data[_VERSION_KEY], FORMAT_VERSION)
        features = [feature for feature in _features(data) if feature["geometry"]]
        if plane is not None and any(map(_plane, features)):
            features = [feature for feature in features if _plane(feature) == plane]
        regions = [
            _region(area, feature.get("properties") or {})
            for feature in features
            if (area := area_of(shape(feature["geometry"])))
        ]
    if is_ours or any(region.label for region in regions):
        return tuple(regions)
    return tuple(Region(r.geometry, r.name, r.confidence, r.name) for r in regions)


def _features(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, list):
        for item in data:
            yield from _features(item)
    elif "features" in data:
        yield from _features(data["features"])
    elif "geometry" in data:
        yield data
    elif "type" in data:
        yield {"geometry": data}
    else:
        raise InputError("holds no GeoJSON shapes")


def _plane(feature: Mapping[str, Any]) -> int:
    position = feature["geometry"].get("plane", {})
    return int(max(position.get("z", 0), position.get("t", 0)))


def _region(area: Any, properties: Mapping[str, Any]) -> Region:
    label = properties.get("classification") or properties.get("class") or properties.get("label")
    if isinstance(label, dict):
        label = label.get("name") or label.get("names")
    if isinstance(label, list):
        label = ": ".join(label)
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):
        measurements = {item["name"]: item["value"] for item in measurements}
    confidence = measurements.get("confidence", properties.get("confidence"))
    if confidence is not None and not 0 <= (confidence := float(confidence)) <= 1:
        raise InputError(f"a confidence is {confidence:g}, but must be from 0 to 1.")
    return Region(area, _text(label), confidence, _text(properties.get("name")))


def _text(value: object) -> str | None:
    return None if value is None or not str(value).strip() else str(value)
