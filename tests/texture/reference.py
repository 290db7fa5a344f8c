"""The operators, written plainly and slowly from their equations, to check the kernels against."""

import math
from fractions import Fraction

import numpy as np


def gray(image):
    image = image.astype(float if image.dtype.kind == "f" else object)
    if image.ndim == 2:
        return image
    mixed = 77 * image[..., 0] + 150 * image[..., 1] + 29 * image[..., 2]
    return mixed / 256 if image.dtype == float else (mixed + 128) >> 8


def d(image, y, x, points, p, radius):
    """The sample minus the center, times 65536."""
    angle = 2 * math.pi * p / points
    dy, dx = (
        int(math.copysign(int(abs(offset) * 256 + 0.5 + 1e-7), offset))
        for offset in (-radius * math.sin(angle), radius * math.cos(angle))
    )
    total = 0
    for row, row_weight in ((dy // 256, 256 - dy % 256), (dy // 256 + 1, dy % 256)):
        for column, weight in ((dx // 256, 256 - dx % 256), (dx // 256 + 1, dx % 256)):
            if row_weight * weight:
                total += row_weight * weight * (image[y + row, x + column] - image[y, x])
    return total


def is_uniform(bits):
    return sum(bits[p] != bits[p - 1] for p in range(len(bits))) <= 2


def code(bits):
    return sum(int(bit) << p for p, bit in enumerate(bits))


def riu2(bits):
    return int(sum(bits)) if is_uniform(bits) else len(bits) + 1


def u2(bits):
    points = len(bits)
    uniform = {
        code([(p - start) % points < ones for p in range(points)])
        for ones in range(points + 1)
        for start in range(points)
    }
    return sorted(uniform).index(code(bits)) if is_uniform(bits) else len(uniform)


def margin_of(name, arguments):
    if name == "rblbp":
        return arguments[1] * arguments[2]
    return math.ceil(max(arguments[1:]) if name == "ish" else arguments[1])


def centers(valid, margin):
    return [
        (y, x)
        for y in range(margin, valid.shape[0] - margin)
        for x in range(margin, valid.shape[1] - margin)
        if valid[y - margin : y + margin + 1, x - margin : x + margin + 1].all()
    ]


def pattern_maps(image, name, arguments, mask=None):
    """(patterns, Y, X): each pixel's bins, or -1."""
    image = gray(image)
    valid = np.isfinite(image.astype(float)) & (True if mask is None else mask)
    points, radius, *rest = arguments
    counted = centers(valid, margin_of(name, arguments))

    def circle(y, x, r=radius):
        return [d(image, y, x, points, p, r) for p in range(points)]

    if name == "clbp" and counted:
        m = sum(Fraction(abs(v)) for at in counted for v in circle(*at)) / len(counted) / points
        c = sum(map(Fraction, image[valid].tolist())) / int(valid.sum())

    def bins(y, x):
        ds = circle(y, x)
        sizes = [abs(v) for v in ds]
        match name:
            case "lbp" | "wlbp":
                return [riu2([v >= 0 for v in ds])]
            case "albp":
                return [riu2([v * points >= sum(ds) for v in ds])]
            case "lmbp":
                return [riu2([v * points >= sum(sizes) for v in sizes])]
            case "sblbp":
                spokes = zip(*(circle(y, x, r) for r in range(1, radius + 1)), strict=True)
                return [riu2([sum(spoke) >= 0 for spoke in spokes])]
            case "rblbp":
                rings = [range(i * radius + 1, (i + 1) * radius + 1) for i in range(rest[0])]
                return [code([sum(sum(circle(y, x, r)) for r in ring) >= 0 for ring in rings])]
            case "ish" | "ulbp":
                return [u2([v >= 0 for v in circle(y, x, r)]) for r in arguments[1:]]
            case "ltp":
                t = rest[0] * 65536
                return [riu2([v >= t for v in ds]), riu2([v <= -t for v in ds])]
            case "clbp":
                sign, magnitude = riu2([v >= 0 for v in ds]), riu2([v >= m for v in sizes])
                return [sign, magnitude, int(image[y, x] >= c)]

    depth = {"ltp": 2, "clbp": 3, "ish": len(arguments) - 1}.get(name, 1)
    maps = np.full((depth, *image.shape), -1)
    for y, x in counted:
        maps[:, y, x] = bins(y, x)
    return maps
