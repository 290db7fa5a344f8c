from unittest.mock import Mock

import numpy as np

from napari_ocm_lbp.files import reading


def test_a_stack_is_opened_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "read_image", opener := Mock(wraps=reading.read_image))
    path, stacks = tmp_path / "stack.npy", reading.LastStack()
    np.save(path, np.arange(5).repeat(400).reshape(5, 20, 20))
    assert [stacks.read(path, at).pixels[0, 0] for at in range(5)] == [0, 1, 2, 3, 4]
    assert opener.call_count == 1
    np.save(path, np.full((6, 20, 20), 9))
    assert stacks.read(path, 5).pixels[0, 0] == 9
