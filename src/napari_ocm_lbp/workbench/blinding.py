"""Blind grading. A user's grade becomes the truth, so the model's must not come first."""

from napari_ocm_lbp.files.annotation import Region
from napari_ocm_lbp.workbench.drafts import SAMPLE_FRAME, is_sample
from napari_ocm_lbp.workbench.marking import Marking
from napari_ocm_lbp.workbench.viewing import Viewing


class Blinding:
    """Says what the model must keep to itself for now."""

    def __init__(self, session: Viewing, marking: Marking) -> None:
        self._session, self._marking = session, marking
        self._chosen: bool | None = None

    def choose(self, is_on: bool | None) -> None:
        """Overrule the default; None goes back to it."""
        self._chosen = is_on
        self._session.changed.emit()

    @property
    def covers_study(self) -> bool:
        """Whether the study is being graded, and is not one of masks or of new images."""
        if self._chosen is not None:
            return self._chosen
        learner = self._session.learner
        if learner.origin == "loaded":
            return any(row.label for row in self._session.study.rows)
        return learner.model is None or learner.model.grades_frames

    @property
    def is_on(self) -> bool:
        """For the frame on show. A loaded model answers at once on video and on new images."""
        view = self._session.view
        if view is None or not view.takes_regions or view.lock:
            return False
        is_new = view.is_video or view.index is None
        if self._chosen is None and is_new and self._session.learner.origin == "loaded":
            return False
        is_first_frame = view.is_video and view.plane == SAMPLE_FRAME
        if self._chosen is None and is_first_frame and is_sample(self._session.study.folder):
            return False  # The sample opens on a frame that shows what the model does.
        return self.covers_study

    def withholds(self, region: Region) -> bool:
        """Whether the model's grade of a region waits for the user's."""
        return self.is_on and not (region.label or self._marking.marks.label)

    @property
    def awaits_region(self) -> bool:
        return any(self.withholds(region) for region in self._marking.marks.regions)

    @property
    def withholds_frame(self) -> bool:
        """Whether the map and the verdict wait until the frame, or each region on it, is graded."""
        marks = self._marking.marks
        if any(not region.is_excluded for region in marks.regions):
            return self.awaits_region
        return self.is_on and not marks.label
