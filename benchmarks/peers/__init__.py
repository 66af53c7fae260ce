"""Other ways to compute in another process. Each module is a server when run, and has a client.

A client holds arrays by handle, and has `upload`, `download` and `chain`: `count` dependent adds
and then a read. `download` and `chain` use up the handle that they are given. Everything listens
on 127.0.0.1.
"""

import sys

from tensorwire_api.wire.bulk import reuse_freed_chunks

NO_PROXY = ("grpc.enable_http_proxy", 0)  # gRPC would send even loopback calls to `http_proxy`


def announce(port):
    reuse_freed_chunks()  # our server tunes its allocator, so the others get that chance too
    print(f"listening on 127.0.0.1:{port}", file=sys.stderr, flush=True)
