"""Pass a frame through H.264, as a recorder would."""

import numpy as np

from napari_ocm_lbp.arrays import Array

_OPTIONS = {"preset": "veryfast", "tune": "zerolatency", "threads": "1"}
_ONE_FRAME = {"x264-params": "keyint=1:cabac=0"}
"""Neither changes a pixel, and together they save a quarter of the time."""


def through_h264(pixels: Array, quantizer: int) -> Array:
    """One uint8 frame, (Y, X) or (Y, X, 3), encoded and decoded.

    ``quantizer`` is H.264's QP, from 0 to 51. Six more double the error.
    """
    import av  # slow to import

    height, width = pixels.shape[:2]
    frame = np.broadcast_to(np.atleast_3d(pixels), (height, width, 3))
    # Color is stored for squares of four pixels, so both sides must be even.
    frame = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    decoder.thread_count = 1
    encoder.height, encoder.width, encoder.pix_fmt = *frame.shape[:2], "yuv420p"
    encoder.options = {"qp": str(quantizer), **_OPTIONS, **_ONE_FRAME}
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(frame, "rgb24")), *encoder.encode(None)]
    (decoded,) = (picture for packet in (*packets, None) for picture in decoder.decode(packet))
    levels: Array = decoded.to_ndarray(format="rgb24")[:height, :width]
    return levels if pixels.ndim == 3 else levels[..., 1]
