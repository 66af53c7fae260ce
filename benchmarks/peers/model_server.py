"""The model of the serving benchmark, and a hand-written grpcio server that runs it in NumPy."""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

WIDTH, LAYERS = 2048, 4
METHOD = "/model.Model/Run"


def weights():
    rng = np.random.default_rng(0)
    return [rng.standard_normal((WIDTH, WIDTH), "float32") / 32 for _ in range(LAYERS)]


def model(layers, x):
    for each in layers:
        x = np.maximum(x @ each, 0)
    return x


def main():
    layers = weights()

    def run(request, context):
        return model(layers, np.frombuffer(request, "float32").reshape(-1, WIDTH)).tobytes()

    methods = {"Run": grpc.unary_unary_rpc_method_handler(run)}
    handler = grpc.method_handlers_generic_handler("model.Model", methods)
    server = grpc.server(ThreadPoolExecutor(int(sys.argv[1])), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listening on 127.0.0.1:{port}", file=sys.stderr, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
