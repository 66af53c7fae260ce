"""Finds the cells in a noisy image, and measures them.

    python examples/segment_image.py

`solve` runs the same with `numpy` and `scipy` as with `tensorwire` and `tensorwire.scipy`. The
server is TENSORWIRE_ADDRESS or else a private one.
"""

import tensorwire as tw
import tensorwire.scipy

SIZE = 3072


def make(xp, side):
    """A grid of round cells of several sizes, 64 pixels apart, under noise."""
    places = xp.arange(side)
    offsets, cells = (places % 64 - 32.0) ** 2, places // 64
    radii = 10.0 + (cells[:, None] + 2 * cells) % 12
    noise = xp.random.default_rng(0).standard_normal((side, side))
    return (offsets[:, None] + offsets < radii**2) + 0.5 * noise


def solve(xp, scipy, image):
    """Each cell's area, mean brightness, centre, and the radius of the largest disk inside it."""
    ndimage = scipy.ndimage
    mask = ndimage.gaussian_filter(image, 2) > 0.5
    mask = ndimage.binary_fill_holes(ndimage.binary_opening(mask, iterations=2))
    labels, count = ndimage.label(mask)
    cells = xp.arange(1, count + 1)
    return (
        ndimage.sum_labels(mask, labels, cells),
        ndimage.mean(image, labels, cells),
        xp.asarray(ndimage.center_of_mass(mask, labels, cells)),
        ndimage.maximum(ndimage.distance_transform_edt(mask), labels, cells),
    )


def main():
    with tw.connect(), tw.implicit_downloads("raise"):
        areas, brightness, centres, radii = tw.read(*solve(tw, tw.scipy, make(tw, SIZE)))
    print(f"{len(areas)} cells, of {areas.min():.0f} to {areas.max():.0f} pixels")
    print(f"the first is at {centres[0].round()}: radius {radii[0]:.1f}, mean {brightness[0]:.2f}")


if __name__ == "__main__":
    main()
