"""Starts a private server, solves the heat equation on it, and shows a typed error."""

import numpy as np

import tensorwire as tw
from heat import cool, hot_plate

with tw.connect() as session:
    print("devices:", ", ".join(device.name for device in session.devices()))

    before = session.stats()
    plate = cool(hot_plate(tw, 128), steps=200)
    queued = session.stats()
    print(
        f"200 heat steps: {queued.ops - before.ops} ops queued, "
        f"{queued.round_trips - before.round_trips} round trips"
    )
    result = np.asarray(plate)
    difference = np.abs(result - cool(hot_plate(np, 128), steps=200)).max()
    print(f"the centre has cooled to {result[64, 64]:.4f}; NumPy's plate differs by {difference}")

    try:
        tw.reshape(plate, (100, -1, 7))
    except tw.errors.ReshapeError as error:
        print(f"{type(error).__name__} ({error.code.name}, {error.reason}): {error}")
