"""Regions as GeoJSON, the way QuPath reads and writes it."""

import gzip
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import shapely
from PIL import ImageColor
from shapely.geometry import mapping, shape

from napari_ocm_lbp import limits
from napari_ocm_lbp.errors import InputError, check_version, reading_from
from napari_ocm_lbp.files.annotation import Region, area_of, plane_number, regions_on, zip_members
from napari_ocm_lbp.files.foreign_formats import foreign_annotation
from napari_ocm_lbp.files.image import Image
from napari_ocm_lbp.files.writing import write_text

FORMAT_VERSION = 2

_VERSION_KEY = "ocm_lbp_version"
_PLANE_KEY = "ocm_lbp_plane"
_NOT_ANNOTATIONS = {
    *("cell", "detection", "tile", "tmaCore", "tma_core", "root"),
    *("PathCellObject", "PathDetectionObject", "PathTileObject", "TMACoreObject", "PathRootObject"),
}
"""QuPath's other kinds of object, as its versions have named them."""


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
    if region.plane is not None:
        properties[_PLANE_KEY] = region.plane
    # QuPath refuses an outline that crosses itself, as a freehand one often does.
    geometry = area_of(region.geometry) or shapely.Polygon()
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties}


def read_geojson(
    path: Path, plane: int | None = None, stack: Image | None = None, *, for_plane: bool = False
) -> tuple[Region, ...]:
    """The areas in a file, which may be zipped; points and lines are passed over.

    In a file from elsewhere in which no area has a class, their names are their classes. With
    ``plane``, those that were drawn on another plane of ``stack`` are left out.

    QuPath writes no plane for the first. But if the user gave the file ``for_plane`` and it names
    no plane at all, it was drawn on an exported copy of that plane.
    """
    with reading_from(path):
        text = _unpacked(path)
        data = json.loads(text)
        is_ours = isinstance(data, dict) and _VERSION_KEY in data
        if is_ours:
            check_version(data[_VERSION_KEY], FORMAT_VERSION)
        try:
            features = [feature for feature in _features(data) if feature["geometry"]]
        except _NotGeoJsonError:
            raise InputError(foreign_annotation(path, text)) from None
        annotations = [f for f in features if _object_type(f) not in _NOT_ANNOTATIONS]
        if features and not annotations:
            raise InputError("it holds QuPath's cells or other detections, but no annotations")
        is_from_qupath = not is_ours and any(map(_object_type, annotations))
        has_planes = any("plane" in feature["geometry"] for feature in annotations)
        has_planes |= is_from_qupath and not for_plane
        regions = []
        for feature in annotations:
            if area := area_of(shape(feature["geometry"])):
                properties = feature.get("properties") or {}
                own_plane = _plane(feature, stack) if has_planes else properties.get(_PLANE_KEY)
                regions.append(replace(_region(area, properties), plane=own_plane))
    if not is_ours:
        regions = [region for region in regions if not _is_working_area(region)]
        if not any(region.label for region in regions):
            regions = [replace(region, label=region.name) for region in regions]
    return regions_on(regions, plane)


def geojson_version(path: Path) -> int | None:
    """The format version of a file that we wrote; None for any other."""
    with reading_from(path):
        data = json.loads(_unpacked(path))
    return data.get(_VERSION_KEY) if isinstance(data, dict) else None


def _unpacked(path: Path) -> bytes:
    """QuPath offers to compress its export, as gzip or as a zip file."""
    limit = limits.REGION_FILE_BYTES
    limits.check(path.stat().st_size, limit, "bytes")
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(path) as file:
            data = file.read(limit + 1)
    elif data.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            members = zip_members(archive, (".geojson", ".json"))
            if len(members) > 1:
                raise InputError("it holds several GeoJSON files. Unpack it")
            data = archive.read(members[0])
    limits.check(len(data), limit, "bytes when unpacked")
    return data


class _NotGeoJsonError(Exception):
    pass


def _features(data: Any) -> Iterator[dict[str, Any]]:
    """Those of a collection, a list or QuPath's hierarchy, each followed by its children."""
    if isinstance(data, list):
        for item in data:
            yield from _features(item)
    elif not isinstance(data, dict):
        raise _NotGeoJsonError
    elif "features" in data or "root" in data:
        yield from _features(data.get("features", data.get("root")))
    elif "geometry" in data:
        yield data
        properties = data.get("properties") or {}
        children = properties.get("childObjects", properties.get("children"))
        if isinstance(children, list):
            yield from _features(children)
    elif "coordinates" in data or "geometries" in data:
        yield {"geometry": data}
    else:
        raise _NotGeoJsonError


def _object_type(feature: Mapping[str, Any]) -> str | None:
    """QuPath's kind of object, which version 0.2 kept as the id; None from other programs."""
    properties = feature.get("properties") or {}
    kind = properties.get("objectType", properties.get("object_type"))
    if kind is None and str(feature.get("id")).endswith("Object"):
        kind = feature["id"]
    return None if kind is None else str(kind)


def _plane(feature: Mapping[str, Any], stack: Image | None) -> int:
    position = feature["geometry"].get("plane", {})
    return plane_number(int(position.get("z", 0)), int(position.get("t", 0)), stack)


def _is_working_area(region: Region) -> bool:
    """In QuPath, a class that ends in a star, such as ``Region*``, is no tissue."""
    return (region.label or "").endswith("*") and not region.is_excluded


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
