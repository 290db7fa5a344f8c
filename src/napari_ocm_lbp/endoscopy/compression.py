"""Pass a frame through H.264, as a recorder would."""

import numpy as np

from napari_ocm_lbp.arrays import Array
from napari_ocm_lbp.endoscopy.levels import to_8_bit, white_level


def through_h264(pixels: Array, quantizer: int) -> Array:
    """One gray or color frame, encoded and decoded, in its own shape and number type.

    ``quantizer`` is H.264's QP, from 0 to 51. Six more double the error.
    """
    import av  # slow to import

    height, width = pixels.shape[:2]
    frame = np.broadcast_to(to_8_bit(pixels), (height, width, 3))
    # Color is stored for squares of four pixels, so both sides must be even.
    frame = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width, encoder.pix_fmt = *frame.shape[:2], "yuv420p"
    encoder.options = {"qp": str(quantizer), "preset": "veryfast", "threads": "1"}
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(frame, "rgb24")), *encoder.encode(None)]
    (decoded,) = (picture for packet in (*packets, None) for picture in decoder.decode(packet))
    levels: Array = decoded.to_ndarray(format="rgb24")[:height, :width]
    levels = levels if pixels.ndim == 3 else levels[..., 1]
    if pixels.dtype == np.uint8:
        return levels
    return (levels * (white_level(pixels) / 255)).astype(pixels.dtype)
