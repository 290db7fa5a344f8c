"""An NBI frame, its regions and its video in words."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.mapping.video_map import STATUSES
from napari_ocm_lbp.workbench.marking import CONFIDENCES
from napari_ocm_lbp.workbench.session import Session
from napari_ocm_lbp.workbench.video import Curve
from napari_ocm_lbp.workbench.view import frame_name

if TYPE_CHECKING:
    from napari_ocm_lbp.mapping.grades import Grade

TOO_SMALL = "Too small to describe"


def region_names(regions: tuple[Region, ...]) -> list[str]:
    """Numbered as in notices and exports, which do not count what is excluded."""
    names, number = [], 0
    for region in regions:
        number += not region.is_excluded
        names.append("Excluded" if region.is_excluded else region.name or f"Region {number}")
    return names


def given_text(session: Session, label: str | None, confidence: float | None) -> str:
    """The user's own grade."""
    if label is None:
        return "no class yet"
    confidence = session.marking.marks.confidence if confidence is None else confidence
    if confidence in (None, 1):
        return label
    word = next((word for word, value in CONFIDENCES.items() if value == confidence), None)
    word = word or f"{confidence:.0%}"
    if (confidence or 0) < session.study.settings.min_confidence:
        word += ", not trained on"
    return f"{label} ({word})"


def grade_text(grade: Grade, most: int) -> str:
    """The likeliest classes, as long as they round to 1% or more."""
    ranked = sorted(grade.probabilities.items(), key=lambda pair: -pair[1])[:most]
    text = ", ".join(f"{name} {share:.0%}" for name, share in ranked if share >= 0.005)
    if grade.is_focus:
        return f"a focus of {text}"
    return f"unfamiliar; {text}" if grade.unfamiliar else text


def found_text(session: Session, region: Region | None, most: int = 2) -> str:
    """What the model makes of a region, or (None) of the whole frame; empty if nothing."""
    reading, tissue, mapped = session.frames.reading, session.shown_tissue, session.learner.mapped
    if region is None:
        is_whole = mapped and all(each.is_excluded for each in mapped.view.regions)
        grade = tissue.grades[0] if tissue and tissue.grades and is_whole else None
    elif reading is None or region.is_excluded or region.geometry not in reading.features:
        return ""
    elif reading.features[region.geometry] is None:
        return TOO_SMALL
    elif session.blinding.withholds(region):
        return ""
    else:
        grade = reading.grades.get(region.geometry)
    return f"Model: {grade_text(grade, most)}" if grade else ""


def given_lines(session: Session) -> list[str]:
    """Each region's name and the user's grade."""
    regions = session.marking.marks.regions
    return [
        name if each.is_excluded else f"{name}: {given_text(session, each.label, each.confidence)}"
        for name, each in zip(region_names(regions), regions, strict=True)
    ]


def captions(session: Session) -> list[str]:
    """What is written on each region: the user's grade, and under it the model's."""
    pairs = zip(given_lines(session), session.marking.marks.regions, strict=True)
    return [f"{line}\n{found_text(session, region)}".strip() for line, region in pairs]


def curve_text(curve: Curve, frame: int) -> str:
    """One frame of a curve."""
    parts = [frame_name(frame, curve.frame_rate).capitalize()]
    if (label := curve.labels[frame]) >= 0:
        text, score = curve.model.classes[label], curve.scores[frame]
        if not math.isnan(score):
            text += f", score {score:.2f}" if curve.model.has_verdict else f" {score:.0%}"
        parts.append(text)
    if (status := STATUSES[curve.statuses[frame]]) != "graded":
        parts.append(status)
    return " · ".join(parts)


def video_verdict_text(curve: Curve) -> str:
    """Empty until the whole video is mapped."""
    if curve.verdict is None:
        return ""
    if curve.reason:
        return f"The video is inconclusive. {curve.reason}"
    return f"The video is {curve.verdict}, score {curve.score:.2f}."


def stretch_texts(curve: Curve) -> list[str]:
    return [
        f"{each}: {each.verdict}" + ("" if each.score is None else f", score {each.score:.2f}")
        for each in curve.stretches
    ]


def next_frame_step(session: Session) -> str | None:
    """What to do next with the frame on show, if it asks for anything."""
    view, marking, reading = session.view, session.marking, session.frames.reading
    if view is None or not view.takes_regions or view.lock:
        return None
    keys = f"1 to {min(9, len(session.study.classes))}"
    if marking.targets and isinstance(region := marking.target, Region):
        if found_text(session, region) == TOO_SMALL:
            return "This region has too few valid pixels to describe. Enlarge it, or delete it."
        if region.label is None and (session.blinding.is_on or session.learner.origin != "loaded"):
            return f"Press {keys} to give the region its class, or 0 to exclude it."
    if reading and reading.problem and not view.is_video:
        return f"This frame looks {reading.problem}, so its grade may not hold."
    is_blank = not (marking.marks.regions or marking.marks.label)
    if session.model is None:
        if is_blank and view.is_video and not view.row.specimen:
            return "In Study, type the video's patient under Specimen. Then outline in Annotate."
        if is_blank:
            return f"In Annotate, outline what matters and press {keys}. Or grade the frame whole."
        return None
    if is_blank and view.is_video and session.video.curve is None:
        return "Move the slider to a frame and outline it in Annotate, or press Map the video."
    if is_blank and session.blinding.is_on:
        return (
            f"Outline a region, or take the frame whole, and press {keys}. Then the model answers."
        )
    if session.learner.origin == "loaded":
        return "In Annotate, draw around a region, and the loaded model grades it."
    return None
