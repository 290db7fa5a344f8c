"""The names of a study's own files. Cheap to import."""

ROWS = "study.csv"
STUDY_FILES = (ROWS, "classes.csv", "settings.toml")
ANNOTATIONS = "annotations"
