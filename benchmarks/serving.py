"""A published function against a hand-written grpcio server that runs the same NumPy function.

Each call has one row, as raw bytes, and its result is checked. The rivals take turns within each
round. The hand-written server is run with one thread and with 32, and the better one counts.
"""

import argparse
import contextlib
import os
import queue
import statistics
import sys
import time

import grpc
import numpy as np

import tensorwire as tw
from peers import model_server
from processes import serving, tensorwire_server
from tensorwire_api.inference import inference_pb2 as pb

CALLERS, MOST_LONE, LEAST_CROWD = 32, 1.3, 1.8


def caller(stack, address, method, **codecs):
    channel = stack.enter_context(grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]))
    return channel.unary_unary(method, **codecs)


def load(call, requests, expected, callers, seconds):
    """Calls a second, the median time of one, and this process's share of the cores."""
    ended, times, check_every = queue.SimpleQueue(), [], 8

    def start(number):
        began = time.perf_counter()
        future = call.future(requests[number], timeout=60)
        future.add_done_callback(lambda _: ended.put((number, future, time.perf_counter() - began)))

    began, used, running = time.perf_counter(), time.process_time(), callers
    for number in range(callers):
        start(number)
    while running:
        number, future, took = ended.get()
        found = np.frombuffer(future.result(), "float32")
        if len(times) % check_every == 0 and abs(found - expected[number]).max() > 1e-3:
            sys.exit("a wrong result")
        times.append(took)
        if time.perf_counter() < began + seconds:
            start(number)
        else:
            running -= 1
    passed = time.perf_counter() - began
    share = (time.process_time() - used) / passed / os.cpu_count()
    return len(times) / passed, statistics.median(times), share


def start_rivals(stack, layers, rows):
    """By name: a way to call it, and a request for each row."""
    address = stack.enter_context(tensorwire_server())[1]
    with tw.connect(address):
        held = [*map(tw.asarray, layers)]
        tw.publish_function("model", lambda x: model_server.model(held, x), rows, batched=True)
    row = {"name": "x", "datatype": "FP32", "shape": [1, model_server.WIDTH]}
    infer = caller(
        stack,
        address,
        "/inference.GRPCInferenceService/ModelInfer",
        request_serializer=pb.ModelInferRequest.SerializeToString,
        response_deserializer=lambda x: pb.ModelInferResponse.FromString(x).raw_output_contents[0],
    )
    raw = [each.tobytes() for each in rows]
    requests = [
        pb.ModelInferRequest(model_name="model", inputs=[row], raw_input_contents=[x]) for x in raw
    ]
    rivals = {"tensorwire": (infer, requests)}
    for threads in 1, CALLERS:
        address = stack.enter_context(serving("-m", "peers.model_server", str(threads)))[1]
        rivals[f"hand-written, {threads} threads"] = (
            caller(stack, address, model_server.METHOD),
            raw,
        )
    return rivals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each rival, load and round")
    parser.add_argument("--rounds", type=int, default=7)
    flags = parser.parse_args()
    layers = model_server.weights()
    rows = np.random.default_rng(1).standard_normal((CALLERS, model_server.WIDTH), "float32")
    expected = model_server.model(layers, rows)
    with contextlib.ExitStack() as stack:
        rivals = start_rivals(stack, layers, rows)
        rounds = {name: [] for name in rivals}
        for _ in range(flags.rounds):
            for name, rival in rivals.items():
                time.sleep(0.3)  # the threads of the last rival's BLAS spin for a while
                lone = load(*rival, expected, 1, flags.seconds)[1]
                rate, _, share = load(*rival, expected, CALLERS, flags.seconds)
                rounds[name].append((1000 * lone, rate, share))
    print(
        f"| server | a lone call, ms | calls a second from {CALLERS} | the load generator's share |"
    )
    print("| --- | ---: | ---: | ---: |")
    for name, each in rounds.items():
        lone, rate, share = np.median(each, axis=0)
        print(f"| {name} | {lone:.2f} | {rate:.0f} | {share:.0%} |")
    ours, *theirs = map(np.array, rounds.values())
    slower = ours[:, 0] / np.min(theirs, axis=0)[:, 0]
    faster = ours[:, 1] / np.max(theirs, axis=0)[:, 1]
    for what, ratios in ("a lone call's time", slower), ("calls a second", faster):
        print(f"{what}: {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f})")
    met = np.median(slower) <= MOST_LONE and np.median(faster) >= LEAST_CROWD
    sys.exit(None if met else f"the targets are {MOST_LONE}x and {LEAST_CROWD}x")


if __name__ == "__main__":
    main()
