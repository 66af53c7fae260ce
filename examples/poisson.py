"""Solves Poisson's equation on a square, with a million unknowns, by conjugate gradients.

    python examples/poisson.py

`solve` runs the same with `numpy` and `scipy` as with `tensorwire` and `tensorwire.scipy`. The
server is TENSORWIRE_ADDRESS or else a private one.
"""

import tensorwire as tw
import tensorwire.scipy

SIZE = 1000


def make(xp, side):
    """An even load on the inner points of the unit square."""
    return xp.full((side, side), 1 / (side + 1) ** 2)


def solve(xp, scipy, load):
    """The deflection of a membrane whose edge is held."""
    side, sparse = len(load), scipy.sparse
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    unit = sparse.eye_array(side)
    laplacian = sparse.kron(unit, line, "csr") + sparse.kron(line, unit, "csr")
    deflection, unconverged = sparse.linalg.cg(laplacian, load.ravel())
    assert not unconverged
    return (deflection.reshape(side, side),)


def main():
    with tw.connect(), tw.implicit_downloads("raise"):
        (deflection,) = solve(tw, tw.scipy, make(tw, SIZE))
        print(f"the middle sinks by {float(deflection.max()):.5f}; the exact answer is 0.07367")


if __name__ == "__main__":
    main()
